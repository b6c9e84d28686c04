"""Checks that a repeated action has the same result as the first time.

The repeat comes after other clients' requests, failures and restarts. It may also stream where the first did
not, ask for progress, or use another dialect. None of that may change what the model or the client gets.
"""

from typing import Any

from woollama_fixtures.prompts import Prompt

from ..actions import Ask
from ..compare import differences
from ..data import Json, without
from ..play.events import ANSWER, Event
from ..traces import traces_in
from .faults import RELATIONS, Fault, Faults
from .state import State
from .transcripts import system_text, transcript

_WAYS = {"": "a repeated action", "stream": "an action with streaming or progress switched"}


def check(event: Event, state: State) -> Faults:
    first = event.repeats
    if not first or first.world != event.world:
        return
    if event.action.area == "conversations" and first not in state.since_last_write:
        return
    if event.way and (first.ending, event.ending) != (ANSWER, ANSWER):
        # A router may refuse in one dialect what it serves in another. The model judges each failure itself.
        return
    one, other = (_essence(each, event.way, state) for each in (first, event))
    if event.way:
        one["answer"], other["answer"] = _in_common(one["answer"], other["answer"], len(event.requests))
    for difference in differences(other, one):
        what = _WAYS.get(event.way, "an action in another dialect")
        yield Fault(RELATIONS, f"{what} has the same {difference.aspect}", difference.theirs, difference.ours)
        return


def _essence(event: Event, way: str, state: State) -> Json:
    """Return the parts of an event that must be the same when its action is repeated in this way."""
    if not isinstance(event.action, Ask):
        # Another gateway's replies may hold fields of its own that change, such as a duration.
        return without(event.seen, "store", *([] if state.has_woollama_config else ["reply", "provider"]))
    essence = {"outcome": event.ending, "answer": event.seen.get("answer")}
    if state.has_woollama_config and way in _WAYS:
        return essence | {"provider": event.seen["provider"], "tools": event.seen.get("servers")}
    return essence | {"prompts": [_neutral(each.prompt) for each in event.requests if each.prompt]}


def _neutral(prompt: Prompt) -> Json:
    tools = [[tool.name, traces_in(tool.description or "")] for tool in prompt.functions]
    return {"system": system_text(prompt.messages), "messages": transcript(prompt.messages), "tools": tools}


def _in_common(one: Json, other: Json, turns: int) -> list[dict[str, Any]]:
    """Keep what both ways report. A stream may show every turn of a run, and a whole reply only the last."""
    keys = one.keys() & other.keys() - ({"text", "reasoning"} if turns != 1 else set())
    # Messages must have a usage. Where the provider gave none, it has zeros and the other dialects have none.
    if "usage" in keys and not any([*(one["usage"] or ()), *(other["usage"] or ())]):
        keys.remove("usage")
    return [{key: answer[key] for key in sorted(keys)} for answer in (one, other)]
