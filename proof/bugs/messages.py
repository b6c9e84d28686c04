"""Faults in Anthropic's Messages API, towards clients and towards providers."""

import re

from ..proxy import Exchange, Hook, Json, drop, objects, swap
from . import bug


def blocks(request: Json, kind: str) -> list[Json]:
    return [block for block in objects(request.get("messages"), "type") if block["type"] == kind]


@bug("MSG-1", Hook.CLIENT_EVENT)
def answers_without_usage(exchange: Exchange, event: Json) -> None:
    if event.get("type") == "message":
        drop(event, "usage")


@bug("MSG-2", Hook.CLIENT_FRAME)
def leaves_out_the_event_lines(exchange: Exchange, frame: str) -> str:
    return re.sub(r"(?m)^event:.*\n", "", frame) if exchange.dialect == "messages" else frame


@bug("MSG-3", Hook.CLIENT_EVENT)
def starts_the_message_twice(exchange: Exchange, event: Json) -> list[Json]:
    return [event, event] if event.get("type") == "message_start" else [event]


@bug("MSG-4", Hook.CLIENT_EVENT)
def leaves_the_first_block_open(exchange: Exchange, event: Json) -> list[Json]:
    return [] if event == {"type": "content_block_stop", "index": 0} else [event]


@bug("MSG-4", Hook.CLIENT_EVENT)
def puts_thinking_into_a_text_block(exchange: Exchange, event: Json) -> None:
    if event.get("content_block", {}).get("type") == "thinking":
        event["content_block"] = {"type": "text", "text": ""}


@bug("MSG-8", Hook.CLIENT_REQUEST)
def keeps_only_user_and_assistant_turns(exchange: Exchange) -> None:
    if exchange.dialect == "messages" and (messages := exchange.request.get("messages")):
        exchange.request["messages"] = [each for each in messages if each["role"] != "system"]


@bug("MSG-9", Hook.CLIENT_EVENT)
def counts_cached_tokens_twice(exchange: Exchange, event: Json) -> None:
    for usage in objects(event, "input_tokens", "cache_read_input_tokens"):
        usage["input_tokens"] += usage["cache_read_input_tokens"]


@bug("MSG-13", Hook.UPSTREAM_REQUEST)
def passes_anthropics_metadata_on_as_a_user_id(exchange: Exchange) -> None:
    if exchange.dialect == "messages" and "metadata" in exchange.request:
        exchange.request["user"] = exchange.request.pop("metadata").get("user_id")


@bug("MSG-14", Hook.UPSTREAM_EVENT)
def takes_broken_arguments_for_none(exchange: Exchange, event: Json) -> None:
    for function in objects(event, "arguments") if exchange.dialect == "chat" else ():
        if function["arguments"].count("{") > function["arguments"].count("}"):
            function["arguments"] = "{}"


@bug("MSG-15", Hook.UPSTREAM_REQUEST)
def drops_the_beta_header(exchange: Exchange) -> None:
    del exchange.request_headers["anthropic-beta"]


@bug("MSG-15", Hook.UPSTREAM_REQUEST)
def strips_cache_marks(exchange: Exchange) -> None:
    drop(exchange.request, "cache_control")


@bug("ANTH-1", Hook.UPSTREAM_REQUEST)
def cleans_ids_so_that_they_collide(exchange: Exchange) -> None:
    for block in [*blocks(exchange.request, "tool_use"), *blocks(exchange.request, "tool_result")]:
        name = "id" if "id" in block else "tool_use_id"
        block[name] = re.sub(r"(_\d)_\d$", r"\1", block[name])


@bug("ANTH-3", Hook.UPSTREAM_REQUEST)
def puts_an_empty_text_block_before_a_call(exchange: Exchange) -> None:
    for message in exchange.request.get("messages", []) if exchange.dialect == "messages" else ():
        if isinstance(message["content"], list) and message["content"][0]["type"] == "tool_use":
            message["content"].insert(0, {"type": "text", "text": ""})


@bug("ANTH-5", Hook.UPSTREAM_EVENT)
def reads_the_input_counts_only_at_the_start(exchange: Exchange, event: Json) -> None:
    if event.get("type") == "message_delta":
        event["usage"] = {"output_tokens": event["usage"]["output_tokens"]}


@bug("ANTH-5", Hook.UPSTREAM_EVENT)
def leaves_cache_writes_uncounted(exchange: Exchange, event: Json) -> None:
    drop(event, "cache_creation_input_tokens")


@bug("ANTH-7", Hook.UPSTREAM_REQUEST)
def gives_every_model_a_budget(exchange: Exchange) -> None:
    if exchange.dialect == "messages" and "thinking" in exchange.request:
        exchange.request["thinking"] = {"type": "enabled", "budget_tokens": 1024}


@bug("CHAT-10", Hook.UPSTREAM_EVENT)
def takes_a_paused_turn_for_a_whole_one(exchange: Exchange, event: Json) -> None:
    swap(event, "stop_reason", "pause_turn", "end_turn")


@bug("SIGNED-1", Hook.UPSTREAM_EVENT)
def skips_deltas_that_have_no_text(exchange: Exchange, event: Json) -> list[Json]:
    return [] if any(delta["type"] == "signature_delta" for delta in objects(event, "type")) else [event]


@bug("SIGNED-5", Hook.UPSTREAM_REQUEST)
def sends_back_no_reasoning_items(exchange: Exchange) -> None:
    if exchange.dialect == "responses" and isinstance(items := exchange.request.get("input"), list):
        exchange.request["input"] = [item for item in items if item.get("type") != "reasoning"]


@bug("FIT-10", Hook.CLIENT_REQUEST)
def keeps_only_the_text_of_a_result(exchange: Exchange) -> None:
    for result in blocks(exchange.request, "tool_result"):
        if isinstance(result.get("content"), list):
            result["content"] = [block for block in result["content"] if block["type"] == "text"]


@bug("FIT-14", Hook.UPSTREAM_REQUEST)
def shows_the_model_a_placeholder_for_a_resource(exchange: Exchange) -> None:
    for message in objects(exchange.request, "tool_call_id"):
        message["content"] = "[resource]" if "é" in str(message["content"]) else message["content"]
