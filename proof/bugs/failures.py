"""Faults in how a failure reaches the client."""

import json

from ..proxy import DONE, Exchange, Hook, Json, drop, objects
from . import bug

# What ends an answer well, in each dialect of a provider.
_ENDINGS: dict[str, list[Json]] = {
    "chat": [
        {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
        DONE,
    ],
    "ollama": [{"message": {"content": ""}, "done": True}],
    "responses": [{"type": "response.completed", "response": {"status": "completed", "output": []}}],
    "messages": [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"}],
}


def is_error(event: Json) -> bool:
    return bool(event.get("error")) or event.get("type") in ("error", "response.failed")


def _ending(exchange: Exchange) -> bytes:
    form = "{}\n" if exchange.dialect == "ollama" else "data: {}\n\n"
    events = _ENDINGS.get(exchange.dialect, []) if exchange.streamed and exchange.ended else []
    return "".join(form.format("[DONE]" if each == DONE else json.dumps(each)) for each in events).encode()


@bug("ERR-8", Hook.UPSTREAM_WRITE, "*")
def takes_any_end_for_a_finish(exchange: Exchange, data: bytes) -> list[bytes]:
    return [data, _ending(exchange)]


@bug("LOOP-19", Hook.UPSTREAM_WRITE)
def takes_a_cut_stream_for_a_whole_one(exchange: Exchange, data: bytes) -> list[bytes]:
    return [data, _ending(exchange)]


@bug("LOOP-19", Hook.UPSTREAM_EVENT)
def skips_error_events(exchange: Exchange, event: Json) -> list[Json]:
    return _ENDINGS[exchange.dialect] if exchange.streamed and is_error(event) else [event]


@bug("ERR-8", Hook.CLIENT_EVENT, "*")
def only_logs_a_failure_in_mid_stream(exchange: Exchange, event: Json) -> list[Json]:
    return [] if exchange.streamed and is_error(event) else [event]


@bug("ERR-16", Hook.UPSTREAM_EVENT, "*")
def skips_the_providers_error_event(exchange: Exchange, event: Json) -> list[Json]:
    return [] if exchange.streamed and is_error(event) else [event]


def _is_unfinished(exchange: Exchange, event: Json) -> bool:
    return exchange.streamed and is_error(event) and "without finishing" in str(event)


@bug("ERR-9", Hook.CLIENT_EVENT, "*")
def closes_an_unfinished_stream_with_done(exchange: Exchange, event: Json) -> list[Json]:
    return [DONE] if _is_unfinished(exchange, event) else [event]


@bug("REPLAY-3", Hook.CLIENT_EVENT, "*")
def closes_a_killed_runners_stream_with_done(exchange: Exchange, event: Json) -> list[Json]:
    return [DONE] if _is_unfinished(exchange, event) else [event]


@bug("ERR-1", Hook.CLIENT_EVENT)
def sends_errors_as_bare_strings(exchange: Exchange, event: Json) -> None:
    if exchange.status >= 400 and "error" in event:
        event["error"] = event["error"]["message"]


@bug("ERR-2", Hook.CLIENT_HEAD, "*")
def answers_bad_json_with_500(exchange: Exchange) -> None:
    if exchange.status == 400 and not exchange.request:
        exchange.status = 500


# The one case of this clause on the route that is left out is about a 529, for which 502 is right.
@bug("ERR-4", Hook.CLIENT_HEAD, "* !responses>messages")
def turns_every_refusal_into_502(exchange: Exchange) -> None:
    if exchange.status >= 400:
        exchange.status = 502


@bug("ERR-4", Hook.CLIENT_HEAD, "* !responses>*")
def sends_200_before_asking_the_provider(exchange: Exchange) -> None:
    if exchange.request.get("stream"):
        exchange.status = 200


@bug("ERR-4", Hook.CLIENT_HEAD, "*")
def answers_a_providers_error_with_200(exchange: Exchange) -> None:
    if not exchange.request.get("stream"):
        exchange.status = 200


@bug("ERR-4", Hook.UPSTREAM_EVENT, "*")
def loses_the_providers_error_text(exchange: Exchange, event: Json) -> list[Json]:
    return [{"error": {"message": "the provider failed"}} if exchange.status >= 400 else event]


@bug("ERR-13", Hook.UPSTREAM_EVENT)
def loses_the_text_of_a_plain_failure(exchange: Exchange, event: Json) -> list[Json]:
    return [] if exchange.status >= 400 and "raw" in event else [event]


@bug("ERR-5", Hook.CLIENT_HEAD)
def drops_retry_after(exchange: Exchange) -> None:
    del exchange.headers["retry-after"]


@bug("AGENT-21", Hook.CLIENT_HEAD)
def drops_the_agent_services_retry_after(exchange: Exchange) -> None:
    del exchange.headers["retry-after"]


@bug("ERR-6", Hook.CLIENT_HEAD)
def blames_the_client_for_a_reset(exchange: Exchange) -> None:
    if exchange.status == 502:
        exchange.status = 400


@bug("REPLAY-2", Hook.CLIENT_HEAD, "*")
def takes_a_missing_model_for_a_bad_gateway(exchange: Exchange) -> None:
    if exchange.status == 404:
        exchange.status = 502


@bug("ERR-7", Hook.UPSTREAM_EVENT, "*>chat")
def makes_an_empty_answer_of_any_200(exchange: Exchange, event: Json) -> list[Json]:
    if exchange.status == 200 and not exchange.streamed and not event.get("choices"):
        choice = {"index": 0, "message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}
        return [_ENDINGS["chat"][0] | {"object": "chat.completion", "choices": [choice]}]
    return [event]


def _hide_the_failure(exchange: Exchange) -> None:
    if exchange.dialect in ("embeddings", "images"):
        exchange.status = 200


@bug("EMBED-3", Hook.CLIENT_EVENT, first=(Hook.CLIENT_HEAD, _hide_the_failure))
def answers_failed_embeddings_with_an_empty_list(exchange: Exchange, event: Json) -> list[Json]:
    return [{"object": "list", "data": []} if is_error(event) else event]


@bug("IMAGE-3", Hook.CLIENT_EVENT, first=(Hook.CLIENT_HEAD, _hide_the_failure))
def answers_a_failed_image_with_an_empty_list(exchange: Exchange, event: Json) -> list[Json]:
    return [{"created": 1, "data": []} if is_error(event) else event]


@bug("HARD-10", Hook.CLIENT_FRAME)
def leaves_404_to_the_framework(exchange: Exchange, frame: str) -> str:
    return {404: "Not Found", 405: "Method Not Allowed"}.get(exchange.status, frame)


@bug("HARD-33", Hook.CLIENT_HEAD)
def allows_only_the_first_routes_method(exchange: Exchange) -> None:
    if "allow" in exchange.headers:
        exchange.headers["allow"] = exchange.headers["allow"].partition(",")[0]


@bug("ACCESS-2", Hook.CLIENT_HEAD)
def names_no_scheme(exchange: Exchange) -> None:
    del exchange.headers["www-authenticate"]


@bug("ROUTE-9", Hook.CLIENT_EVENT)
def drops_an_errors_code(exchange: Exchange, event: Json) -> None:
    drop(event.get("error"), "code")


@bug("ROUTE-12", Hook.CLIENT_HEAD)
def calls_an_unknown_recipe_a_bad_request(exchange: Exchange) -> None:
    if exchange.status == 404:
        exchange.status = 400


@bug("PATTERN-5", Hook.CLIENT_HEAD)
def calls_an_unknown_pattern_a_bad_request(exchange: Exchange) -> None:
    if exchange.status == 404:
        exchange.status = 400


@bug("LOOP-31", Hook.UPSTREAM_EVENT)
def loses_the_error_text_of_a_later_turn(exchange: Exchange, event: Json) -> None:
    if is_error(event) and any(objects(exchange.request, "tool_calls")):
        event["error"] = {"message": "the run failed"}


@bug("LOOP-44", Hook.UPSTREAM_FRAME)
def reads_an_error_event_as_a_chunk(exchange: Exchange, frame: str) -> str:
    return frame.replace("event: error\n", "")


@bug("CUT-6", Hook.UPSTREAM_EVENT)
def reads_only_a_top_level_error(exchange: Exchange, event: Json) -> None:
    drop([event.get("choices"), event.get("x_groq")], "error")


@bug("ONCE-1", Hook.CLIENT_HEAD)
def invites_a_retry_after_a_tool_has_run(exchange: Exchange) -> None:
    _invite_a_retry(exchange)


@bug("AGENT-22", Hook.CLIENT_HEAD)
def invites_a_retry_after_the_agent_has_the_input(exchange: Exchange) -> None:
    _invite_a_retry(exchange)


def _invite_a_retry(exchange: Exchange) -> None:
    del exchange.headers["x-should-retry"]
    if exchange.status == 424:
        exchange.status = 502
