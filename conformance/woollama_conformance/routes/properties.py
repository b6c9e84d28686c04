"""Defines the properties that hold for every trip through a gateway, on any route. It does no I/O.

Each property carries its clause, and knows the trips that it says something about. A case calls the one
that it shows. A search for faults can try all of `PROPERTIES` on any trip.
"""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby
from typing import Any, TypeVar

from woollama_fixtures.backend import END, Ending
from woollama_fixtures.dialects.endpoint import parse_arguments
from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.prompts import (
    ForcedTool,
    Image,
    JsonOutput,
    Native,
    Part,
    Prompt,
    Reasoning,
    Text,
    Tool,
    ToolCall,
    ToolResult,
)
from woollama_fixtures.turns import Fault, Turn

from . import wording
from .traits import traits_of_turn
from .trip import Trip
from .wording import called, quoted

T = TypeVar("T")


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
_IDLE_KEYWORDS: list[tuple[str, object]] = [("required", []), ("properties", {}), ("$defs", {})]
_INCOMPLETE = (["incomplete"], ["length"], ["content_filter"])


def holds(clause: str, when: Callable[[Trip], object]) -> Callable[[Callable[[Trip], None]], Property]:
    def register(check: Callable[[Trip], None]) -> Property:
        PROPERTIES.append(Property(clause, when, check))
        return PROPERTIES[-1]

    return register


def require(what: str, expected: T, received: T, told: Callable[[T], str] = quoted) -> None:
    """Raise AssertionError unless the values are equal.

    `assert` is not used, as this runs outside pytest too.

    `told` puts a value into words. Its words for the received value become the reason, so they must be clear
    by themselves.
    """
    if received != expected:
        raise AssertionError(f"expected {what}: {told(expected)}, received {told(received)}")


def _breaks(trip: Trip) -> list[Fault | Ending]:
    return [part for part in trip.turn.parts if isinstance(part, Fault | Ending)] if trip.turn else []


def _is_answered(trip: Trip) -> bool:
    """Tell whether the provider gives a complete answer that this route can carry."""
    return bool(trip.turn and not _breaks(trip) and trip.route.can_answer(traits_of_turn(trip.turn)))


def _turn(trip: Trip) -> Turn:
    if trip.turn is None:
        raise TypeError("this property is about a scripted turn")
    return trip.turn


def _failure(trip: Trip) -> str:
    if (trip.provider_status or 0) >= 400 and not trip.received:
        return "an error, since the provider refused the gateway's request"
    if trip.outcome.status != 200:
        return str(trip.outcome.status)
    return "an error after status 200" if trip.outcome.error else "a broken connection"


def answer_of(trip: Trip) -> Outcome:
    """Return the outcome, which has to be an answer that came from the provider."""
    outcome = trip.outcome
    if outcome.error is not None:
        raise AssertionError(f"expected an answer, received {_failure(trip)}\n{outcome.error[:200]}")
    if not trip.received:
        raise AssertionError("expected the request to reach the provider, received a reply without that")
    return outcome


def _received(trip: Trip) -> Prompt:
    answer_of(trip)
    require("the provider to be asked once", 1, len(trip.received), "{} requests at the provider".format)
    return trip.received[0]


# The request


@holds("CHAT-7", when=_is_answered)
def messages_arrive(trip: Trip) -> None:
    sent, received = _content(trip.prompt, trip), _content(_received(trip), trip)
    if trip.route.recipe and not any(role == "system" for role, _ in sent):
        received = [(role, part) for role, part in received if role != "system"]
    for position, ((role, ours), (_, theirs)) in enumerate(zip(sent, received, strict=False)):
        if ours != theirs and _is_joined(ours, theirs, after_a_prompt=trip.route.recipe and role == "system"):
            received[position] = received[position][0], ours
    require("the model to get these parts, in order and under their roles", sent, received, wording.parts)


def _content(prompt: Prompt, trip: Trip) -> list[tuple[str, Any]]:
    """List the parts with their roles. Texts that follow each other make one list.

    Calls are numbered, since a provider's dialect may have no ids, or rules of its own for them.
    """
    calls = [part.id for _, part in prompt.parts if isinstance(part, ToolCall)]
    numbers = {id: str(number) for number, id in enumerate(calls, 1)}
    # Ollama takes calls without ids, and then pairs them with their results by order.
    by_order = trip.route.provider == "ollama" and not all(calls)
    call_places, result_places = count(1), count(1)

    def comparable(part: Part) -> Part:
        if isinstance(part, ToolResult):
            part = replace(part, parts=[comparable(inner) for inner in part.parts])
        match part:
            case ToolCall() if by_order:
                return part._replace(id=str(next(call_places)))
            case ToolResult() if by_order:
                return replace(part, call_id=str(next(result_places)))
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
    """Say whether the turn is held to one call, as asked, without the provider's setting for that.

    Ollama has no such setting, so the gateway must do it. Anthropic has none where no tool may be called.
    """
    settings, provider = trip.prompt.settings, trip.route.provider
    if settings.parallel_tool_calls is not False:
        return False
    if provider == "messages":
        return settings.tool_choice == "none" or not trip.prompt.tools
    return provider == "ollama" and len(answer_of(trip).calls) <= 1


