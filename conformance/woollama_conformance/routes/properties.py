"""What holds for every trip through a gateway, whatever its route. No I/O.

Each property carries its clause, and knows the trips that it says something about. A case calls the one
that it shows. A search for faults can try all of `PROPERTIES` on any trip.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from woollama_fixtures.backend import END, Ending
from woollama_fixtures.dialects.endpoint import parse_arguments
from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.prompts import Image, Part, Prompt, Reasoning, Text, ToolCall, ToolResult
from woollama_fixtures.turns import Fault, Turn

from .traits import traits_of_turn
from .trip import Trip


@dataclass(frozen=True)
class Property:
    clause: str
    applies: Callable[[Trip], object]
    check: Callable[[Trip], None]

    def __call__(self, trip: Trip) -> None:
        """Raise AssertionError unless the property holds. A refusal by name meets it."""
        if not trip.refused:
            self.check(trip)


PROPERTIES: list[Property] = []
_INCOMPLETE = ("incomplete", "length", "content_filter")


def holds(clause: str, when: Callable[[Trip], object]) -> Callable[[Callable[[Trip], None]], Property]:
    def register(check: Callable[[Trip], None]) -> Property:
        PROPERTIES.append(Property(clause, when, check))
        return PROPERTIES[-1]

    return register


def _breaks(trip: Trip) -> list[Fault | Ending]:
    return [part for part in trip.turn.parts if isinstance(part, Fault | Ending)] if trip.turn else []


def _is_answered(trip: Trip) -> bool:
    """Whether the provider gives a whole answer that this route can carry."""
    return bool(trip.turn and not _breaks(trip) and trip.route.can_answer(traits_of_turn(trip.turn)))


def _turn(trip: Trip) -> Turn:
    if trip.turn is None:
        raise TypeError("this property is about a scripted turn")
    return trip.turn


def answer_of(trip: Trip) -> Outcome:
    """Return the outcome, which has to be an answer that came from the provider."""
    outcome = trip.outcome
    if outcome.error is not None:
        how = outcome.error[:200] or "a broken connection"
        raise AssertionError(f"expected an answer, received status {outcome.status} with {how}")
    if not trip.received:
        raise AssertionError("expected the request to reach the provider, received a reply without that")
    return outcome


def _received(trip: Trip) -> Prompt:
    answer_of(trip)
    assert len(trip.received) == 1, "the provider gets one request"
    return trip.received[0]


# The request


@holds("CHAT-7", when=_is_answered)
def messages_arrive(trip: Trip) -> None:
    sent, received = _content(trip.prompt, trip), _content(_received(trip), trip)
    if trip.route.recipe and not any(role == "system" for role, _ in sent):
        received = [(role, part) for role, part in received if role != "system"]
    for position, ((role, ours), (_, theirs)) in enumerate(zip(sent, received, strict=False)):
        if _is_joined(ours, theirs, after_a_prompt=trip.route.recipe and role == "system"):
            received[position] = received[position][0], ours
    assert received == sent, "the model gets each part of the messages, in order and under its role"


def _content(prompt: Prompt, trip: Trip) -> list[tuple[str, Any]]:
    """List the parts with their roles. Texts that follow each other make one list.

    Calls are numbered, since a provider's dialect may have no ids, or rules of its own for them.
    """
    calls = [part.id for _, part in prompt.parts if isinstance(part, ToolCall)]
    numbers = {id: str(number) for number, id in enumerate(calls, 1)}

    def comparable(part: Part) -> Part:
        match part:
            case ToolCall() if not trip.route.may_relay:
                return part._replace(id=numbers[part.id])
            case ToolResult() if not trip.route.may_relay:
                return replace(part, call_id=numbers.get(part.call_id, part.call_id))
            case Image(url, "auto"):
                return Image(url)
        return part

    # Whether a model is shown the reasoning of earlier turns is up to its provider.
    parts = [(role, part) for role, part in prompt.parts if not isinstance(part, Reasoning)]
    content: list[tuple[str, Any]] = []
    for (role, is_text), run in groupby(parts, lambda pair: (pair[0], isinstance(pair[1], Text))):
        if is_text:
            content.append((role, [part.text for _, part in run if isinstance(part, Text)]))
        else:
            content += [(role, comparable(part)) for _, part in run]
    return content


def _is_joined(sent: Any, received: Any, after_a_prompt: bool) -> bool:
    """Say whether both are the same texts. A dialect with one string a message joins them by white space."""
    if not (isinstance(sent, list) and isinstance(received, list)):
        return False
    pattern = (".*" if after_a_prompt else "") + r"\s*".join(map(re.escape, sent))
    return bool(re.fullmatch(pattern, "".join(received), re.DOTALL))


def _keeps_one_call(trip: Trip) -> bool:
    """Say whether the gateway itself held the turn to one call, as asked. Ollama has no setting for that."""
    is_asked = trip.prompt.settings.parallel_tool_calls is False
    return is_asked and trip.route.provider == "ollama" and len(answer_of(trip).calls) <= 1


@holds("CHAT-8", when=_is_answered)
def settings_arrive(trip: Trip) -> None:
    prompt = _received(trip)
    sent, received = trip.prompt.settings.given(), prompt.settings.given()
    if sent.get("tool_choice") == "none" and not prompt.tools:
        # A model that is offered no tools calls none.
        sent.pop("tool_choice")
    else:
        assert list(prompt.tools) == list(trip.prompt.tools), "the model is offered the client's tools"
    if _keeps_one_call(trip):
        del sent["parallel_tool_calls"]
    assert {name: received.get(name) for name in sent} == sent, "the model gets each setting with its value"


# The answer


@holds("CHAT-9", when=_is_answered)
def text_arrives(trip: Trip) -> None:
    assert answer_of(trip).text == _turn(trip).text, "the client gets the model's text"


@holds("CHAT-10", when=_is_answered)
def finish_arrives(trip: Trip) -> None:
    assert list(answer_of(trip).finishes) == [_turn(trip).finish], "the client learns why the answer ended"


@holds("CHAT-11", when=lambda trip: _is_answered(trip) and _turn(trip).usage)
def usage_arrives(trip: Trip) -> None:
    read, written = _turn(trip).usage or (0, 0)
    expected = (read, written, read + written)
    assert answer_of(trip).usage == expected, "the client gets the input, output and total tokens"


@holds("CHAT-12", when=_is_answered)
def calls_arrive(trip: Trip) -> None:
    made, received = _turn(trip).calls, answer_of(trip).calls
    if _keeps_one_call(trip):
        made = made[:1]
    expected = [(call.tool, parse_arguments("".join(call.fragments))) for call in made]
    assert [call[1:] for call in received] == expected, "the client gets each call's name and arguments"
    if trip.route.client == "ollama":
        return
    ids = [call.id for call in received]
    assert len(set(ids) - {""}) == len(ids), "each call has an id of its own"
    if trip.route.provider != "ollama" and all(call.id for call in made):
        assert ids == [call.id for call in made], "each call keeps the id that the provider gave it"


@holds("CHAT-13", when=_is_answered)
def reasoning_arrives(trip: Trip) -> None:
    outcome, turn = answer_of(trip), _turn(trip)
    expected = {"reasoning": "".join(thought.text for thought in turn.thoughts), "text": turn.text}
    assert {"reasoning": outcome.reasoning, "text": outcome.text} == expected, "reasoning and text stay apart"


@holds("CHAT-23", when=_is_answered)
def refusal_arrives(trip: Trip) -> None:
    outcome, turn = answer_of(trip), _turn(trip)
    expected = {"refusal": turn.refusal, "text": turn.text}
    assert {"refusal": outcome.refusal, "text": outcome.text} == expected, "a refusal is marked as one"


# Failures


def _reached_the_provider(trip: Trip) -> None:
    if not trip.received:
        raise AssertionError(f"expected the provider to be asked, received status {trip.outcome.status}")


def _ending(outcome: Outcome) -> str:
    return "an error" if outcome.failed else " and ".join(outcome.finishes) or "no error and no finish reason"


@holds("ERR-4", when=lambda trip: (trip.provider_status or 0) >= 400)
def error_status_arrives(trip: Trip) -> None:
    _reached_the_provider(trip)
    status, outcome = trip.provider_status or 0, trip.outcome
    # A Responses stream may begin before the model is asked, and then has only its events to fail with.
    if trip.route.client == "responses" and trip.prompt.stream and outcome.status == 200:
        assert _ending(outcome) == "an error", "the stream ends in an error"
    elif status >= 500:
        assert outcome.status in range(500, 600), "a provider's 5xx stays a 5xx"
    elif status in (401, 403):
        # The key is the gateway's own, so the gateway may take the blame.
        assert outcome.status in range(400, 600), "a rejected key is an error"
    else:
        assert outcome.status == status, "the status is the provider's"


def says_in_its_error(outcome: Outcome, message: str) -> None:
    """Require the message in the error. It may stand in a quoted body, with that body's JSON escapes."""
    assert _ending(outcome) == "an error", "the client is told of a failure"
    spellings = [message]
    for _ in range(2):
        spellings += [json.dumps(each, ensure_ascii=a)[1:-1] for each in spellings for a in (True, False)]
    if not any(spelling in (outcome.error or "") for spelling in spellings):
        raise AssertionError(
            f"expected an error that says {message!r}, received {(outcome.error or '')[:200]}"
        )


