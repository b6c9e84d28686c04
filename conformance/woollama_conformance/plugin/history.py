"""Remembers which cases used a router before, so that a rerun can bring a new router into the same state.

There may be hundreds of them. `--after` therefore names them by their positions: `7:0-12,9:3` means the first
13 cases of file number 7, and the fourth of file 9. They run first, in that order, and are not judged. A
position does not depend on which other files a run loads.
"""

import re
from collections import Counter
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import pytest

from ..target import Sandbox
from .plan import PLAN


class Position(NamedTuple):
    file: int
    case: int


POSITION = pytest.StashKey[Position]()
ONLY_PREPARES = pytest.StashKey[bool]()

_files: dict[Path, int] = {}
_cases_of_file = Counter[Path]()
_collected: dict[Position, pytest.Item] = {}
_users: WeakKeyDictionary[Sandbox, list[Position]] = WeakKeyDictionary()


def pytest_sessionstart(session: pytest.Session) -> None:
    for table in _files, _cases_of_file, _collected:
        table.clear()
    _files.update((path, at) for at, path in enumerate(sorted(session.config.rootpath.rglob("test_*.py"))))


def pytest_itemcollected(item: pytest.Item) -> None:
    item.stash[POSITION] = position = Position(_files[item.path], _cases_of_file[item.path])
    _cases_of_file[item.path] += 1
    _collected[position] = item


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    """Put the earlier cases before the selected ones, once the selection is complete."""
    yield
    positions = parse_positions(config.stash[PLAN].after)
    earlier = [item for item in map(_collected.__getitem__, positions) if item not in items]
    for item in earlier:
        item.stash[ONLY_PREPARES] = True
    items[:0] = earlier if items else []


def record_use(item: pytest.Item, sandbox: Sandbox) -> None:
    """Note that this case used the sandbox's router."""
    users, own = _users.setdefault(sandbox, []), item.stash[POSITION]
    if own not in users[-1:]:
        users.append(own)


def earlier_users(sandbox: Sandbox) -> str:
    """Return the positions of the cases that used the sandbox's router before the last one did."""
    return format_positions(_users[sandbox][:-1])


def format_positions(positions: Iterable[Position]) -> str:
    runs: list[list[int]] = []
    for file, case in positions:
        if runs and (runs[-1][0], runs[-1][2]) == (file, case - 1):
            runs[-1][2] = case
        else:
            runs.append([file, case, case])
    return ",".join(f"{file}:{first}-{last}".removesuffix(f"-{first}") for file, first, last in runs)


def parse_positions(text: str) -> list[Position]:
    positions: list[Position] = []
    for run in filter(None, text.split(",")):
        match = re.fullmatch(r"(\d{1,6}):(\d{1,6})(?:-(\d{1,6}))?", run)
        cases = range(int(match[2]), int(match[3] or match[2]) + 1) if match else range(0)
        if not match or not cases or Position(int(match[1]), cases[-1]) not in _collected:
            raise pytest.UsageError(f"--after {run} names no cases; copy it from a report of this release")
        positions += (Position(int(match[1]), case) for case in cases)
    return list(dict.fromkeys(positions))
