"""Judges what a scenario has left in the router's state folder and in its log."""

from ..play.events import Event
from .faults import NO_LEAK, Faults, unless_equal
from .state import State


def check(event: Event, state: State) -> Faults:
    found = event.document
    yield from unless_equal(
        NO_LEAK, "no provider's key is in the log or on the disk", [], found["keys written"]
    )
    if "extras.responses" in state.claimed:
        words = "the disk holds only what a client asked to store"
        yield from unless_equal("STATE-16", words, [], found["stored unasked"])
    if "extras.hardening" in state.claimed:
        yield from unless_equal("HARD-7", "the log holds no prompt and no answer", [], found["logged"])
