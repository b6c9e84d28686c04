"""Set-ups: functions that prepare the fakes which a config needs. Cases that name one share a router."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias, overload

from .config import Config
from .sandbox import Sandbox

Setup: TypeAlias = Callable[[Sandbox], Config]

_PORTABLE: dict[Setup, frozenset[str]] = {}


def plain(sandbox: Sandbox) -> Config:
    return Config()


@overload
def portable(setup: Setup, /) -> Setup: ...
@overload
def portable(*, needs: Iterable[str]) -> Callable[[Setup], Setup]: ...
def portable(setup: Setup | None = None, /, *, needs: Iterable[str] = ()) -> Setup | Callable[[Setup], Setup]:
    """Mark a set-up that any launched gateway can be given: its Config holds only `models` and `servers`."""
    return _mark(needs, setup) if setup else partial(_mark, needs)


def _mark(needs: Iterable[str], setup: Setup) -> Setup:
    _PORTABLE[setup] = frozenset({"process.control", *needs})
    return setup


def needs_of_setup(setup: Setup) -> frozenset[str]:
    """Return the features that a target must have to be given this set-up."""
    return frozenset() if setup is plain else _PORTABLE.get(setup, frozenset({"woollama.config"}))
