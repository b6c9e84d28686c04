"""Each word with which a provider ends a reply or names an error, and what each client is then told."""

import json

from woollama_fixtures import Fault, Response, says
from woollama_fixtures.http import SSE, json_response
from woollama_fixtures.quirks import QUIRKS, Quirk

from ...routes import Route
from .. import clause, needs, whole_and_streamed
from ..messages import CHAT, HI
from ..streams import completion, event
from . import DIRECT, RELAYS, on
from .prompts import WEATHER, asking

pytestmark = needs("woollama.config")

FAILURE = "a failure"
FINISHES = {
    "chat": {
        **dict.fromkeys(["eos", "STOP", "end_turn", "tool_calls"], "stop"),
        **dict.fromkeys(["MAX_TOKENS", "model_length", "model_context_window_exceeded"], "length"),
        **dict.fromkeys(["refusal", "SAFETY", "recitation", "sensitive"], "content_filter"),
        "content_filter: RECITATION": "content_filter",
        **dict.fromkeys(["error", "abort", "pause_turn", "insufficient_system_resource"], FAILURE),
        **dict.fromkeys(["MALFORMED_FUNCTION_CALL", "function_call_filter: OTHER"], FAILURE),
    },
    "messages": {
        "tool_use": "stop",
        "model_context_window_exceeded": "length",
        **dict.fromkeys(["pause_turn", "schema_enforcement_failed"], FAILURE),
    },
}


@clause("FIT-29")
@on([Route("messages", "chat"), Route("chat", "messages")])
def test_each_word_for_an_ending_keeps_its_meaning(route):
    meanings = FINISHES[route.route.provider]

    outcomes = {word: route.play(says("par", finish=word)).outcome for word in meanings}

    told = {word: FAILURE if each.failed else ", ".join(each.finishes) for word, each in outcomes.items()}
    assert told == meanings, "the client is told what the word means"


@clause("FIT-29")
@on([Route("messages", "messages", recipe=True)])
@whole_and_streamed
def test_a_stop_sequence_is_reported_through_a_recipe(route, provider, stream):
    def count_again(events):
        events.insert(-1, events[-2] | {"delta": {"stop_reason": None, "stop_sequence": None}})

    plain = says("ok").with_quirks(QUIRKS["messages: a stop sequence"])

    for turn in plain, plain.with_quirks(Quirk("messages", count_again)):
        provider.script(turn)
        message = route.send(stream=stream).message
        assert message["stop_reason"] == "stop_sequence", "the reason is the stop sequence"
        assert message["stop_sequence"] == "\n\nEND", "the client learns which one it was"


OPENAI_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "request_too_large",
    **dict.fromkeys([424, 500, 502], "upstream_error"),
}
ANTHROPIC_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}
TYPES = {
    "chat": OPENAI_TYPES,
    "messages": ANTHROPIC_TYPES | {422: "invalid_request_error", 502: "api_error", 503: "overloaded_error"},
}


def type_of(reply):
    return str(reply.error.get("type")).lower()


@clause("FIT-30")
@on([Route(client, "chat") for client in TYPES])
def test_an_error_without_a_type_gets_that_of_its_status(route, provider):
    route.prove()
    told = {}

    for status in (expected := TYPES[route.route.client]):
        provider.always(Response(b"E1", status, {"content-type": "text/plain"}))
        reply = route.send()
        told[reply.status] = type_of(reply)

    assert told == expected, "each status is kept, and has its type"


@clause("FIT-30")
@needs("client.responses")
def test_the_routers_own_errors_have_their_types(router):
    said = {"model": "fake/m", "input": "hi"}
    replies = [
        router.post(CHAT, {"messages": HI}),
        router.get("/health", headers={"origin": "https://foreign.invalid"}),
        router.chat("woollama/nothing"),
        router.delete(CHAT),
        router.post("/v1/responses/compact", said),
        router.post("/v1/responses/input_tokens", said | {"model": "nobody/m"}),
        router.post("/w1/patterns/plain/run", {"input": "hi", "model": "nobody/m"}),
    ]

    assert [(reply.status, type_of(reply)) for reply in replies] == [
        (400, "invalid_request_error"),
        (403, "permission_error"),
        (404, "not_found"),
        (405, "method_not_allowed"),
        (501, "not_implemented"),
        (400, "invalid_request_error"),
        (501, "not_implemented"),
    ]
    assert {reply.error.get("param") for reply in replies} <= {None, "model"}, "no other field is blamed"


def inside_a_200(body):
    """Answer with this body, as the one event of a stream if the router asks for a stream."""
    stream = Response([f"data: {json.dumps(body)}\n\n".encode()], headers=SSE)
    return lambda request: stream if request.json.get("stream") else json_response(body)


