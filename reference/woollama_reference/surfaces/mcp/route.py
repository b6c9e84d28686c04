"""/mcp. Its handler, and the slow import of the SDK, wait for the first request."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress

from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ... import lazy
from ...downstream import ToolServers
from ...engine import Engine
from ...errors import InferenceError
from ..http.bodies import check_limits, read_body
from ..http.replies import error_reply
from . import replies


class McpRoute(AbstractAsyncContextManager["McpRoute"]):
    def __init__(self, engine: Engine, servers: ToolServers) -> None:
        self._parts = engine, servers
        self._app: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()
        self._serving: asyncio.Task[None] | None = None
        self.routes = [Route(path, self) for path in ("/mcp", "/mcp/")]

    async def __aexit__(self, *_: object) -> None:
        if self._serving:
            self._serving.cancel()
            await asyncio.wait([self._serving])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._serving = self._serving or asyncio.create_task(self._serve())
        # At shutdown, clients still hold their event streams open.
        with suppress(asyncio.CancelledError, ClientDisconnect):
            try:
                check_limits(body := await read_body(receive))
            except InferenceError as refusal:
                return await error_reply(refusal)(scope, receive, send)
            unread: list[Message] = [{"type": "http.request", "body": body}]

            async def receive_again() -> Message:
                return unread.pop() if unread else await receive()

            app = await asyncio.shield(self._app)
            return await replies.reply(app, body, scope, receive_again, send)

    async def _serve(self) -> None:
        mcp = await lazy.load(".server", __package__)
        async with mcp.over_http(*self._parts) as app:
            self._app.set_result(app)
            await asyncio.Event().wait()
