"""Anthropic's Messages, on both sides. The anthropic SDK reads what the router writes."""

import asyncio
import json
import re

import anthropic
import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_reference.config import Inferencer
from woollama_reference.dialects import chat, messages
from woollama_reference.dialects.base import BadReplyError, Prompt, ReportedError
from woollama_reference.dialects.framing import events, sse
from woollama_reference.dialects.messages import reply
from woollama_reference.dialects.messages.history import acceptable
from woollama_reference.dialects.messages.request import decode_request
from woollama_reference.errors import InferenceError
from woollama_reference.lm import (
    CallDelta,
    Done,
    GenParams,
    Native,
    Reasoning,
    Text,
    ToolCall,
    Usage,
    answer_of,
    turn_parts,
)

quick = settings(derandomize=True, deadline=None, max_examples=40)
PROVIDER = Inferencer("http://provider.invalid")
HI = {"role": "user", "content": "hi"}
USAGE = Usage(100, 20, cached_tokens=60, reasoning_tokens=5, cache_write_tokens=10)


def streamed(run):
    async def source():
        for event in run:
            yield event

    async def main():
        return b"".join([chunk async for chunk in reply.events(source(), "m")])

    return asyncio.run(main())


def read_by_the_sdk(stream):
    response = httpx2.Response(200, content=stream, headers={"content-type": "text/event-stream"})
    http = httpx2.Client(transport=httpx2.MockTransport(lambda request: response))
    client = anthropic.Anthropic(api_key="k", base_url="http://router.invalid", http_client=http)
    with client.messages.stream(model="m", max_tokens=1, messages=[HI]) as reading:
        return reading.get_final_message().model_dump(exclude_none=True)


def read_by_the_router(stream):
    reader = messages.DIALECT.reader(GenParams(), True)
    for name, data in events(stream):
        reader.read(name, data)
    reader.finish()
    return reader.deltas.take(), reader.outcome


def from_messages(dialect, **fields):
    asked = decode_request({"model": "m", "max_tokens": 9, "messages": [HI], **fields})
    return dialect.request(Prompt("m", *asked, PROVIDER))


def from_chat(model="m", **fields):
    conversation, tools = (
        chat.decode_messages(fields.pop("messages", [HI])),
        chat.decode_tools(fields.get("tools")),
    )
    return messages.DIALECT.request(Prompt(model, conversation, chat.decode_params(fields), tools, PROVIDER))


words = st.text('aé\n"', min_size=1, max_size=3)
signatures = st.sampled_from(
    [
        Native("messages", {"type": "thinking", "signature": "c2ln"}),
        Native("chat", {"field": "reasoning_content"}),
    ]
)


@st.composite
def turns(draw):
    """Draw the deltas of one turn, with its kinds of part in any order."""
    deltas = []
    for at, kind in enumerate(
        draw(st.lists(st.sampled_from(["text", "signed", "bare", "redacted", "call"])))
    ):
        text = draw(words)
        if kind == "text":
            deltas.append(Text(text))
        elif kind == "signed":
            deltas += [Text(text, "reasoning"), Reasoning(text, draw(signatures))]
        elif kind == "bare":
            deltas.append(Reasoning("", draw(signatures)))
        elif kind == "redacted":
            deltas.append(Reasoning("", Native("messages", {"type": "redacted_thinking", "data": text})))
        else:
            arguments = json.dumps({"x": text}, ensure_ascii=False, separators=(",", ":"))
            live = arguments[: draw(st.integers(0, len(arguments)))]
            deltas += [CallDelta(f"c{at}", "f", live)] * bool(live) + [ToolCall(f"c{at}", "f", arguments)]
    return deltas


@quick
@given(turns())
def test_a_turn_survives_the_trip_through_a_client(deltas):
    run = [*deltas, Done("stop", USAGE)]
    whole, received = reply.message(answer_of(run), "m"), read_by_the_sdk(streamed(run))

    assert {name: received[name] for name in ("content", "stop_reason", "usage")} == {
        name: whole[name] for name in ("content", "stop_reason", "usage")
    }
    returned = decode_request(
        {"model": "m", "messages": [{"role": "assistant", "content": whole["content"]}]}
    )
    assert list(returned.conversation[0].parts) == turn_parts(deltas)


