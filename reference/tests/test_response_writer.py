import asyncio
import json

from hypothesis import given, settings
from hypothesis import strategies as st
from openai import omit
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from woollama_reference.conversations.backend import Item
from woollama_reference.engine.events import Done
from woollama_reference.errors import InferenceError
from woollama_reference.lm import Assistant, Image, System, Text, ToolCall, ToolResult, Usage, User, joined
from woollama_reference.surfaces.openai.items import decode_items, encode_item
from woollama_reference.surfaces.openai.writer import ResponseWriter

quick = settings(derandomize=True, deadline=None, database=None, max_examples=60)
words = st.text('a%é"\n', min_size=1, max_size=4)
calls = st.builds(ToolCall, st.uuids().map(str), words, words)
deltas = st.lists(
    st.builds(Text, words, st.sampled_from(["answer", "reasoning", "refusal"])) | calls, max_size=6
)
HEAD = {"id": "r", "object": "response", "created_at": 1, "model": "m", "tools": []}
HEAD |= {"tool_choice": "auto", "parallel_tool_calls": True}
EVENT = TypeAdapter(ResponseStreamEvent)


async def run(events):
    for event in events:
        if isinstance(event, Exception):
            raise event
        yield event


def streamed(events):
    async def read():
        return b"".join([chunk async for chunk in ResponseWriter(HEAD).stream(run(events))])

    return [json.loads(line[6:]) for line in asyncio.run(read()).split(b"\n") if line.startswith(b"data: ")]


def without_ids(response):
    return response | {"output": [item | {"id": ""} for item in response["output"]]}


@quick
@given(deltas, st.sampled_from(["stop", "length"]))
def test_any_run_is_a_stream_that_the_sdk_follows_to_the_whole_response(made, finish):
    events = streamed(whole := [*made, Done(finish, Usage(1, 2))])

    state = ResponseStreamState(input_tools=omit, text_format=omit)
    for event in events:
        state.handle_event(EVENT.validate_python(event))

    last = events[-1]["response"]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert EVENT.validate_python(events[-1]).response.output_text == joined(
        d for d in made if isinstance(d, Text)
    )
    assert without_ids(last) == without_ids(asyncio.run(ResponseWriter(HEAD).whole(run(whole))))


@quick
@given(deltas.filter(bool))
def test_a_failure_at_any_point_is_the_one_ending(made):
    events = streamed([*made, InferenceError("upstream_error", "E1")])

    ends = [event["type"] for event in events if "response" in event][2:]
    assert (ends, EVENT.validate_python(events[-1]).response.error.message) == (["response.failed"], "E1")


contents = words | st.tuples(words, st.builds(Image, words, st.just("low")))
exchanges = st.tuples(
    st.builds(User, contents) | st.builds(System, words), words | st.just(""), st.none() | calls
)


@quick
@given(st.lists(exchanges, max_size=4))
def test_listed_items_can_be_sent_back_as_input(turns):
    messages = []
    for asked, text, call in turns:
        messages += (
            [asked, Assistant(text, (call,)), ToolResult(call.id, "", text)]
            if call
            else [asked, Assistant(text)]
        )

    items = [item for at, message in enumerate(messages) for item in encode_item(Item(f"msg_{at}", message))]

    assert decode_items(items, "input") == messages
    assert len({item["id"] for item in items}) == len(items)
