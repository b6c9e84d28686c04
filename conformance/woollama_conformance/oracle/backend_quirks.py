"""Defines the quirks of stores and executors, which last for one action. Saved files hold their names."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from woollama_fixtures import CLOSE, END, RESET
from woollama_fixtures.agents import REDACTED, ManagedAgents
from woollama_fixtures.claude import Retried, RetriedWhole
from woollama_fixtures.store import Quirk
from woollama_fixtures.turns import Part, Turn

OF_A_STORE: tuple[Quirk, ...] = get_args(Quirk)

_INSERTED: dict[str, list[Part]] = {
    "stream drops": [RESET],
    "stream ends": [END],
    "withholds a part": [REDACTED],
    "passing error": [Retried("Overloaded")],
    "crashes": [CLOSE],
    "exits early": [END],
    "prints a notice": [b"Warning: this line is not JSON\n"],
    "prints broken JSON": [b'{"type": \n'],
}
"""What each of these quirks inserts after the first part of an executor's last turn."""
_STOP_REASONS = {"ends its session": "terminated", "runs out of budget": "budget_reached"}
_REFUSALS = {
    f"refuses {what} with {status}": (route, status)
    for what, route in {
        "the input": "POST events",
        "the stream": "GET stream",
        "the log": "GET events",
        "a session": "POST sessions",
        "the deletion": "DELETE sessions",
    }.items()
    for status in (401, 403, 404, 429, 500, 529)
}
_SETTINGS = {"small pages": ("page_size", 2), "no echo": ("echoes", False), "no replay": ("replays", False)}

LOSE_A_BEGINNING = {"starts again midway": Retried, "starts again without streaming": RetriedWhole}
CLAUDE_RECOVERS = ("prints a notice", "continues at its limit", "starts again at once", *LOSE_A_BEGINNING)
CLAUDE_FAILS = ("crashes", "exits early", "prints broken JSON")
AGENT_RECOVERS = (*_SETTINGS, "stream drops", "stream ends", "passing error", "withholds a part")
AGENT_FAILS = (*_STOP_REASONS,)
AGENT_REFUSES = (*_REFUSALS,)
QUIRKS = (*OF_A_STORE, *CLAUDE_RECOVERS, *CLAUDE_FAILS, *AGENT_RECOVERS, *AGENT_FAILS, *AGENT_REFUSES)

AFTER_WRITING = ("loses its reply", "writes only the first message", "writes all but the last message")
"""With these quirks, the store fails an append after it has written all or part of it."""
_HARMLESS = ("adds its own fields", "small pages")
MAY_FAIL = frozenset(QUIRKS).difference(_HARMLESS)
"""A right router need not recover from these."""


def set_up_the_service(agents: ManagedAgents, quirks: Collection[str]) -> None:
    for quirk in quirks:
        if quirk in _SETTINGS:
            setattr(agents, *_SETTINGS[quirk])
        elif quirk in _REFUSALS:
            route, status = _REFUSALS[quirk]
            agents.refuse(route, status, "refused", {"retry-after": "0"} if status == 429 else {})


def with_quirks(turns: Sequence[Turn], quirks: Collection[str]) -> Iterator[Turn]:
    """Yield an executor's turns. The quirks act on the last one, which may become two."""
    *earlier, last = turns
    yield from earlier
    first, *rest = last.parts
    inserted = [part for quirk in quirks for part in _INSERTED.get(quirk, ())]
    finish = next((_STOP_REASONS[quirk] for quirk in quirks if quirk in _STOP_REASONS), last.finish)
    if "starts again at once" in quirks:
        yield replace(last, parts=[Retried("Overloaded")])
    for quirk, fault in LOSE_A_BEGINNING.items():
        if quirk in quirks:
            yield replace(last, parts=["A lost beginning", fault("Overloaded")])
    if "continues at its limit" in quirks and rest:
        yield replace(last, parts=[first], finish="length")
        first, *rest = rest
    yield replace(last, parts=[first, *inserted, *rest], finish=finish)
