"""Replies in which something comes a second time: an id, a count, an ending, or signed reasoning."""

import json
from dataclasses import replace

from woollama_fixtures import Thought, call, says
from woollama_fixtures.prompts import Reasoning

from ...routes import Route
from .. import clause, needs
from ..streams import DONE, event
from . import DIRECT, on
from .test_endings import events_of
from .test_odd_streams import (
    ENDS,
    ONE,
    PROMPT,
    TEXT_BLOCK,
    TRANSLATED,
    TWO,
    block,
    chunk,
    completed,
    delta,
    function_call,
    gist,
    item,
    message,
    piece,
    written,
)
from .test_signed_reasoning import CALL, SIGNING, reasoning_in, send_the_turn_back

pytestmark = needs("woollama.config", "extras.hardening")


def counted(output):
    return {"usage": {"prompt_tokens": 5, "completion_tokens": output}}


def tool_use(*pieces, **input):
    start = block("start", content_block={"type": "tool_use", "id": "c1", "name": "f", "input": input})
    return [start, *(block("delta", delta={"type": "input_json_delta", "partial_json": p}) for p in pieces)]


def stopping(reason, **usage):
    return {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}


def ollamas_calls(*values):
    return {
        "message": {
            "tool_calls": [{"id": "c1", "function": {"name": "f", "arguments": {"a": a}}} for a in values]
        }
    }


def parts(*texts):
    return {"type": "message", "content": [{"type": "output_text", "text": text} for text in texts]}


def summary(*texts):
    return {"type": "reasoning", "summary": [{"type": "summary_text", "text": text} for text in texts]}


def summary_part(index):
    return {"type": "response.reasoning_summary_part.added", "summary_index": index}


