"""The router as an MCP server: one handler, served over stdio or HTTP in every revision that the SDK has."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any, TypeAlias

import mcp_types as types
from mcp.server import InitializationOptions, NotificationOptions, Server, ServerRequestContext
from mcp.server.context import CallNext
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.exceptions import MCPError
from starlette.types import ASGIApp

from ...config import Variable
from ...downstream import ToolServers
from ...engine import Engine
from ...engine.recipes import render, variable_names
from ...values import Json
from ..http.bodies import MAX_BODY_BYTES
from ..http.endpoint import note_model
from ..http.replies import explained
from . import chat, replies
from .stdio import Stdio

Context: TypeAlias = ServerRequestContext[Any]

# The stateless revision requires these. For the others, the SDK leaves them out.
COMPLETE = {"resultType": "complete"}
UNCACHED = {**COMPLETE, "ttlMs": 0, "cacheScope": "private"}


class Handler(Server[None]):
    def __init__(self, engine: Engine, servers: ToolServers) -> None:
        super().__init__(
            "woollama-reference",
            version=version("woollama-conformance"),
            lifespan=lambda _: self._publishing_changes(),
            get_tool_input_schema=self._input_schema,
        )
        self._engine, self._servers, self._bus = engine, servers, InMemorySubscriptionBus()
        self.middleware[:] = [self._add_relayed_tools]  # In place of tracing, which nothing here collects.
        self.add_request_handler("tools/list", types.PaginatedRequestParams, self._list_tools)
        self.add_request_handler("tools/call", types.CallToolRequestParams, self._call_tool)
        self.add_request_handler("prompts/list", types.PaginatedRequestParams, self._list_prompts)
        self.add_request_handler("prompts/get", types.GetPromptRequestParams, self._get_prompt)
        self.add_request_handler(
            "subscriptions/listen", types.SubscriptionsListenRequestParams, ListenHandler(self._bus)
        )
        self.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self._announce_changes
        )

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def _announce_changes(self, context: Context, _: object) -> None:
        """Runs until the client's session ends."""
        async for _ in self._servers.changes():
            await context.session.send_tool_list_changed()

    @asynccontextmanager
    async def _publishing_changes(self) -> AsyncIterator[None]:
        async def publish() -> None:
            async for _ in self._servers.changes():
                await self._bus.publish(ToolsListChanged())

        publishing = asyncio.create_task(publish())
        try:
            yield
        finally:
            publishing.cancel()

    async def _list_tools(self, *_: object) -> Json:
        await self._servers.started()
        return {"tools": [chat.LISTING], **UNCACHED}

    async def _add_relayed_tools(self, ctx: Context, call_next: CallNext) -> Any:
        """Each was checked on arrival. In the handler's result, the SDK would check it on every request."""
        result: Any = await call_next(ctx)
        if ctx.method == "tools/list" and result:
            result["tools"] += self._servers.listings
        return result

    def _input_schema(self, name: str) -> Json | None:
        entry = self._servers.by_wire_name.get(name)
        return entry[0].tools[entry[1]]["inputSchema"] if entry else None

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> Json:
        if params.name != "chat" and params.name not in self._servers.by_wire_name:
            await self._servers.started(unless_offered=params.name)
            if params.name not in self._servers.by_wire_name:
                raise MCPError(types.INVALID_PARAMS, f"unknown tool {params.name[:200]!r}")
        if context.request:
            recipe = (params.arguments or {}).get("recipe") if params.name == "chat" else None
            note_model(context.request, f"woollama/{recipe}" if isinstance(recipe, str) else params.name)
        in_order = asyncio.Lock()

        async def report(progress: float, total: float | None, message: str | None) -> None:
            async with in_order:
                await context.session.report_progress(progress, total, message)

        on_progress = report if "progress_token" in (context.meta or {}) else None
        try:
            if params.name == "chat":
                result = await chat.call(self._engine, params.arguments or {}, on_progress)
            else:
                server, tool = self._servers.by_wire_name[params.name]
                result = await server.call(tool, params.arguments or {}, on_progress)
        except Exception as error:
            result = {"content": [{"type": "text", "text": explained(error).message}], "isError": True}
        if context.request and result.get("isError"):
            context.request.scope["ended"] = "tool-error"
        async with in_order:
            return result | COMPLETE

    async def _list_prompts(self, *_: object) -> Json:
        prompts = [
            {
                "name": name,
                "description": f"The system prompt of the recipe {name}, which runs on {recipe.inferencer}.",
                "arguments": [
                    {"name": variable, "description": recipe.variables.get(variable, Variable()).description}
                    for variable in variable_names(recipe)
                ],
            }
            for name, recipe in self._engine.recipes.items()
        ]
        return {"prompts": prompts, **UNCACHED}

    async def _get_prompt(self, _: Context, params: types.GetPromptRequestParams) -> Json:
        if params.name not in self._engine.recipes:
            raise MCPError(types.INVALID_PARAMS, f"unknown prompt {params.name[:200]!r}")
        text = render(self._engine.recipes[params.name], params.arguments)
        return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}], **COMPLETE}


@asynccontextmanager
async def over_http(engine: Engine, servers: ToolServers) -> AsyncIterator[ASGIApp]:
    """Origin and Host are the guard's business, as on every other route."""
    sessions = StreamableHTTPSessionManager(
        Handler(engine, servers),
        json_response=replies.JsonResponse(),  # type: ignore[arg-type]
        json_cancel_on_disconnect=True,
        max_request_body_size=MAX_BODY_BYTES,
    )
    async with sessions.run():
        yield sessions.handle_request


async def over_stdio(engine: Engine, servers: ToolServers) -> None:
    """Returns when the input ends."""
    handler, terminal = Handler(engine, servers), Stdio()
    async with stdio_server(terminal, terminal) as (incoming, outgoing):  # type: ignore[arg-type]
        await handler.run(incoming, outgoing, handler.create_initialization_options())
