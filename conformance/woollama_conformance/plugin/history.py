"""Remembers which cases used a router before, so that a rerun can bring a new router into the same state.

There may be hundreds of them. `--after` therefore names them by their positions in the suite, such as
`12-40,77`. They run first, in that order, and are not judged.
"""

from collections.abc import Generator, Iterable
from weakref import WeakKeyDictionary

import pytest

from ..target import Sandbox
from .plan import PLAN

POSITION = pytest.StashKey[int]()
ONLY_PREPARES = pytest.StashKey[bool]()

_collected: list[pytest.Item] = []
_users: WeakKeyDictionary[Sandbox, list[int]] = WeakKeyDictionary()


def pytest_sessionstart() -> None:
    _collected.clear()


def pytest_itemcollected(item: pytest.Item) -> None:
    item.stash[POSITION] = len(_collected)
    _collected.append(item)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    """Put the earlier cases before the selected ones, once the selection is complete."""
    yield
    positions = parse_positions(config.stash[PLAN].after, len(_collected))
    earlier = [item for item in map(_collected.__getitem__, positions) if item not in items]
    for item in earlier:
        item.stash[ONLY_PREPARES] = True
    items[:0] = earlier if items else []


def record_use(item: pytest.Item, sandbox: Sandbox) -> str:
    """Note that this case used the sandbox's router, and return the positions of those that did before."""
    users, own = _users.setdefault(sandbox, []), item.stash[POSITION]
    if own not in users:
        users.append(own)
    return format_positions(users[: users.index(own)])


def format_positions(positions: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for position in positions:
        if runs and runs[-1][1] == position - 1:
            runs[-1][1] = position
        else:
            runs.append([position, position])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def parse_positions(text: str, total: int) -> list[int]:
    positions: list[int] = []
    for run in filter(None, text.split(",")):
        first, _, last = run.partition("-")
        if not (
            first.isdecimal() and (last or first).isdecimal() and int(first) <= int(last or first) < total
        ):
            raise pytest.UsageError(f"--after {run} names no cases; copy it from a report of this release")
        positions += range(int(first), int(last or first) + 1)
    return list(dict.fromkeys(positions))