STOP = {"type": "message_stop"}
OPENING = piece('{"a": ', "f", index=0, id="c1")
STREAMS = {
    "chat": {
        "reasoning under both names": (
            [chunk(reasoning="hm", reasoning_content="hm"), chunk("stop")],
            "hm; stop",
        ),
        "an empty name for reasoning": (
            [chunk(reasoning="hm", reasoning_content=""), chunk("stop")],
            "hm; stop",
        ),
        "two endings": ([chunk("stop", content="a"), chunk("length")], "a; length"),
        "an empty ending after a real one": ([chunk("length", content="a"), chunk("")], "a; length"),
        "a running count": (
            [chunk(content="a") | counted(1), chunk(content="a") | counted(2), chunk("stop")],
            "aa; stop; 5+2",
        ),
        "text after the end": ([chunk("stop", content="a"), DONE, chunk(content="b")], "a; stop"),
        "texts in the middle of two calls": (
            [
                *(OPENING, chunk(content="a"), chunk(content="b"), piece("1}", index=0)),
                *(piece('{"a": ', "g", index=1, id="c2"), chunk(content="c"), piece("2}", index=1)),
                chunk("tool_calls", content="d"),
            ],
            "abcd f(1) g(2); tool_calls",
        ),
        "one id for two calls": (
            [
                OPENING,
                piece("1}", index=0),
                piece('{"a": ', "f", index=1, id="c1"),
                piece("2}", index=1),
                chunk("stop"),
            ],
            "f(1) f(2); tool_calls",
        ),
        "a call again at the next index": (
            [piece(ONE, "f", index=0, id="c1"), piece(ONE, "f", index=1, id="c1"), chunk("stop")],
            "f(1); tool_calls",
        ),
        "equal calls with ids of their own": (
            [piece(ONE, "f", index=0, id="c1"), piece(ONE, "f", index=1, id="c2"), chunk("stop")],
            "f(1) f(1); tool_calls",
        ),
        "equal calls without ids": (
            [piece(ONE, "f", index=0), piece(ONE, "f", index=1), chunk("stop")],
            "f(1) f(1); tool_calls",
        ),
        "arguments again, spaced anew": (
            [piece(ONE, "f", index=0), piece(' {"a":1}'), chunk("stop")],
            "f(1); tool_calls",
        ),
        "the real arguments after the next call": (
            [piece("{}", "f", index=0), piece(TWO, "g", index=1), piece(ONE, index=0), chunk("stop")],
            "f(1) g(2); tool_calls",
        ),
        "the second call first": (
            [piece('{"a": ', "g", index=1), piece(ONE, "f", index=0), piece("2}", index=1), chunk("stop")],
            "f(1) g(2); tool_calls",
        ),
        "a limit after a whole call": (
            [piece(ONE, "f", index=0), piece("", "g", index=1), chunk("length")],
            "f(1); length",
        ),
    },
    "messages": {
        "one id for two calls": (
            [*tool_use(ONE), *tool_use(TWO), *ENDS["messages"]],
            "f(1) f(2); tool_calls",
        ),
        "arguments at the start and in pieces": (
            [*tool_use(ONE, a=1), *tool_use(a=2), *ENDS["messages"]],
            "f(1) f(2); tool_calls",
        ),
        "a blank piece inside a text": (
            [*tool_use('{"a": "x', " ", 'y"}'), *ENDS["messages"]],
            "f(x y); tool_calls",
        ),
        "a blank piece alone": ([*tool_use(" "), *ENDS["messages"]], "f(); tool_calls"),
        "an empty ending after a real one": (
            [TEXT_BLOCK, stopping("max_tokens"), stopping(None), STOP],
            "ok; length",
        ),
        "a running count": (
            [
                TEXT_BLOCK,
                stopping(None, input_tokens=5, output_tokens=1),
                stopping(None, input_tokens=0, output_tokens=2),
                stopping("end_turn", input_tokens=None),
                STOP,
            ],
            "ok; stop; 5+2",
        ),
        "text after the end": ([TEXT_BLOCK, *ENDS["messages"], TEXT_BLOCK], "ok; stop"),
        "a limit after a whole call": ([*tool_use(ONE), stopping("max_tokens"), STOP], "f(1); length"),
        "a limit before a call's arguments": (
            [*tool_use(), *tool_use(), stopping("max_tokens"), STOP],
            "f(); length",
        ),
    },
    "responses": {
        "deltas that end inside the second part": (
            [delta("output_text", "abc"), item("done", 0, parts("ab", "cd", "e")), completed(output=[])],
            "abcde; stop",
        ),
        "deltas for only the first message": (
            [
                delta("output_text", "a"),
                *(item("done", at, message("a")) for at in (0, 1)),
                completed(output=[]),
            ],
            "aa; stop",
        ),
        "more items at the end than in the stream": (
            [
                *(item("done", 3, message("a")), item("done", 4, function_call(ONE))),
                completed(output=[message("a"), function_call('{"a":1}'), message("b"), function_call(TWO)]),
            ],
            "ab f(1) f(2); tool_calls",
        ),
        "a summary in two parts": (
            [
                *(summary_part(0), delta("reasoning_summary_text", "hm")),
                *(summary_part(1), delta("reasoning_summary_text", "s")),
                *(item("done", 0, summary("hm", "so")), completed(output=[summary("hm", "so")])),
            ],
            "hm\n\nso; stop",
        ),
        "a limit after a whole call": (
            [
                item("done", 0, function_call(ONE)),
                item("done", 1, function_call("{", "c2") | {"status": "incomplete"}),
                completed(output=[], status="incomplete"),
            ],
            "f(1); length",
        ),
        "items behind a call that is never done": (
            [
                *(item("added", 0, function_call()), item("done", 1, message("a"))),
                item("done", 2, function_call(TWO, "c2", "g")),
                completed(output=[message("a"), function_call(TWO, "c2", "g")], status="incomplete"),
            ],
            "a g(2); length",
        ),
        "text after the end": ([completed(output=[message("a")]), delta("output_text", "b")], "a; stop"),
    },
    "ollama": {
        "one id for three calls": (
            [ollamas_calls(1, 2), ollamas_calls(1), {"done": True}],
            "f(1) f(2) f(1); tool_calls",
        ),
        "everything on the last line": (
            [{"message": {"thinking": "hm", "content": "a"}, "done": True}],
            "hm a; stop",
        ),
        "a limit after a whole call": (
            [ollamas_calls(1), {"done": True, "done_reason": "length"}],
            "f(1); length",
        ),
        "text after the end": (
            [{"message": {"content": "a"}, "done": True}, {"message": {"content": "b"}}],
            "a; stop",
        ),
    },
}
"""Whole streams, each time with the answer, its ending and any token counts that the client gets."""


def told(outcome):
    counts = ["{}+{}".format(*outcome.usage)] if outcome.usage and any(outcome.usage) else []
    return "; ".join([gist(outcome), *outcome.finishes, *counts])


@clause("FIT-23")
@on(
    [
        *TRANSLATED,
        Route("responses", "chat"),
        Route("chat", "chat", recipe=True),
        Route("responses", "messages"),
    ]
)
def test_what_a_stream_says_twice_is_read_once(route):
    dialect, wrong = route.route.provider, {}

    for name, (events, expected) in STREAMS[dialect].items():
        if (got := told(route.play(written(dialect, events), PROMPT, stream=True).outcome)) != expected:
            wrong[name] = got

    assert wrong == {}, "each part arrives once, with the last ending and the last counts"