@quick
@given(turns())
def test_a_providers_stream_is_read_back_as_it_was_written(deltas):
    deltas = [d for d in deltas if getattr(getattr(d, "signature", None), "dialect", "") != "chat"]
    deltas = [d for d in deltas if getattr(d, "kind", "") != "reasoning"]
    deltas = [Reasoning("", d.signature) if isinstance(d, Reasoning) else d for d in deltas]

    read, outcome = read_by_the_router(streamed([*deltas, Done("stop", USAGE)]))

    assert turn_parts(read) == turn_parts(deltas)
    assert outcome.usage == USAGE


def test_cached_tokens_are_counted_once():
    usage = read_by_the_sdk(streamed([Done("stop", USAGE)]))["usage"]
    names = "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
    assert [usage[name] for name in names] == [30, 60, 10]


def test_broken_arguments_fail_rather_than_reach_the_client_mended():
    run = [ToolCall("c", "f", '{"x": 1'), Done("tool_calls", None)]
    for write in lambda: streamed(run), lambda: reply.message(answer_of(run), "m"):
        with pytest.raises(InferenceError, match="not JSON"):
            write()


def provider_stream(reason, arguments="", stop=True):
    sent = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 3, "output_tokens": 1}}},
        {"type": "future_event"},
        {
            "type": "content_block_start",
            "content_block": {"type": "tool_use", "id": "c", "name": "f", "input": {}},
        },
        {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": arguments}},
        {"type": "content_block_stop"},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 7}},
        *[{"type": "message_stop"}] * stop,
    ]
    return b"".join(sse(event, event["type"]) for event in sent)


@pytest.mark.parametrize(
    ("reason", "arguments", "finish", "calls"),
    [
        ("tool_use", "", "tool_calls", ["{}"]),
        ("end_turn", '{"x":1}', "tool_calls", ['{"x":1}']),
        ("max_tokens", "", "length", []),
        ("model_context_window_exceeded", '{"x', "length", []),
        ("refusal", "", "content_filter", []),
    ],
)
def test_a_call_counts_only_if_it_is_whole(reason, arguments, finish, calls):
    deltas, outcome = read_by_the_router(provider_stream(reason, arguments))
    assert [delta.arguments for delta in deltas if isinstance(delta, ToolCall)] == calls
    assert (outcome.finish, outcome.usage) == (finish, Usage(3, 7))


@pytest.mark.parametrize(
    "stream",
    [
        provider_stream("pause_turn"),
        provider_stream("schema_enforcement_failed"),
        provider_stream("end_turn", stop=False),
        sse({"type": "error", "error": {"type": "overloaded_error"}}, "error"),
    ],
    ids=["paused", "schema", "cut", "error"],
)
def test_a_stream_that_is_not_whole_fails(stream):
    with pytest.raises((BadReplyError, ReportedError)):
        read_by_the_router(stream)


def test_a_relayed_stream_is_whole_only_with_its_last_event():
    whole, cut = messages.DIALECT.watcher({}), messages.DIALECT.watcher({})
    stream = provider_stream("end_turn", '"message_stop" and "error"', stop=False)
    assert b"".join(cut.relay(stream)) == stream
    list(whole.relay(provider_stream("end_turn")))

    assert whole.finish() == b""
    with pytest.raises(BadReplyError):
        cut.finish()


