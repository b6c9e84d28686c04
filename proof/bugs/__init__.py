"""The catalogue of planted bugs. Each names the clause whose cases must catch it.

A fault of protocol is a rule of the proxy, in a module here. What a proxy cannot fake, such as a missing
lock, is an edit of the reference's source, in a TOML file here. See edits.py for the form of an edit.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from ..edits import Edit
from ..proxy import Hook, Rule


class Bug(Struct, forbid_unknown_fields=True):
    clause: str
    edits: list[Edit] = []
    rules: list[str] = []
    routes: str = ""
    """Globs for the routes on each of which it must be caught, such as `* !*ollama`. If empty, on any."""
    crashes: bool = False
    """Whether a traceback or the router's death is the very behaviour that this bug is about."""


PROXY_BUGS: dict[str, Bug] = {}


def bug(
    clause: str, hook: Hook, routes: str = "", first: tuple[Hook, Callable[..., Any]] | None = None
) -> Callable[[Callable[..., Any]], list[Rule]]:
    """Enter a function in the catalogue, as a rule of the proxy. Its name becomes the bug's name.

    Give `routes` only if the clause's cases have `@on`, and leave it out for cases that use the `router`
    fixture. `first` is another rule, for a bug that has to act in two places.
    """

    def enter(change: Callable[..., Any]) -> list[Rule]:
        name = change.__name__.replace("_", "-")
        if name in PROXY_BUGS:
            raise ValueError(f"{change.__module__} uses the name {name} again")
        PROXY_BUGS[name] = Bug(clause, rules=[f"{change.__module__}:{change.__name__}"], routes=routes)
        return [*([Rule(*first)] if first else []), Rule(hook, change)]

    return enter