@clause("FIT-31")
@on([Route("chat", "chat")])
def test_an_error_inside_a_200_gets_the_status_that_it_stands_for(route, provider):
    route.prove()
    codes = {
        399: 502,
        400: 400,
        599: 599,
        600: 502,
        "context_length_exceeded": 400,
        "rate_limit_exceeded": 429,
    }
    expected = {
        **{("code", code): status for code, status in codes.items()},
        **{("type", kind): status for status, kind in ANTHROPIC_TYPES.items()},
    }
    told = {}

    for field, value in expected:
        provider.always(inside_a_200({"error": {"message": "E1", field: value}}))
        told[field, value] = route.send().status

    assert told == expected, "each error has the status of its code or its type"


def events_of(reply):
    return [each.json for each in reply.events if isinstance(each.json, dict)]


def failed_response(reply):
    failed = [each["response"] for each in events_of(reply) if each["type"] == "response.failed"]
    assert len(failed) == 1, "the stream has one `response.failed`"
    return failed[0]


@clause("FIT-31")
@on([Route("responses", "chat"), Route("responses", "responses")])
def test_a_failed_response_has_a_code_that_tells_whether_to_ask_again(route, provider):
    route.prove()
    expected = {
        **{code: code for code in ("context_length_exceeded", "insufficient_quota", "rate_limit_exceeded")},
        **dict.fromkeys([400, 499], "invalid_prompt"),
        **dict.fromkeys([408, 409, 500], "server_error"),
    }
    told = {}

    for code in expected:
        provider.always(says("par", event({"delta": {}}, error={"message": "E1", "code": code})))
        told[code] = failed_response(route.send(stream=True))["error"]["code"]

    assert told == expected, "`response.failed` has the code on which clients act in the same way"


ERROR = {"message": "Provider returned error", "metadata": {"raw": "E1"}}
"""OpenRouter's own message says nothing of the cause."""
HIDDEN_ERRORS = {
    "chat": [
        {"choices": [{"index": 0, "error": ERROR}]},
        {"choices": [{"index": 0}], "x_groq": {"error": ERROR}},
    ],
    "messages": [{"type": "error", "error": ERROR}],
    "responses": [{"type": "error", **ERROR}, {"type": "response.created", "error": ERROR}],
}


@clause("FIT-31")
@on([route for route in RELAYS if route.client in HIDDEN_ERRORS])
def test_a_relayed_stream_that_begins_with_an_error_gets_a_status(route, provider):
    route.prove()

    for body in HIDDEN_ERRORS[route.route.provider]:
        provider.always(inside_a_200(body))
        reply = route.send(stream=True)

        assert reply.status == 502, "the failure has a status"
        assert "E1" in reply.error["message"], "its message holds the cause"


@clause("CUT-6")
@on([Route("chat", "chat")])
def test_a_relayed_whole_reply_that_holds_an_error_is_a_failure(route, provider):
    fine = {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
    provider.always(completion(fine | {"error": None}, error=None))
    assert route.send().result.text == "ok", "a null is no error"

    for body in [*HIDDEN_ERRORS["chat"], {"choices": [fine, {"index": 1, "error": ERROR}]}]:
        provider.always(inside_a_200(body))
        assert "E1" in (route.post(route.body() | {"n": 2}).result.error or ""), "the client gets the cause"


@clause("FIT-31")
@on([route for route in DIRECT if route.provider != "ollama"])
def test_an_event_that_only_its_name_marks_as_an_error_is_a_failure(route):
    route.prove()

    outcome = route.play(says("par", b'event: error\ndata: {"message": "E1"}\n\n'), stream=True).outcome

    assert outcome.failed, "the client is told of a failure"
    assert outcome.finishes == [], "the stream is not marked as complete"


@clause("HARD-9")
@on([route for route in RELAYS if route.client in ("messages", "responses")])
def test_a_relayed_200_without_an_answer_is_a_failure(route):
    route.prove()

    assert route.play(json_response({"id": "1"})).outcome.status == 502


@clause("FIT-36")
@on([Route("responses", "chat")])
def test_a_call_that_a_failure_cuts_is_never_done(route, provider):
    begun = {"index": 0, "id": "c1", "function": {"name": "weather", "arguments": '{"city": '}}
    provider.always(says(event({"delta": {"tool_calls": [begun]}}), Fault("E1")))

    reply = route.send(asking([WEATHER]), stream=True)

    assert [each["type"] for each in events_of(reply) if each["type"].endswith(".done")] == [], (
        "no client runs the call"
    )
    assert {item["status"] for item in failed_response(reply)["output"]} <= {"incomplete"}, "it is incomplete"


@clause("FIT-29")
@on([Route("messages", "chat")])
@whole_and_streamed
def test_a_limit_of_no_tokens_ends_at_the_limit(route, provider, stream):
    """Such a request warms Anthropic's cache. Other providers take 0 for no limit."""
    reply = route.post(route.body() | {"max_tokens": 0, "stream": stream})

    assert reply.message["stop_reason"] == "max_tokens", "the reply ends at the limit"
    assert provider.requests == [], "no model is asked"
