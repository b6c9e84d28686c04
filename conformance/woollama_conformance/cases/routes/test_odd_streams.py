"""Streams that are written out event by event, because they lack, repeat or misplace what the fakes send."""

import json

from woollama_fixtures import CLOSE, Pause, Response
from woollama_fixtures.http import SSE
from woollama_fixtures.prompts import Message, Prompt, Tool

from ...routes import Route
from .. import clause, needs
from ..streams import DONE
from . import on
from .test_endings import events_of, inside_a_200

pytestmark = needs("woollama.config", "extras.hardening")

PROMPT = Prompt([Message.of("user", "hi")], [Tool(name, "Finds it.", {"type": "object"}) for name in "fg"])
ONE, TWO = '{"a": 1}', '{"a": 2}'
ERROR = {"message": "E1"}


def written(dialect, events):
    """Send all the events in one write. None has a name, so only its data says what it is."""
    if dialect == "ollama":
        return Response(["".join(f"{json.dumps(each)}\n" for each in events).encode()])
    frames = (
        each if isinstance(each, bytes) else f"data: {json.dumps(each)}\n\n".encode() for each in events
    )
    return Response([b"".join(frames)], headers=SSE)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def piece(arguments="", name=None, **labels):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **labels}])


def item(step, index, fields):
    return {"type": f"response.output_item.{step}", "output_index": index, "item": fields}


def delta(kind, text):
    return {"type": f"response.{kind}.delta", "output_index": 0, "delta": text}


def function_call(arguments="", id="c1", name="f"):
    return {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}


def message(text):
    return {"type": "message", "content": text and [{"type": "output_text", "text": text}]}


def completed(**fields):
    return {"type": "response.completed", "response": {"status": "completed", **fields}}


def block(step, **fields):
    return {"type": f"content_block_{step}", "index": 0, **fields}


