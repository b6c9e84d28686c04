"""Helps to open the files of the state folder privately, and to report their failures."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import NO_RETRY, InferenceError


def private(path: str, flags: int) -> int:
    """Open a file. A new one can be read only by its owner."""
    return os.open(path, flags, 0o600)


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn a failure of the disk or of SQLite into an error that names the file."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        message = f"{path} cannot be used ({cause}); fix that, or set WOOLLAMA_STATE_DIR elsewhere"
        raise InferenceError("server_error", message, headers=NO_RETRY) from error