@clause("FIT-28")
@on([Route("chat", "ollama")])
def test_ollamas_turn_ends_at_its_first_call_if_the_client_wants_one(route):
    prompt = replace(PROMPT, settings=replace(PROMPT.settings, parallel_tool_calls=False))

    for lines in [ollamas_calls(1, 2)], [ollamas_calls(1), ollamas_calls(2)]:
        assert (
            gist(route.play(written("ollama", [*lines, {"done": True}]), prompt, stream=True).outcome)
            == "f(1)"
        )


def ways_back(route):
    """Chat has no standard for joining the fields that carry reasoning in a stream."""
    return [False] if route.route.client == "chat" else [False, True]


@clause("SIGNED-1")
@on([route for route in SIGNING if not route.may_relay])
def test_each_signed_thought_of_a_turn_goes_back(route, provider):
    thoughts = [("hm", "a"), ("hm", "b"), ("", "c"), ("so", "d")]
    first, second, third, fourth = (Thought(text, signature=label) for text, label in thoughts)
    turn = says(first, "Let me ", second, "see.", third, CALL, fourth, replace(CALL, id="c2"))

    for stream in ways_back(route):
        provider.script(turn, says("ok"))
        send_the_turn_back(route, stream, calls=2)

        assert reasoning_in(provider.prompts[-1]) == [Reasoning(*each) for each in thoughts]


@clause("SIGNED-1")
@on([route for route in DIRECT if route.provider == "chat" and not route.may_relay])
def test_each_call_keeps_its_own_signature_and_the_reasoning_goes_back_once(route, provider):
    signatures = [{"google": {"thought_signature": "YQ"}}, None, {"google": {"thought_signature": "Yg"}}]
    calls = [
        call("weather", {"city": "Oslo"}, id=f"c{at}", extra={"extra_content": each} if each else {})
        for at, each in enumerate(signatures)
    ]
    hm, so = (Thought(text, "reasoning_content") for text in ("hm", "so"))

    for stream in ways_back(route):
        provider.script(says(hm, "Let me see.", so, *calls), says("ok"))
        send_the_turn_back(route, stream, calls=3)

        turn = provider.requests[-1].json["messages"][-4]
        assert [made.get("extra_content") for made in turn["tool_calls"]] == signatures
        assert (turn.get("reasoning_content"), turn.get("reasoning")) == ("hmso", None)


@clause("SIGNED-1")
@on([Route("messages", "chat")])
def test_a_null_on_a_later_fragment_does_not_erase_a_signature(route, provider):
    signature = {"google": {"thought_signature": "c2ln"}}
    first = piece(ONE, "weather", index=0, id="c1", extra_content=signature)
    provider.script(written("chat", [first, piece(index=0, extra_content=None), *ENDS["chat"]]), says("ok"))

    send_the_turn_back(route, stream=True)

    assert provider.requests[-1].json["messages"][-2]["tool_calls"][0].get("extra_content") == signature


@clause("ERR-8")
@on([Route("chat", "chat")])
def test_a_stream_of_two_choices_is_whole_only_when_both_have_ended(route, provider):
    first, second = (
        event({"index": at, "delta": {"content": "a"}, "finish_reason": "stop"}) for at in (0, 1)
    )

    def fails(*events):
        provider.always(written("chat", events))
        return route.post(route.body() | {"stream": True, "n": 2}).result.failed

    assert not fails(first, second), "two endings make the stream whole"
    assert not fails(first, DONE), "a provider that closes the stream has only ignored `n`"
    assert fails(first), "one ending does not"


@clause("FIT-23")
@on([Route("responses", "responses")])
def test_a_relayed_response_lists_each_item_once_whether_or_not_its_end_repeats_them(route, provider):
    items = [function_call(ONE, id) | {"id": f"fc_{id}", "status": "completed"} for id in ("c1", "c2")]

    def with_its_end_listing(output):
        def answer(request):
            usual = provider.render(says(*(call("f", {"a": 1}, id=id) for id in ("c1", "c2"))), request)
            *events, last = b"".join(usual.body).strip().split(b"\n\n")
            end = json.loads(last.partition(b"data: ")[2])
            end["response"]["output"] = output
            return written("responses", [*(each + b"\n\n" for each in events), end])

        return answer

    for output in [], items:
        provider.script(with_its_end_listing(output))
        last = events_of(route.send(PROMPT, stream=True))[-1]

        assert [each["call_id"] for each in last["response"]["output"]] == ["c1", "c2"]
