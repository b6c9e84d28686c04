"""Faults towards a tool server over HTTP, and in the list at /v1/tools."""

from ..proxy import Exchange, Hook, Json, objects
from . import bug


@bug("TOOLS-1", Hook.CLIENT_EVENT)
def lists_tools_by_their_wire_names(exchange: Exchange, event: Json) -> None:
    if exchange.path == "/v1/tools":
        event["tools"] = ["mcp__" + name.replace(".", "__") for name in event["tools"]]


@bug("TOOLS-1", Hook.CLIENT_EVENT)
def lists_a_shared_tool_name_once(exchange: Exchange, event: Json) -> None:
    if exchange.path == "/v1/tools":
        event["tools"] = list({name.partition(".")[2]: name for name in event["tools"]}.values())


@bug("TOOLS-11", Hook.CLIENT_EVENT)
def calls_every_server_connected(exchange: Exchange, event: Json) -> None:
    for server in objects(event, "health"):
        server["health"] = "connected"


@bug("TOOLS-13", Hook.UPSTREAM_WRITE)
def reads_only_a_servers_json_replies(exchange: Exchange, data: bytes) -> list[bytes]:
    return [] if exchange.streamed and exchange.request.get("method") == "tools/call" else [data]


@bug("TOOLS-23", Hook.UPSTREAM_REQUEST)
def drops_a_servers_headers(exchange: Exchange) -> None:
    del exchange.request_headers["authorization"]


@bug("TOOLS-14", Hook.UPSTREAM_REQUEST)
def omits_the_revision_on_notifications(exchange: Exchange) -> None:
    if exchange.request and "id" not in exchange.request:
        del exchange.request_headers["mcp-protocol-version"]


@bug("TOOLS-24", Hook.UPSTREAM_REQUEST)
def accepts_only_json_from_a_server(exchange: Exchange) -> None:
    if exchange.request.get("method") == "tools/call":
        exchange.request_headers["accept"] = "application/json"


@bug("MCPX-6", Hook.UPSTREAM_REQUEST)
def sends_no_name_header(exchange: Exchange) -> None:
    del exchange.request_headers["mcp-name"]


@bug("RELAY-28", Hook.UPSTREAM_REQUEST)
def repeats_no_argument_in_a_header(exchange: Exchange) -> None:
    for name in [name for name in exchange.request_headers if name.startswith("mcp-param-")]:
        del exchange.request_headers[name]


@bug("RELAY-36", Hook.UPSTREAM_FRAME)
def misses_a_servers_endpoint_event(exchange: Exchange, frame: str) -> str:
    return "" if "event: endpoint" in frame else frame