def _is_cut_off(trip: Trip) -> bool:
    return bool(_breaks(trip))


def _ends_cleanly(breaks: Sequence[Fault | Ending]) -> bool:
    return breaks[:1] == [END]


@holds("ERR-8", when=_is_cut_off)
def a_cut_is_no_success(trip: Trip) -> None:
    _reached_the_provider(trip)
    outcome = trip.outcome
    if trip.route.may_relay and _ends_cleanly(_breaks(trip)) and not outcome.finishes:
        # The client sees the same unfinished reply that it would have got from the provider.
        return
    if not (trip.route.client == "responses" and _ending(outcome) in _INCOMPLETE):
        assert _ending(outcome) == "an error", "a reply that breaks off ends in an error"


@holds("ERR-16", when=lambda trip: any(isinstance(part, Fault) for part in _breaks(trip)))
def error_event_arrives(trip: Trip) -> None:
    says_in_its_error(trip.outcome, next(part.message for part in _breaks(trip) if isinstance(part, Fault)))


@holds("ERR-17", when=_is_cut_off)
def no_finish_beside_an_error(trip: Trip) -> None:
    _reached_the_provider(trip)
    if trip.outcome.failed:
        assert list(trip.outcome.finishes) == [], "a reply that ends in an error has no finish reason"


def nonsense_is_no_success(trip: Trip) -> None:
    """Hold a trip to ERR-7. Only the case knows that the bytes which it wrote are no answer."""
    _reached_the_provider(trip)
    if not (trip.route.may_relay and trip.relayed):
        assert _ending(trip.outcome) == "an error", "what is no answer becomes an error, or passes unchanged"