def _with_a_tool_as_output(asked: Prompt, got: Prompt) -> Prompt:
    """Read a forced tool that the client did not offer as an output schema, as older Claude models need."""
    if asked.settings.output and not asked.tools and len(got.functions) == 1:
        [tool] = got.functions
        if got.settings.tool_choice == ForcedTool(tool.name):
            return replace(got, tools=(), settings=replace(got.settings, output=JsonOutput(tool.parameters)))
    return got


@holds("CHAT-8", when=_is_answered)
def settings_arrive(trip: Trip) -> None:
    prompt = _with_a_tool_as_output(trip.prompt, _received(trip))
    sent, received = trip.prompt.settings.given(), prompt.settings.given()
    if sent.get("tool_choice") == "none" and not prompt.tools:
        # A model that is offered no tools calls none.
        sent.pop("tool_choice")
    else:
        _require_tools(trip.prompt.tools, prompt.tools)
    if _keeps_one_call(trip):
        del sent["parallel_tool_calls"]
    if sent.get("reasoning_effort", "none") != "none" and prompt.native.get("ollama", {}).get("think"):
        # Most of Ollama's models have no levels, so `think: true` is all that they can be told.
        del sent["reasoning_effort"]
    wrong = [name for name in sent if not is_same_setting(sent[name], received.get(name))]
    expected, found = ({name: settings.get(name) for name in wrong} for settings in (sent, received))
    require("the model to get these settings", expected, found, wording.settings)


def is_same_setting(sent: object, received: object) -> bool:
    """Compare two values of a setting. A gateway may keep a fraction in 32 bits, as models do."""
    if isinstance(sent, float) and isinstance(received, float):
        return math.isclose(sent, received, rel_tol=2**-23)
    return sent == received


def _require_tools(sent: Sequence[Tool | Native], received: Sequence[Tool | Native]) -> None:
    what = "the model to be offered the client's tools"
    names = [[getattr(tool, "name", None) for tool in tools] for tools in (sent, received)]
    require(what, names[0], names[1], called("tools named"))
    for ours, theirs in zip(sent, received, strict=True):
        for key, value in vars(ours).items():
            if _without_idle_keywords(value) != _without_idle_keywords(vars(theirs).get(key)):
                require(what, value, vars(theirs).get(key), called(f"a tool with `{key}`"))


def _without_idle_keywords(value: object) -> object:
    """Leave out the empty keywords at the top of a schema, since they change nothing that it allows."""
    if not isinstance(value, dict):
        return value
    return {key: member for key, member in value.items() if (key, member) not in _IDLE_KEYWORDS}


# The answer


def shows_reasoning_as_text(turn: Turn, outcome: Outcome) -> bool:
    """Tell whether the reasoning stands in the answer's text. CHAT-13 alone reports that."""
    return any(thought.text.strip() and thought.text in outcome.text for thought in turn.thoughts)


def _has_a_plain_text(trip: Trip) -> bool:
    return _is_answered(trip) and not shows_reasoning_as_text(_turn(trip), trip.outcome)


@holds("CHAT-9", when=_has_a_plain_text)
def text_arrives(trip: Trip) -> None:
    require("the model's text", _turn(trip).text, answer_of(trip).text, called("the text"))


@holds("CHAT-10", when=_is_answered)
def finish_arrives(trip: Trip) -> None:
    require(
        "the provider's finish reason", [_turn(trip).finish], list(answer_of(trip).finishes), wording.finishes
    )


@holds("CHAT-11", when=lambda trip: _is_answered(trip) and _turn(trip).usage)
def usage_arrives(trip: Trip) -> None:
    read, written = _turn(trip).usage or (0, 0)
    expected = (read, written, read + written)
    require("the provider's token counts", expected, answer_of(trip).usage, wording.usage)


