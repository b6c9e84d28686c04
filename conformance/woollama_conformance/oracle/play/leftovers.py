"""Looks at what a scenario has left in the router's state folder and in its log."""

from contextlib import suppress

from ..actions import Action, Ask, Inspect, Request
from ..traces import traces_in
from .events import SKIPPED, Event
from .perform import performer
from .session import Session

SAID = ("User", "Answer")
"""The kinds of trace that a client or a model says."""


@performer
def _inspect(action: Inspect, event: Event, session: Session) -> None:
    if not session.router.has_a_process:
        event.ending = SKIPPED
        return
    on_disk: set[str] = set()
    for path in session.sandbox.state_dir.rglob("*"):
        with suppress(OSError):  # It is a folder, or a temporary file that has gone.
            on_disk.update(traces_in(path.read_bytes(), *SAID, "Key"))
    logged = set(traces_in(session.sandbox.processes[-1].output, *SAID, "Key"))
    keys = set(traces_in(session.stage.first_world.env, "Key"))
    # What earlier scenarios left behind was judged in them.
    said = _said_in(session.performed) if on_disk or logged else set()
    may_be_stored = _said_in(_that_may_be_stored(session.performed)) if on_disk & said else set()
    event.document = {
        "stored unasked": sorted(on_disk & said - may_be_stored),
        "keys written": sorted((on_disk | logged) & keys),
        "logged": sorted(logged & said),
    }
    event.seen = {"disk": dict.fromkeys(sorted(on_disk & said), "is there") or None}


def _said_in(actions: list[Action]) -> set[str]:
    return set(traces_in(actions, *SAID))


def _that_may_be_stored(actions: list[Action]) -> list[Action]:
    """Return the actions whose text may be on disk. Storing a response also stores those before it."""
    asks = [each for each in actions if isinstance(each, Ask) and each.dialect == "responses"]
    writes: list[Action] = [
        each for each in actions if isinstance(each, Request) and each.area == "conversations"
    ]
    is_asked_for = any(each.body.get(name) for each in asks for name in ("store", "conversation", "key"))
    return [*writes, *(each for each in asks if is_asked_for and each.body.get("store") is not False)]
