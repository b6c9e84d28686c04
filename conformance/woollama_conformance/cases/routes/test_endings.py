"""Each word with which a provider ends a reply or names an error, and what each client is then told."""

from woollama_fixtures import Response, says
from woollama_fixtures.http import json_response
from woollama_fixtures.quirks import QUIRKS

from ...routes import Route
from .. import clause, needs, whole_and_streamed
from ..messages import CHAT, HI
from ..streams import event
from . import on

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
    provider.script(says("ok").with_quirks(QUIRKS["messages: a stop sequence"]))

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


@clause("FIT-30")
@on([Route(client, "chat") for client in TYPES])
def test_an_error_without_a_type_gets_that_of_its_status(route, provider):
    route.prove()
    told = {}

    for status in (expected := TYPES[route.route.client]):
        provider.always(Response(b"E1", status, {"content-type": "text/plain"}))
        reply = route.send()
        told[reply.status] = reply.error.get("type")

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

    assert [(reply.status, reply.error.get("type"), reply.error.get("param")) for reply in replies] == [
        (400, "invalid_request_error", "model"),
        (403, "permission_error", None),
        (404, "not_found", "model"),
        (405, "method_not_allowed", None),
        (501, "not_implemented", "model"),
        (400, "invalid_request_error", "model"),
        (501, "not_implemented", None),
    ]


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
        provider.always(json_response({"error": {"message": "E1", field: value}}))
        told[field, value] = route.send().status

    assert told == expected, "each error has the status of its code or its type"


@clause("FIT-31")
@on([Route("responses", "chat")])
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
        told[code] = route.send(stream=True).events[-1].json["response"]["error"]["code"]

    assert told == expected, "`response.failed` has the code on which clients act in the same way"