@holds("CHAT-12", when=_is_answered)
def calls_arrive(trip: Trip) -> None:
    made, received = _turn(trip).calls, answer_of(trip).calls
    if _keeps_one_call(trip) and len(received) <= 1:
        made = made[:1]
    expected = [(call.tool, parse_arguments("".join(call.fragments))) for call in made]
    require("each call's name and arguments", expected, [call[1:] for call in received], wording.calls)
    if trip.route.client == "ollama":
        return
    ids = [call.id for call in received]
    require("an id of its own for each call", len(ids), len(set(ids) - {""}), "{} distinct ids".format)
    # A gateway that translates may give ids of its own, since the client sends back whichever it got.
    if trip.route.may_relay and all(call.id for call in made):
        require("the provider's call ids", [call.id for call in made], ids, called("the ids"))


@holds("CHAT-13", when=_is_answered)
def reasoning_arrives(trip: Trip) -> None:
    outcome, turn = answer_of(trip), _turn(trip)
    expected = {"reasoning": "".join(thought.text for thought in turn.thoughts), "text": turn.text}
    require(
        "reasoning and text apart", expected, received={"reasoning": outcome.reasoning, "text": outcome.text}
    )


@holds("CHAT-23", when=_has_a_plain_text)
def refusal_arrives(trip: Trip) -> None:
    outcome, turn = answer_of(trip), _turn(trip)
    expected = {"refusal": turn.refusal, "text": turn.text}
    require("refusal and text apart", expected, received={"refusal": outcome.refusal, "text": outcome.text})


# Failures


def _reached_the_provider(trip: Trip) -> None:
    if not trip.received:
        what = _failure(trip) if trip.outcome.failed else "a reply without that"
        raise AssertionError(f"expected the provider to be asked, received {what}")


def _require_an_error(what: str, outcome: Outcome) -> None:
    if not outcome.failed:
        found = wording.finishes(outcome.finishes)
        raise AssertionError(f"expected {what}, received a reply with no error and {found}")


@holds("ERR-4", when=lambda trip: (trip.provider_status or 0) >= 400)
def error_status_arrives(trip: Trip) -> None:
    _reached_the_provider(trip)
    status, outcome = trip.provider_status or 0, trip.outcome
    # A Responses stream may begin before the model is asked, and then has only its events to fail with.
    if trip.route.client == "responses" and trip.prompt.stream and outcome.status == 200:
        _require_an_error("the stream to end in an error", outcome)
    elif status >= 500:
        if outcome.status not in range(500, 600):
            raise AssertionError(f"expected a 5xx status like the provider's, received {outcome.status}")
    elif status in (401, 403):
        # The key is the gateway's own, so the gateway may take the blame.
        if outcome.status not in range(400, 600):
            raise AssertionError(f"expected an error status, received {outcome.status}")
    else:
        require("the provider's status", status, received=outcome.status)


def says_in_its_error(outcome: Outcome, message: str) -> None:
    """Require the message in the error. It may stand in a quoted body, with that body's JSON escapes."""
    _require_an_error("an error", outcome)
    spellings = [message]
    for _ in range(2):
        spellings += [json.dumps(each, ensure_ascii=a)[1:-1] for each in spellings for a in (True, False)]
    if not any(spelling in (outcome.error or "") for spelling in spellings):
        found = (
            f"an error without those words\n{outcome.error[:200]}" if outcome.error else "a broken connection"
        )
        raise AssertionError(f"expected an error that says {quoted(message)}, received {found}")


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
    if not (trip.route.client == "responses" and list(outcome.finishes) in _INCOMPLETE):
        _require_an_error("a reply that breaks off to end in an error", outcome)


@holds("ERR-16", when=lambda trip: any(isinstance(part, Fault) for part in _breaks(trip)))
def error_event_arrives(trip: Trip) -> None:
    says_in_its_error(trip.outcome, next(part.message for part in _breaks(trip) if isinstance(part, Fault)))


@holds("ERR-17", when=_is_cut_off)
def no_finish_beside_an_error(trip: Trip) -> None:
    _reached_the_provider(trip)
    if trip.outcome.failed:
        require("an error by itself", [], list(trip.outcome.finishes), wording.finishes)


def a_fault_becomes_an_error(trip: Trip) -> None:
    """Check ERR-9. An error status, an error event and a broken connection all count as an error."""
    _require_an_error("an error", trip.outcome)


def nonsense_is_no_success(trip: Trip) -> None:
    """Check ERR-7. It is not in `PROPERTIES`, since only a case knows that its bytes are no answer."""
    _reached_the_provider(trip)
    if not (trip.route.may_relay and trip.relayed):
        _require_an_error("an error, or the provider's bytes unchanged", trip.outcome)