def test_claude_codes_request_becomes_one_that_a_chat_template_takes():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}
    removal = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "old"}}
    body = from_messages(
        chat.DIALECT,
        system=[{"type": "text", "text": text} for text in ("x-anthropic-billing-header: v=1", "A", "B")],
        messages=[
            HI,
            {"role": "system", "content": [{"type": "text", "text": "C"}, removal]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
            {
                "role": "user",
                "content": [
                    {"type": "block_of_the_future", "n": 4711},
                    {"type": "tool_result", "tool_use_id": "c", "content": [image], "is_error": True},
                ],
            },
        ],
        tools=[
            {"name": name, "input_schema": {"type": "object"}, "defer_loading": True} for name in ("f", "old")
        ],
        thinking={"type": "adaptive"},
        output_config={"effort": "high"},
        context_management={"edits": []},
        metadata={"user_id": "u"},
    )

    system, user, _, result, shown, future = body["messages"]
    assert system == {"role": "system", "content": "A\n\nB"}
    assert user["content"][1]["text"] == "<system>\nC\n</system>"
    assert result["content"].startswith("[tool error]")
    assert shown["content"][1]["image_url"] == {"url": "data:image/png;base64,QUJD"}
    assert "4711" in str(future["content"])
    assert [tool["function"]["name"] for tool in body["tools"]] == ["f"]
    assert sorted(body) == ["max_tokens", "messages", "model", "reasoning_effort", "stream", "tools"]


def test_a_chat_history_becomes_one_that_anthropic_takes():
    calls = [{"id": id, "function": {"name": "f", "arguments": "{}"}} for id in ("f:0", "f.0")]
    body = from_chat(
        messages=[
            HI,
            {"role": "assistant", "content": "", "reasoning": "unsigned", "tool_calls": calls},
            {"role": "tool", "tool_call_id": "f:0", "content": ""},
            {"role": "user", "content": "and?"},
            {"role": "tool", "tool_call_id": "f.0", "content": "b"},
            {"role": "developer", "content": "Rhyme."},
        ]
    )

    _, turn, results = body["messages"]
    assert [(block["type"], block["id"]) for block in turn["content"]] == [
        ("tool_use", "f_0"),
        ("tool_use", "f_0_2"),
    ]
    assert results["content"] == [
        {"type": "tool_result", "tool_use_id": "f_0"},
        {"type": "tool_result", "tool_use_id": "f_0_2", "content": [{"type": "text", "text": "b"}]},
        {"type": "text", "text": "and?"},
    ]
    assert body["system"] == [{"type": "text", "text": "Rhyme."}]
    assert body["cache_control"] == {"type": "ephemeral"}


@quick
@given(st.lists(st.text("a_2.:", min_size=1, max_size=3), max_size=8))
def test_ids_become_valid_and_distinct_and_still_match_their_results(ids):
    history = []
    for id in ids:
        history += [
            {"content": [{"type": "tool_use", "id": id}]},
            {"content": [{"type": "tool_result", "tool_use_id": id}]},
        ]

    blocks = [message["content"][0] for message in acceptable(history)]

    cleaned = [block["id"] for block in blocks[::2]]
    assert [block["tool_use_id"] for block in blocks[1::2]] == cleaned
    assert len({id for id in cleaned if re.fullmatch(r"[\w-]+", id)}) == len(ids)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, {"max_tokens": 32000, "temperature": None, "thinking": None, "cache_control": None}),
        ({"stop": "END", "user": "u", "presence_penalty": 0}, {"stop_sequences": ("END",), "user": None}),
        ({"reasoning_effort": "none"}, {"thinking": {"type": "disabled"}}),
        ({"reasoning_effort": "max"}, {"output_config": {"effort": "max"}}),
        (
            {"model": "claude-haiku-4-5-20251001", "reasoning_effort": "low"},
            {"thinking": {"type": "enabled", "budget_tokens": 2048}, "output_config": None},
        ),
        (
            {"tools": [{"type": "function", "function": {"name": "f"}}], "parallel_tool_calls": False},
            {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
        ),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "string"}}}},
            {"output_config": {"format": {"type": "json_schema", "schema": {"type": "string"}}}},
        ),
    ],
)
def test_chat_settings_are_translated(fields, expected):
    body = from_chat(**fields)
    assert {name: body.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("translate", "name"),
    [
        (lambda: from_chat(seed=1), "seed"),
        (lambda: from_chat(response_format={"type": "json_object"}), "response_format"),
        (lambda: from_messages(chat.DIALECT, container="c"), "container"),
        (lambda: from_messages(chat.DIALECT, tools=[{"type": "web_search_20250305"}]), "tools[0]"),
    ],
)
def test_what_the_other_dialect_lacks_is_refused_by_name(translate, name):
    with pytest.raises(InferenceError) as caught:
        translate()
    assert (caught.value.status, caught.value.details["param"]) == (400, name)


VOCABULARY = "type text image document source url content tool_use tool_result id name input"
WORDS = st.sampled_from(VOCABULARY.split())
junk = st.recursive(
    st.none() | WORDS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner)
)


@quick
@given(st.dictionaries(WORDS, junk), WORDS, st.sampled_from(["user", "assistant", "system"]))
def test_a_junk_block_is_taken_or_refused_with_a_400(block, kind, role):
    statuses = set()
    for dialect in chat.DIALECT, messages.DIALECT:
        try:
            from_messages(dialect, messages=[{"role": role, "content": [block | {"type": kind}]}])
        except InferenceError as error:
            statuses.add(error.status)
    assert statuses <= {400}
