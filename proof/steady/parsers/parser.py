"""Holds what the properties share."""

import asyncio
import atexit
import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import woollama_golden

GOLDEN = Path(woollama_golden.__file__).parent


class Parser(NamedTuple):
    accepts: Callable[[bytes], bool]
    """Checks the property, and returns whether the parser accepted the bytes. It accepts each sample."""
    samples: Sequence[bytes]


def lines(*values: object) -> bytes:
    return b"\n".join(json.dumps(value).encode() for value in values)


@cache
def runner() -> asyncio.Runner:
    atexit.register((shared := asyncio.Runner()).close)
    return shared


@cache
def _scratch() -> TemporaryDirectory[str]:
    atexit.register((folder := TemporaryDirectory()).cleanup)
    return folder


def saved(name: str, data: bytes) -> Path:
    """Write a file into a folder that holds nothing else, and return its path."""
    (folder := Path(_scratch().name, name)).mkdir(exist_ok=True)
    (folder / name).write_bytes(data)
    return folder / name
