"""Providers that speak Responses, but not quite as OpenAI does, behind a client of another dialect."""

import json
import re

from woollama_fixtures import Fault, Thought, call, says
from woollama_fixtures.dialects.responses.quirks import QUIRKS, REASONING_TEXT, SEVERAL_PARTS
from woollama_fixtures.http import SSE, Response, json_response

from .. import clause, each
from . import SCHEMA

EVERY_QUIRK = {
    "_".join(re.findall(r"\w+", name.lower())): name for name in (*QUIRKS, SEVERAL_PARTS, REASONING_TEXT)
}
TOOLS = [{"type": "function", "function": {"name": "count", "parameters": SCHEMA}}]
CALLS = [call("count", fragments=['{"n"', ":", " 1}"]), call("count", fragments=['{"n":', "2}"])]
MESSAGE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "a1"}]}
CUT_CALL = {
    "type": "function_call",
    "call_id": "c1",
    "name": "count",
    "arguments": '{"n',
    "status": "incomplete",
}


def ask(router, **fields):
    return router.chat(router.model("responses"), "u1", tools=TOOLS, **fields)


def as_asked(response):
    """Answer with this response, whole or as the only event of a stream."""
    kind = "response.incomplete" if response["status"] == "incomplete" else "response.completed"
    event = f"event: {kind}\ndata: {json.dumps({'type': kind, 'response': response})}\n\n".encode()
    return lambda request: (
        Response(event, headers=SSE) if request.json.get("stream") else json_response(response)
    )


@clause("RESP-34")
@each("quirk", **EVERY_QUIRK)
def test_each_part_of_a_quirky_stream_arrives_once(router, provider, quirk):
    turn = says(Thought("One. "), Thought("Two."), "Counting ", "twice.", *CALLS)
    provider.script(turn.styled(responses_quirk=quirk))

    reply = ask(router, stream=True)

    assert reply.text == "Counting twice."
    assert reply.reasoning.split() == ["One.", "Two."]
    assert [made.arguments for made in reply.calls] == [{"n": 1}, {"n": 2}]
    assert reply.finish == "tool_calls"


@clause("RESP-34")
def test_an_error_event_is_a_failure_with_its_message(router, provider):
    provider.always(says("Half", Fault("E1")).styled(responses_quirk="failure as an error event"))

    reply = ask(router, stream=True)

    assert reply.ending == "failure"
    assert "E1" in reply.result.error


@clause("RESP-34")
@each(
    "fields, finish",
    usage_without_details=({"usage": {"input_tokens": 7, "output_tokens": 3}}, "stop"),
    incomplete_without_a_reason=({"status": "incomplete"}, "length"),
    a_call_cut_short=({"status": "incomplete", "output": [MESSAGE, CUT_CALL]}, "length"),
    a_hosted_call=({"output": [{"type": "web_search_call", "id": "ws_1"}, MESSAGE]}, "stop"),
)
def test_a_sparse_response_gives_its_text_and_no_call(router, provider, fields, finish):
    provider.always(as_asked({"id": "resp_1", "status": "completed", "output": [MESSAGE]} | fields))

    reply = ask(router)

    assert reply.text == "a1"
    assert reply.calls == []
    assert reply.finish == finish


@clause("RESP-34")
@each("status", failed="failed", still_running="in_progress", cancelled="cancelled")
def test_a_response_that_has_not_ended_well_is_a_failure(router, provider, status):
    provider.script(says("a1"))
    assert ask(router).text == "a1", "the route works"
    provider.always(as_asked({"id": "resp_1", "status": status, "output": [MESSAGE]}))

    assert ask(router).ending == "failure"
