"""One connection to an MCP server, from its handshake to its end.

It uses the SDK's dispatcher without its ClientSession, which refuses a whole list for one bad tool.
"""

import asyncio
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Self

import anyio
import httpx2
import mcp_types as types
from mcp.shared import inbound
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION

from ..config import Server, Settings
from ..errors import InferenceError
from ..values import Json
from .http import over_http
from .results import checked_result, checked_tool, explain
from .server import OnProgress, Undelivered
from .stdio import over_stdio

IDENTITY = {"name": "woollama-reference", "version": version("woollama-conformance")}
MOST_PAGES = 1000


class Session:
    def __init__(self, config: Server, settings: Settings) -> None:
        self.tools: dict[str, Json] = {}
        self.has_answered = False
        self._config = config
        self._settings = settings
        self._revision = ""
        self._cause = ""
        self._calls = 0
        self._tools_changed = asyncio.Event()
        self._alive = anyio.CancelScope(
            deadline=anyio.current_time() + (settings.connect_timeout or math.inf)
        )
        """Its deadline is that of the handshake, then none, then the end of the grace."""

    async def run(self, on_tools: Callable[[Self], None], on_end: Callable[[str], None]) -> None:
        """Reports each listing of tools, then the end with its cause, ahead of the slow work of closing."""
        self._on_end = on_end
        config, environ = self._config, self._settings.child_environ
        transport = over_http(config) if config.url else over_stdio(config, environ, self._end)
        try:
            with self._alive:
                async with transport as streams, anyio.create_task_group() as tasks:
                    self._peer: JSONRPCDispatcher[Any] = JSONRPCDispatcher(*streams)
                    await tasks.start(self._peer.run, self._on_request, self._on_notification)
                    capabilities = await self._open()
                    if self._revision == LATEST_MODERN_VERSION:
                        tasks.start_soon(self._subscribe)
                    await self._follow_tools(capabilities, on_tools)
        except Exception as error:
            self._end(explain(error))
        self._end(f"no answer within {self._settings.connect_timeout} s (WOOLLAMA_MCP_CONNECT_TIMEOUT_SECS)")

    def _end(self, cause: str, grace: float = 0) -> None:
        """The first cause counts. Calls in flight get `grace` seconds to end by themselves."""
        if not self._cause:
            self._cause = cause
            self._alive.deadline = anyio.current_time() + grace
            self._on_end(cause)

    async def _open(self) -> Json:
        """The handshake goes first: many servers have nothing else, and some exit on an unknown method."""
        hello = {"protocolVersion": LATEST_HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": IDENTITY}
        try:
            result = await self._request("initialize", hello, {"cancel_on_abandon": False})
        except MCPError as refusal:
            if isinstance(refusal, ConnectionClosedError):
                raise
            self._revision = LATEST_MODERN_VERSION
            try:
                return dict((await self._request("server/discover", {}, {})).get("capabilities") or {})
            except MCPError:
                raise refusal from None
        self._revision = result.get("protocolVersion", "")
        if self._revision not in HANDSHAKE_PROTOCOL_VERSIONS:
            raise ValueError(f"it speaks MCP revision {self._revision!r}, which this router does not")
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._revision}
        await self._peer.notify("notifications/initialized", None, {"headers": headers})
        return dict(result.get("capabilities") or {})

    async def _subscribe(self) -> None:
        with suppress(MCPError):
            await self._request("subscriptions/listen", {"notifications": {"toolsListChanged": True}}, {})

    async def _follow_tools(self, capabilities: Json, on_tools: Callable[[Self], None]) -> None:
        while True:
            self._tools_changed.clear()
            try:
                self.tools = await self._list_tools()
            except MCPError as error:
                # Some servers with tools forget to declare them, so all are asked.
                if "tools" in capabilities or type(error) is not MCPError:
                    raise
            if not self._cause:
                self._alive.deadline = math.inf
                on_tools(self)
            await self._tools_changed.wait()
            await asyncio.sleep(0.05)  # One listing serves a burst of changes.

    async def _list_tools(self) -> dict[str, Json]:
        tools: dict[str, Json] = {}
        cursors: list[str] = []
        while len(cursors) < MOST_PAGES:
            page = await self._request("tools/list", {"cursor": cursors[-1]} if cursors else {}, {})
            tools |= {tool["name"]: tool for tool in map(checked_tool, page.get("tools") or []) if tool}
            if not page.get("nextCursor") or page["nextCursor"] in cursors:
                return tools
            cursors.append(page["nextCursor"])
        raise ValueError(f"its list of tools goes on past {MOST_PAGES} pages")

    async def call(
        self, label: str, tool: str, arguments: Mapping[str, Any], on_progress: OnProgress | None
    ) -> Json:
        options: CallOptions = {"on_progress": on_progress} if on_progress else {}  # type: ignore[typeddict-item]
        if seconds := self._settings.tool_timeout:
            options["timeout"] = seconds
        if self._revision == LATEST_MODERN_VERSION:
            mirrored = inbound.x_mcp_header_map(self.tools.get(tool, {}).get("inputSchema"))
            options["headers"] = inbound.mcp_param_headers(mirrored, arguments)
            options["headers"][inbound.MCP_NAME_HEADER] = inbound.encode_header_value(tool)
        self._calls += 1
        try:
            result = await self._request("tools/call", {"name": tool, "arguments": arguments}, options)
            self.has_answered = True
            return checked_result(result)
        except RequestTimeoutError:
            message = f"{label} timed out after {seconds:g} s (WOOLLAMA_TOOL_TIMEOUT)"
            raise InferenceError("timeout", message) from None
        except SessionNotFoundError:
            self._end("it forgot the session", grace=1)  # Other calls are about to hear the same.
            raise Undelivered from None
        except (MCPError, ValueError) as error:
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                self._end(explain(error))
            raise InferenceError(
                "upstream_error", f"{label} failed: {self._cause or explain(error)}"
            ) from error
        finally:
            self._calls -= 1
            if self._cause and not self._calls:
                self._alive.cancel()

    async def _request(self, method: str, params: Json, options: CallOptions) -> Json:
        headers = options.setdefault("headers", {})
        if self._revision:
            headers[inbound.MCP_PROTOCOL_VERSION_HEADER] = self._revision
        if self._revision == LATEST_MODERN_VERSION:
            headers[inbound.MCP_METHOD_HEADER] = method
            params["_meta"] = {
                types.PROTOCOL_VERSION_META_KEY: self._revision,
                types.CLIENT_INFO_META_KEY: IDENTITY,
                types.CLIENT_CAPABILITIES_META_KEY: {},
            }
        return await self._peer.send_raw_request(method, params, options)

    async def _on_request(self, _context: object, method: str, _params: object) -> Json:
        if method != "ping":
            raise MCPError(types.METHOD_NOT_FOUND, f"the router does not relay {method}")
        return {}

    async def _on_notification(self, _context: object, method: str, _params: object) -> None:
        if method == "notifications/tools/list_changed":
            self._tools_changed.set()