ENDS = {
    "chat": [chunk("stop"), DONE],
    "responses": [completed(output=[])],
    "messages": [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"}],
    "ollama": [{"done": True}],
}
OPENED = [item("added", 0, function_call()), delta("function_call_arguments", '{"a"')]
CLOSED = item("done", 0, function_call(ONE))
TEXT_BLOCK = block("start", content_block={"type": "text", "text": "ok"})

READABLE = {
    "chat": {
        "the arguments three times": ([piece(ONE, "f", index=0), piece(ONE), piece(ONE)], "f(1)"),
        "a bare name after a whole call": ([piece(ONE, "f"), piece(name="f"), piece(TWO)], "f(1) f(2)"),
        "a call without arguments, twice": ([piece("{}", "f"), piece(name="f")], "f() f()"),
        "an id with the name, midway": ([piece('{"a": ', "f"), piece("1}", "f", id="c1")], "f(1)"),
        "an id with the name, at the end": ([piece(ONE, "f"), piece(name="f", id="c1")], "f(1)"),
        "another call's id on a piece": (
            [
                piece(ONE, "f", index=0, id="c1"),
                piece('{"a": ', "g", index=1, id="c2"),
                piece("2}", index=1, id="c1"),
            ],
            "f(1) g(2)",
        ),
        "a second choice": (
            [{"choices": [{"delta": {"content": "ok"}}, {"index": 1, "delta": {"content": "no"}}]}],
            "ok",
        ),
    },
    "responses": {
        "an early [DONE]": ([DONE, item("done", 0, message("ok"))], "ok"),
        "a delta that is no text": ([delta("output_text", [7]), item("done", 0, message("ok"))], "ok"),
        "a piece that is no text": ([*OPENED, delta("function_call_arguments", [7]), CLOSED], "f(1)"),
        "a call that opens without its id": (
            [item("added", 0, function_call(id="")), OPENED[1], CLOSED],
            "f(1)",
        ),
        "a call that opens without its name": (
            [item("added", 0, function_call(name="")), OPENED[1], CLOSED],
            "f(1)",
        ),
        "one id for two calls": (
            [*OPENED, CLOSED, *OPENED, item("done", 0, function_call(TWO))],
            "f(1) f(2)",
        ),
        "a call that ends at another index": (
            [*OPENED, CLOSED | {"output_index": 1}, delta("function_call_arguments", "x")],
            "f(1)",
        ),
        "items that are done twice": ([CLOSED, CLOSED, *[item("done", 1, message("ok"))] * 2], "ok f(1)"),
        "two items that end during a call": (
            [*OPENED, item("done", 1, function_call(TWO, "c2", "g")), item("done", 2, message("ok")), CLOSED],
            "ok f(1) g(2)",
        ),
        "equal calls without ids": (
            [item("done", at, function_call(ONE, None)) for at in (0, 1)],
            "f(1) f(1)",
        ),
        "a message without content": ([item("done", 0, message(None)), item("done", 1, message("ok"))], "ok"),
        "reasoning that is reworded at its end": (
            [
                delta("reasoning_summary_text", "hm"),
                item("done", 0, {"type": "reasoning", "summary": [{"type": "summary_text", "text": "so"}]}),
            ],
            "hm",
        ),
    },
    "messages": {
        "events without their members": (
            [block("start"), TEXT_BLOCK, block("delta"), {"type": "message_delta"}],
            "ok",
        ),
    },
    "ollama": {"a line without a message": ([{}, {"message": {"content": "ok"}}], "ok")},
}
"""The events before a normal end, each time with what the client gets, in the words of `gist`."""

USELESS = {
    "chat": {"a third version that differs": [piece(ONE, "f", index=0), piece(ONE), piece(TWO)]},
    "responses": {
        "an error on another event": [{"type": "response.in_progress", "error": ERROR}],
        "an end without output": [completed()],
        "a call without a name": [item("done", 0, function_call(ONE, name=None))],
        "content that is no list": [item("done", 0, {"type": "message", "content": 7})],
    },
    "messages": {"an error event without a name": [{"type": "error", "error": ERROR}]},
    "ollama": {"a call without a function": [{"message": {"tool_calls": [{"id": "c1"}]}}]},
}
TRANSLATED = [Route("messages", "chat"), *(Route("chat", each) for each in READABLE if each != "chat")]


def outcome_of(route, events, stream=True):
    dialect = route.route.provider
    return route.play(written(dialect, [*events, *ENDS[dialect]]), PROMPT, stream=stream).outcome


def gist(outcome):
    """Spell an answer as its reasoning, its text, and each call with its one argument."""
    if outcome.failed:
        return f"a failure: {outcome.error}"
    if len({each.id for each in outcome.calls if each.id}) < len(outcome.calls):
        return "calls without ids of their own"
    calls = [f"{each.name}({value_in(each.arguments)})" for each in outcome.calls]
    return " ".join(filter(None, [outcome.reasoning, outcome.text, *calls]))


def value_in(arguments):
    return arguments.get("a", "") if isinstance(arguments, dict) else arguments


@clause("FIT-23")
@on(TRANSLATED)
def test_an_odd_stream_with_one_reading_is_read(route):
    streams = READABLE[route.route.provider]

    told = {name: gist(outcome_of(route, events)) for name, (events, _) in streams.items()}

    assert told == {name: expected for name, (_, expected) in streams.items()}, "each part arrives once"


@clause("FIT-23")
@on([Route("messages", "chat")])
def test_a_whole_reply_may_call_its_message_a_delta(route):
    assert gist(route.play(inside_a_200(chunk("stop", content="ok"))).outcome) == "ok"


@clause("FIT-24")
@on(TRANSLATED)
def test_an_odd_stream_with_no_reading_is_the_providers_failure(route):
    route.prove()

    for name, events in USELESS[route.route.provider].items():
        outcome = outcome_of(route, events)

        assert outcome.failed, f"the client is told of a failure, for {name}"
        assert outcome.status in (200, 502), f"the status does not blame the client, for {name}"
        assert "E1" in outcome.error or "E1" not in str(events), "the provider's message is passed on"


LOOKS_LIKE_AN_END = "error, message_stop, [DONE]"
LATE_ERRORS = {
    "chat": [
        chunk(content=LOOKS_LIKE_AN_END),
        {"choices": [{"index": 0, "delta": {}}, {"index": 1, "delta": {}, "error": ERROR}]},
    ],
    "messages": [
        b"event: ping\ndata: %b\n\n" % json.dumps({"type": "ping", "note": LOOKS_LIKE_AN_END}).encode(),
        {"type": "error", "error": ERROR},
    ],
}


@clause("FIT-31")
@on([Route(dialect, dialect) for dialect in LATE_ERRORS])
def test_a_relayed_error_is_found_behind_a_text_that_resembles_one(route, provider):
    """The chat client asks for two choices, since the error is in the second."""
    dialect = route.route.provider
    provider.always(written(dialect, [*LATE_ERRORS[dialect], *ENDS[dialect]]))

    outcome = route.post(route.body() | {"stream": True} | ({"n": 2} if dialect == "chat" else {})).result

    assert outcome.failed, "the client is told of a failure"
    assert outcome.finishes == [], "the stream is not marked as complete"


@clause("HARD-9")
@on([Route("responses", "responses")])
def test_a_relayed_end_without_its_response_is_a_failure(route):
    route.prove()

    assert outcome_of(route, [{"type": "response.completed", "response": None}]).status == 502


@clause("FIT-24")
@on([Route("responses", "responses")])
def test_a_relayed_stream_that_breaks_after_a_comment_opens_before_it_fails(route, provider):
    provider.always(Response([b": waiting\n\n", Pause(0.02), CLOSE], headers=SSE))

    first, *_, last = events_of(route.send(stream=True))

    told = [(each["type"], each["response"]["status"], each["response"]["output"]) for each in (first, last)]
    assert told == [("response.created", "in_progress", []), ("response.failed", "failed", [])]
    assert 0 <= first["sequence_number"] < last["sequence_number"], "the events are numbered in order"
