"""Faults in what an MCP gateway relays beside tools."""

import re

from ..proxy import Exchange, Hook, Json, drop, objects, swap
from . import bug
from .mcp import params, result, unless

# Notifications


@bug("MCPX-3", Hook.CLIENT_EVENT)
def relays_no_progress(exchange: Exchange, event: Json) -> list[Json]:
    return unless(event, "notifications/progress")


@bug("MCPX-3", Hook.CLIENT_REQUEST)
def takes_token_zero_for_none(exchange: Exchange) -> None:
    if params(exchange).get("_meta", {}).get("progressToken") == 0:
        drop(exchange.request, "progressToken")


@bug("MCPX-5", Hook.CLIENT_EVENT)
def tells_no_client_of_a_changed_list(exchange: Exchange, event: Json) -> list[Json]:
    return unless(event, "notifications/tools/list_changed")


@bug("RELAY-39", Hook.CLIENT_EVENT)
def tells_no_client_of_changed_prompts(exchange: Exchange, event: Json) -> list[Json]:
    return unless(event, "notifications/prompts/list_changed")


@bug("RELAY-7", Hook.CLIENT_EVENT)
def tells_no_subscriber_of_an_update(exchange: Exchange, event: Json) -> list[Json]:
    return unless(event, "notifications/resources/updated")


@bug("RELAY-8", Hook.CLIENT_REQUEST)
def only_acknowledges_an_unsubscribe(exchange: Exchange) -> None:
    swap(exchange.request, "method", "resources/unsubscribe", "ping")


@bug("RELAY-10", Hook.CLIENT_EVENT)
def relays_no_log_message(exchange: Exchange, event: Json) -> list[Json]:
    return unless(event, "notifications/message")


# Prompts, resources, tasks and input


@bug("RELAY-1", Hook.CLIENT_EVENT)
def lists_prompts_without_their_arguments(exchange: Exchange, event: Json) -> None:
    drop(result(exchange, event, "prompts/list"), "arguments")


@bug("RELAY-2", Hook.CLIENT_REQUEST)
def gets_a_servers_prompt_without_the_arguments(exchange: Exchange) -> None:
    if exchange.request.get("method") == "prompts/get":
        drop(exchange.request, "arguments")


@bug("RELAY-3", Hook.CLIENT_EVENT)
def lists_resources_without_their_media_type(exchange: Exchange, event: Json) -> None:
    drop(result(exchange, event, "resources/list"), "mimeType")


@bug("RELAY-4", Hook.CLIENT_EVENT)
def reads_a_resource_without_its_media_type(exchange: Exchange, event: Json) -> None:
    drop(result(exchange, event, "resources/read"), "mimeType")


@bug("RELAY-45", Hook.CLIENT_EVENT)
def reads_a_resource_under_the_servers_own_uri(exchange: Exchange, event: Json) -> None:
    for contents in objects(result(exchange, event, "resources/read"), "uri"):
        contents["uri"] = re.sub("^woollama://[^/]*/", "", contents["uri"])


@bug("RELAY-9", Hook.CLIENT_EVENT)
def completes_nothing(exchange: Exchange, event: Json) -> None:
    result(exchange, event, "completion/complete")["completion"] = {"values": []}


@bug("RELAY-13", Hook.CLIENT_EVENT)
def drops_the_servers_instructions(exchange: Exchange, event: Json) -> None:
    drop(event, "instructions")


@bug("RELAY-16", Hook.CLIENT_REQUEST)
def answers_the_cancellation_of_a_task_with_its_state(exchange: Exchange) -> None:
    swap(exchange.request, "method", "tasks/cancel", "tasks/get")


@bug("RELAY-19", Hook.CLIENT_REQUEST)
def passes_on_only_the_action_of_an_answer(exchange: Exchange) -> None:
    if "action" in exchange.request.get("result", {}):
        drop(exchange.request, "content")


@bug("RELAY-23", Hook.CLIENT_REQUEST)
def retries_without_the_request_state(exchange: Exchange) -> None:
    drop(exchange.request, "requestState")
