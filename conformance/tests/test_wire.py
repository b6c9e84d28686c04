import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_conformance.target.violations import violations_in
from woollama_conformance.wire import Exchange, check, params, sse
from woollama_fixtures.http import Request, Response
from woollama_fixtures.prompts import Prompt

quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)
lines = st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=12)
DONE = b"data: [DONE]\n\n"
ERROR = b'data: {"error": {"message": "no"}}\n\n'


def chunk(content=None, finish=None, index=0, **fields):
    choice = {"index": index, "delta": {"content": content}, "finish_reason": finish}
    body = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}
    return f"data: {json.dumps(body | fields, ensure_ascii=False)}\n\n".encode()


def broken(body, streamed=True, status=200, content_type=None, aborted=False):
    content_type = content_type or ("text/event-stream; charset=utf-8" if streamed else "application/json")
    exchange = Exchange("POST", "/v1/chat/completions", streamed, status, content_type, body, aborted)
    return {violation.clause for violation in check(exchange)}


@quick
@given(
    st.lists(st.lists(lines, min_size=1, max_size=3), max_size=4),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.data(),
)
def test_events_read_back_and_a_prefix_gives_a_prefix(events, newline, data):
    comment = data.draw(st.sampled_from(["", f": hi{newline}", f":{newline}{newline}"]))
    body = "".join(
        comment + "".join(f"data: {line}{newline}" for line in event) + newline for event in events
    ).encode()
    early = sse.parse(body[: data.draw(st.integers(0, len(body)))])

    assert [event.data for event in sse.parse(body)] == ["\n".join(event) for event in events]
    assert early == sse.parse(body)[: len(early)]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | lines,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["id", "choices", "delta", "index", "error", "object"]), inner, max_size=4
        )
    ),
    max_leaves=8,
)


@quick
@given(
    st.lists(st.binary(max_size=20) | json_values.map(lambda v: f"data: {json.dumps(v)}\n\n".encode())),
    st.booleans(),
)
def test_junk_is_a_violation_and_never_a_crash(pieces, streamed):
    body = b"".join(pieces)

    assert broken(body, streamed) or b'"error"' in body


@quick
@given(st.lists(lines, max_size=5), st.sampled_from(["stop", "length", "tool_calls"]), st.booleans())
def test_a_sound_stream_passes_and_fails_without_any_required_part(texts, finish, usage):
    deltas = b"".join(map(chunk, texts))
    tail = chunk(choices=[], usage={"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}) * usage

    assert broken(deltas + chunk(finish=finish) + tail + DONE) == set()
    assert broken(deltas + tail + DONE) == {"CHAT-3"}
    assert broken(deltas + chunk(finish=finish) + tail) == {"CHAT-4"}


@pytest.mark.parametrize(
    ("body", "clauses"),
    [
        (chunk("a") + ERROR, set()),
        (chunk("a") + ERROR + DONE, set()),
        (chunk("a", "stop") + chunk("b", "stop", index=1) + DONE, set()),
        (chunk("a", "stop") + chunk("b", index=1) + DONE, {"CHAT-3"}),
        (chunk("a", "stop") + chunk(finish="stop") + DONE, set()),
        (chunk("a", "length") + chunk(finish="stop") + DONE, {"CHAT-3"}),
        (chunk("a", "stop") + chunk("b") + DONE, {"CHAT-3"}),
        (chunk("a", "stop") + DONE + DONE, {"CHAT-4"}),
        (chunk("a") + chunk(finish="stop", id="other") + DONE, {"CHAT-5"}),
        (chunk("a") + ERROR + chunk(finish="stop") + DONE, {"ERR-17"}),
        (chunk("a", "finished") + DONE, {"CHAT-2"}),
        (chunk("a", "stop", created="now") + DONE, {"CHAT-2"}),
        (chunk("a", "stop") + DONE[:-1], {"WIRE-2", "CHAT-4"}),
        (b"data: : wait\n\n" + chunk("a", "stop") + DONE, {"WIRE-2"}),
        (b'{"a": 1}\n\n' + chunk("a", "stop") + DONE, {"WIRE-2"}),
        (chunk("é", "stop").replace(b"\xa9", b"") + DONE, {"WIRE-2"}),
    ],
)
def test_each_flaw_of_a_stream_breaks_its_own_clause(body, clauses):
    assert broken(body) == clauses


def test_an_aborted_stream_owes_no_ending():
    assert broken(chunk("a") + b"data: {", aborted=True) == set()


def test_labels_and_error_bodies_are_checked():
    error = b'{"error": {"message": "no", "type": "x"}}'

    assert broken(chunk("a", "stop") + DONE, content_type="text/plain") == {"WIRE-2"}
    assert broken(b'{"id": NaN}', streamed=False) == {"WIRE-1"}
    assert broken(b"{}", streamed=False) == {"CHAT-1"}
    assert broken(error, status=500, content_type="application/json") == set()
    assert broken(error, status=500, content_type="text/plain") == {"ERR-1"}
    assert broken(b'{"error": "no"}', streamed=False, status=400) == {"ERR-1"}


@pytest.mark.parametrize(
    ("param", "is_right"),
    [
        *((each, True) for each in ("top_p", "tools[0].name", "model", None, "")),
        *((each, False) for each in ("top", "tools_0", "None")),
    ],
)
def test_a_param_is_in_the_request_or_is_documented(param, is_right):
    body = json.dumps({"error": {"message": "no", "param": param}}).encode()
    exchange = Exchange("POST", "/v1/chat/completions", False, 400, "application/json", body)

    assert (list(params.check(exchange, [b'{"top_p": 7, "tools": [{}]}'])) == []) == is_right


@pytest.mark.parametrize(("function", "is_blamed"), [({"name": "f"}, True), ({}, False)])
def test_a_reply_built_from_a_stream_is_blamed_only_for_a_name_that_it_lost(function, is_blamed):
    call = {"index": 0, "id": "c", "type": "function", "function": {"arguments": "{}"}}
    sent = chunk(choices=[{"index": 0, "delta": {"tool_calls": [call | {"function": function}]}}])
    path = "/v1/chat/completions"
    upstream = Request("POST", path, {}, b"", Response(), [sent, DONE], prompt=Prompt([], stream=True))
    choice = {
        "index": 0,
        "finish_reason": "tool_calls",
        "message": {"role": "assistant", "tool_calls": [call]},
    }
    whole = {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
    exchange = Exchange("POST", path, False, 200, "application/json", json.dumps(whole).encode())

    found = violations_in([SimpleNamespace(exchange=exchange, asked={})], [upstream])

    assert any(each.detail.endswith("lacks name") for each in found) == is_blamed
