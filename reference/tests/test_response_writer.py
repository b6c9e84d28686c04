"""The Responses dialect, on runs and histories that nobody chose."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from openai import omit
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from woollama_reference.dialects.framing import events as frames
from woollama_reference.dialects.framing import sse
from woollama_reference.dialects.responses.items import decode_items, encode_message
from woollama_reference.dialects.responses.provider import ResponsesReader
from woollama_reference.dialects.responses.relay import RelayedResponse
from woollama_reference.dialects.responses.tools import ClientTools
from woollama_reference.dialects.responses.writer import ResponseWriter
from woollama_reference.errors import InferenceError
from woollama_reference.lm import (
    Assistant,
    CallDelta,
    Done,
    File,
    GenParams,
    Image,
    Native,
    Reasoning,
    System,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    User,
    answer_of,
)

quick = settings(derandomize=True, deadline=None, database=None, max_examples=60)
words = st.text('a%é"\n', min_size=1, max_size=4)
arguments = words.map(lambda text: json.dumps({"input": text}, separators=(",", ":"), ensure_ascii=False))
calls = st.builds(ToolCall, st.uuids().map(str), st.sampled_from(["plain", "box__inner", "free"]), arguments)
steps = st.one_of(
    st.tuples(st.builds(Text, words, st.sampled_from(["answer", "reasoning", "refusal"]))),
    st.tuples(calls),
    calls.map(lambda call: (CallDelta(call.id, call.name, call.arguments[:3]), call)),
)
deltas = st.lists(steps, max_size=6).map(lambda made: [delta for step in made for delta in step])
HEAD = {"id": "resp_" + "0" * 32, "object": "response", "created_at": 1, "model": "m", "tools": []}
HEAD |= {"tool_choice": "auto", "parallel_tool_calls": True}
TOOLS = [
    {"type": "custom", "name": "free"},
    {"type": "namespace", "name": "box", "tools": [{"type": "function", "name": "inner"}]},
]
EVENT = TypeAdapter(ResponseStreamEvent)


def written(events, streamed, offered=TOOLS):
    (tools := ClientTools()).add(offered, "tools")
    writer = ResponseWriter(HEAD, tools, streamed)
    for event in events:
        writer.take(event)
    return writer


def parsed(stream):
    return [json.loads(data) for _, data in frames(stream)]


@quick
@given(deltas, st.sampled_from(["stop", "length"]))
def test_any_run_is_a_stream_that_the_sdk_follows_to_the_whole_response(made, finish):
    events = parsed(written(run := [*made, Done(finish, Usage(1, 2))], streamed=True).end())

    state = ResponseStreamState(input_tools=omit, text_format=omit)
    for event in events:
        state.handle_event(EVENT.validate_python(event))

    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert EVENT.validate_python(events[-1]).response.output_text == answer_of(run).text
    assert events[-1]["response"] == json.loads(written(run, streamed=False).end())


@quick
@given(deltas, st.booleans())
def test_a_failure_at_any_point_is_the_one_ending_and_finishes_no_partial_call(made, in_a_call):
    writer = written([*made, *[CallDelta("partial", "plain", "{")] * in_a_call], streamed=True)

    events = parsed(writer.fail(InferenceError("upstream_error", "E1")))

    assert [event["type"] for event in events if "response" in event][2:] == ["response.failed"]
    assert EVENT.validate_python(events[-1]).response.error.message == "E1"
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert "partial" not in [item.get("call_id") for item in done]


@quick
@given(words, words, st.lists(calls, min_size=1, max_size=3))
def test_the_output_sent_back_is_the_turn_that_the_model_took(thought, text, made):
    signed = Reasoning(thought, Native("messages", {"signature": "c2ln"}))
    run = [Text(thought, "reasoning"), signed, Text(text), *made, Done("tool_calls", None)]

    assert decode_items(written(run, streamed=False).response["output"], "input") == [answer_of(run).message]


@quick
@given(deltas, st.booleans(), st.sampled_from(["length", "content_filter"]))
def test_the_reader_recovers_what_the_writer_was_given(made, streamed, finish):
    run = [*made, Done(finish, Usage(5, 4, 3, 2, 1))]
    data = written(run, streamed, offered=[]).end()
    reader = ResponsesReader(GenParams(detailed=True), streamed)

    for frame in frames(data) if streamed else [(b"", data)]:
        reader.read(*frame)
    reader.finish()
    read = reader.deltas.take()

    assert answer_of([*read, Done(reader.outcome.finish, reader.outcome.usage)]) == answer_of(run)


media = st.builds(Image, words, st.just("low")) | st.builds(
    File, st.just("data:application/pdf;base64,QQ"), words
)
exchanges = st.tuples(
    st.builds(User, words | st.tuples(words, media)) | st.builds(System, words), words, st.none() | calls
)


@quick
@given(st.lists(exchanges, max_size=4))
def test_listed_items_can_be_sent_back_as_input(turns):
    messages = []
    for asked, text, call in turns:
        answer = [Assistant(text, [call]), ToolResult(call.id, "", text)] if call else [Assistant(text)]
        messages += [asked, *answer]

    assert (
        decode_items([item for message in messages for item in encode_message(message)], "input") == messages
    )


def test_a_relayed_stream_keeps_its_items_when_its_last_event_lists_none():
    item = {"type": "message", "id": "msg_1", "role": "assistant", "content": "hello"}
    reply = RelayedResponse({}, {"id": "resp_1"})
    reply.take_block(sse({"type": "response.output_item.done", "output_index": 0, "item": item}))
    reply.take_block(sse({"type": "response.completed", "response": {"status": "completed", "output": []}}))
    assert reply.response["output"] == [item]


def test_a_relayed_failure_is_numbered_after_the_last_event_that_held_data():
    reply = RelayedResponse({}, {"id": "resp_1"})
    reply.take_block(sse({"type": "response.created", "sequence_number": 4, "response": {}}))
    reply.take_block(b"data: \n\n")
    [(name, data)] = frames(reply.fail(InferenceError("upstream_error", "it broke off")))
    assert (name, json.loads(data)["sequence_number"]) == (b"response.failed", 5)
