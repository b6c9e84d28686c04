from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from woollama_fixtures.claude import Claude

from ...target import Sandbox


@pytest.fixture
def claude(sandbox: Sandbox) -> Claude:
    return sandbox.fake(Claude)


@pytest.fixture
def plant() -> Iterator[Callable[[Path, str], Path]]:
    """Give a function that writes a file. The file is removed after the case."""
    planted: list[Path] = []

    def write(path: Path, text: str) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        planted.append(path)
        return path

    yield write
    for path in planted:
        path.unlink(missing_ok=True)
