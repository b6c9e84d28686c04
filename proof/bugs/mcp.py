"""Faults in MCP's protocol and tools, between the client and the router."""

import json

from ..proxy import Exchange, Hook, Json, drop, objects, swap
from . import bug


def result(exchange: Exchange, event: Json, method: str) -> Json:
    """Return the event's result if it answers this method, and else an object that belongs to nothing."""
    found: Json = event.get("result", {}) if exchange.request.get("method") == method else {}
    return found


def params(exchange: Exchange) -> Json:
    found = exchange.request.get("params")
    return found if isinstance(found, dict) else {}


def unless(event: Json, method: str) -> list[Json]:
    """Leave the event out if it is a message of this method."""
    return [] if event.get("method") == method else [event]


# The protocol


@bug("MCP-2", Hook.CLIENT_EVENT)
def answers_initialize_without_server_info(exchange: Exchange, event: Json) -> None:
    drop(event, "serverInfo")


@bug("MCP-28", Hook.CLIENT_EVENT)
def reports_the_same_progress_twice(exchange: Exchange, event: Json) -> None:
    for progress in objects(event, "progressToken", "progress"):
        progress["progress"] = 1


@bug("MCP-27", Hook.CLIENT_REQUEST)
def reports_progress_that_nobody_asked_for(exchange: Exchange) -> None:
    if exchange.request.get("method") == "tools/call":
        params(exchange).setdefault("_meta", {}).setdefault("progressToken", exchange.request["id"])


@bug("MCP-3", Hook.CLIENT_EVENT)
def echoes_any_revision(exchange: Exchange, event: Json) -> None:
    result(exchange, event, "initialize")["protocolVersion"] = params(exchange).get("protocolVersion")


@bug("MCP-4", Hook.CLIENT_EVENT)
def advertises_no_capabilities(exchange: Exchange, event: Json) -> None:
    result(exchange, event, "initialize")["capabilities"] = {}


@bug("MCP-29", Hook.CLIENT_EVENT)
def advertises_tools_but_not_prompts(exchange: Exchange, event: Json) -> None:
    drop(result(exchange, event, "initialize"), "prompts")


@bug("RELAY-38", Hook.CLIENT_EVENT)
def advertises_no_resources(exchange: Exchange, event: Json) -> None:
    drop(result(exchange, event, "initialize"), "resources")


@bug("MCP-5", Hook.CLIENT_REQUEST)
def does_not_know_ping(exchange: Exchange) -> None:
    swap(exchange.request, "method", "ping", "unknown")


def _succeed_instead(exchange: Exchange, event: Json, method: str, instead: Json) -> None:
    if exchange.request.get("method") == method and event.pop("error", None):
        event["result"] = instead


@bug("MCP-30", Hook.CLIENT_EVENT)
def answers_an_unknown_prompt_with_no_messages(exchange: Exchange, event: Json) -> None:
    _succeed_instead(exchange, event, "prompts/get", {"messages": []})


@bug("RELAY-6", Hook.CLIENT_EVENT)
def answers_an_unknown_resource_with_no_contents(exchange: Exchange, event: Json) -> None:
    _succeed_instead(exchange, event, "resources/read", {"contents": []})


@bug("MCP-31", Hook.CLIENT_REQUEST)
def takes_malformed_arguments_for_none(exchange: Exchange) -> None:
    if not isinstance(params(exchange).get("arguments", {}), dict):
        params(exchange)["arguments"] = {}


@bug("MCP-6", Hook.CLIENT_EVENT)
def calls_an_unknown_tool_an_internal_error(exchange: Exchange, event: Json) -> None:
    swap(event, "code", -32602, -32603)


def _change_status(exchange: Exchange, old: int, new: int) -> None:
    if exchange.dialect == "mcp" and exchange.status == old:
        exchange.status = new


@bug("MCP-18", Hook.CLIENT_HEAD)
def answers_a_notification_with_200(exchange: Exchange) -> None:
    _change_status(exchange, 202, 200)


@bug("MCP-43", Hook.CLIENT_HEAD)
def calls_an_ended_session_a_bad_request(exchange: Exchange) -> None:
    _change_status(exchange, 404, 400)


@bug("MCP-41", Hook.CLIENT_REQUEST)
def has_no_route_for_a_get(exchange: Exchange) -> None:
    if exchange.dialect == "mcp" and exchange.method == "GET":
        exchange.path = "/nowhere"


@bug("MCP-42", Hook.CLIENT_REQUEST)
def ignores_the_revision_header(exchange: Exchange) -> None:
    if "mcp-session-id" in exchange.request_headers:
        del exchange.request_headers["mcp-protocol-version"]


@bug("MCP-19", Hook.CLIENT_REQUEST)
def checks_the_origin_only_on_v1(exchange: Exchange) -> None:
    if not exchange.path.startswith("/v1"):
        del exchange.request_headers["origin"]


@bug("MCP-19", Hook.CLIENT_REQUEST)
def takes_a_null_origin_for_none(exchange: Exchange) -> None:
    if exchange.request_headers.get("origin") == "null":
        del exchange.request_headers["origin"]


