"""The gateway as an MCP server: the ways in which a client reaches it, and content that cases share."""

import time
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from woollama_fixtures.journal import Overdue
from woollama_fixtures.toolbox import Toolbox
from woollama_fixtures.toolbox.server import Call

from ...client.mcp import Json, McpClient
from ...client.mcp_transports import McpOverHttp, McpOverSse, McpOverStdio
from ...target import Process, Router, Sandbox
from ...wire.mcp import HANDSHAKE, STATELESS
from .. import each, needing

NETWORK = ("http", "sse")


class Channel(NamedTuple):
    transports: tuple[str, ...]
    """The client uses the first of these that the gateway serves."""
    revision: str = HANDSHAKE

    def transport(self, sandbox: Sandbox) -> str:
        return next(name for name in self.transports if has(sandbox, f"mcp.{name}"))


ANY = Channel((*NETWORK, "stdio"))
ANY_STATELESS = Channel(("http", "stdio"), STATELESS)

_HTTP = needing(Channel(NETWORK), "mcp.clients")
_STDIO = needing(Channel(("stdio",)), "mcp.stdio")
_STATELESS_HTTP = needing(Channel(("http",), STATELESS), "mcp.http", "mcp.stateless")
_STATELESS_STDIO = needing(Channel(("stdio",), STATELESS), "mcp.stdio", "mcp.stateless")

on_stdio = each("channel", stdio=_STDIO)
both_transports = each("channel", http=_HTTP, stdio=_STDIO)
stateless = each("channel", http=_STATELESS_HTTP, stdio=_STATELESS_STDIO)
both_revisions = each("channel", handshake=ANY, stateless=needing(ANY_STATELESS, "mcp.stateless"))
every_channel = each(
    "channel", http=_HTTP, stdio=_STDIO, stateless_http=_STATELESS_HTTP, stateless_stdio=_STATELESS_STDIO
)

IMAGE = {"type": "image", "data": "QUJD", "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": "QUJD", "mimeType": "audio/wav"}


def block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def without_uris(value: Any) -> Any:
    """Put a placeholder in place of each URI, since an aggregator may rename resources."""
    if isinstance(value, list):
        return [without_uris(item) for item in value]
    if isinstance(value, dict):
        return {key: "<uri>" if key == "uri" else without_uris(item) for key, item in value.items()}
    return value


def has(sandbox: Sandbox, feature: str) -> bool:
    """Tell whether the gateway has a feature.

    Use this only to choose a transport, never what a case asserts.
    """
    return feature in sandbox.launch.features


def spawn_on_stdio(sandbox: Sandbox, revision: str = HANDSHAKE, **env: str) -> tuple[Process, McpOverStdio]:
    process = sandbox.spawn_stdio(env)
    client = McpOverStdio(
        revision, process.popen, sandbox.journal, sandbox.noticed, sandbox.launch.time_to_start
    )
    sandbox.cleanup.callback(client.close)
    return process, client


@cache
def _first_used(router: Router) -> float:
    """Return when this gateway was first used.

    Its servers get the start timeout once, not again for each client.
    """
    return time.monotonic()


def connect_over_http(sandbox: Sandbox, router: Router, channel: Channel = ANY) -> McpClient:
    left_to_start = sandbox.launch.time_to_start - (time.monotonic() - _first_used(router))
    arguments = channel.revision, router, sandbox.noticed, left_to_start
    if channel.transport(sandbox) == "sse":
        return McpOverSse(*arguments, router.sse_path)
    return McpOverHttp(*arguments)


def overlapping(toolbox: Toolbox) -> list[Call]:
    """Return the calls that have reached their server after a moment. A gateway may let in one at a time."""
    with suppress(Overdue):
        toolbox.wait_for_calls(2, seconds=2)
    return list(toolbox.log)


def start_task(mcp: McpClient, tool: str, arguments: Json) -> Json:
    """Call a tool as a task, and return the parameters that name the task in later requests."""
    params = {"name": mcp.tool(tool)["name"], "arguments": arguments, "task": {"ttl": 60_000}}
    if "task" not in (result := mcp.request("tools/call", params).result):
        raise AssertionError(f"expected a task, received a result with {sorted(result)}")
    return {"taskId": result["task"]["taskId"]}