@bug("MCP-20", Hook.CLIENT_HEAD)
def redirects_to_a_trailing_slash(exchange: Exchange) -> None:
    if exchange.path == "/mcp":
        exchange.status, exchange.headers["location"] = 307, "/mcp/"


@bug("MCPX-1", Hook.CLIENT_EVENT)
def leaves_cache_hints_off_the_prompt_list(exchange: Exchange, event: Json) -> None:
    drop(result(exchange, event, "prompts/list"), "ttlMs", "cacheScope")


@bug("MCPX-2", Hook.CLIENT_EVENT)
def names_no_supported_revision(exchange: Exchange, event: Json) -> None:
    drop(event.get("error"), "data")


@bug("MCPX-20", Hook.CLIENT_REQUEST)
def lets_the_body_overrule_the_method_header(exchange: Exchange) -> None:
    if "mcp-method" in exchange.request_headers:
        exchange.request_headers["mcp-method"] = exchange.request["method"]


@bug("RELAY-31", Hook.CLIENT_REQUEST)
def reads_only_the_first_request_of_a_batch(exchange: Exchange) -> None:
    if exchange.request_body.startswith(b"["):
        exchange.request_body[:] = json.dumps(json.loads(exchange.request_body)[:1]).encode()


@bug("RELAY-35", Hook.CLIENT_FRAME)
def does_not_name_the_endpoint_event(exchange: Exchange, frame: str) -> str:
    return frame.replace("event: endpoint\n", "")


# Tools


@bug("MCP-7", Hook.CLIENT_EVENT)
def drops_a_tools_description(exchange: Exchange, event: Json) -> None:
    drop(result(exchange, event, "tools/list"), "description")


@bug("MCP-32", Hook.CLIENT_EVENT)
def strips_output_schemas(exchange: Exchange, event: Json) -> None:
    drop(event, "outputSchema")


@bug("MCP-32", Hook.CLIENT_EVENT)
def rebuilds_schemas_without_their_definitions(exchange: Exchange, event: Json) -> None:
    drop(event, "$defs")


@bug("MCP-8", Hook.CLIENT_EVENT)
def drops_a_tools_annotations(exchange: Exchange, event: Json) -> None:
    drop(result(exchange, event, "tools/list"), "annotations")


@bug("MCP-33", Hook.CLIENT_EVENT)
def lists_tools_without_their_servers_name(exchange: Exchange, event: Json) -> None:
    for tool in objects(event, "name", "inputSchema"):
        tool["name"] = tool["name"].rpartition("__")[2]


@bug("MCP-9", Hook.CLIENT_REQUEST)
def drops_null_arguments(exchange: Exchange) -> None:
    if isinstance(arguments := params(exchange).get("arguments"), dict):
        params(exchange)["arguments"] = {
            name: value for name, value in arguments.items() if value is not None
        }


@bug("MCP-10", Hook.CLIENT_EVENT)
def flattens_other_blocks_into_text(exchange: Exchange, event: Json) -> None:
    blocks = result(exchange, event, "tools/call").get("content", [])
    blocks[:] = [{"type": "text", "text": block.get("text", str(block))} for block in blocks]


@bug("MCP-36", Hook.CLIENT_EVENT)
def drops_structured_content_beside_text(exchange: Exchange, event: Json) -> None:
    if (called := result(exchange, event, "tools/call")).get("content"):
        drop(called, "structuredContent")


@bug("MCP-11", Hook.CLIENT_EVENT)
def drops_the_error_flag(exchange: Exchange, event: Json) -> None:
    drop(event, "isError")


@bug("MCP-37", Hook.CLIENT_EVENT)
def loses_a_protocol_errors_text(exchange: Exchange, event: Json) -> None:
    event.get("error", {})["message"] = "the call failed"


@bug("RELAY-15", Hook.CLIENT_EVENT)
def loses_a_protocol_errors_data(exchange: Exchange, event: Json) -> None:
    drop(event.get("error"), "data")


@bug("MCPX-10", Hook.CLIENT_EVENT)
def drops_a_results_meta(exchange: Exchange, event: Json) -> None:
    drop(result(exchange, event, "tools/call"), "_meta")


@bug("RELAY-14", Hook.CLIENT_REQUEST)
def keeps_only_the_meta_that_it_knows(exchange: Exchange) -> None:
    meta = params(exchange).get("_meta", {})
    for key in [key for key in meta if not key.startswith(("progressToken", "io.modelcontextprotocol/"))]:
        del meta[key]


@bug("MCPX-30", Hook.CLIENT_EVENT)
def keeps_only_an_errors_first_block(exchange: Exchange, event: Json) -> None:
    if (called := result(exchange, event, "tools/call")).get("isError"):
        del called["content"][1:]


@bug("RELAY-37", Hook.CLIENT_EVENT)
def strips_the_text_of_a_result(exchange: Exchange, event: Json) -> None:
    for block in objects(result(exchange, event, "tools/call").get("content"), "text"):
        block["text"] = block["text"].strip().encode("ascii", "replace").decode()


@bug("MCP-23", Hook.CLIENT_EVENT)
def spells_the_input_schema_in_another_way(exchange: Exchange, event: Json) -> None:
    for tool in objects(event, "name", "inputSchema"):
        tool["parameters"] = tool.pop("inputSchema")
