"""Chooses for each MCP request between a JSON reply and a stream, which costs the SDK five times as much.

The SDK does so itself in the stateless revision. For sessions it has one setting, read on each request.
"""

import asyncio
from contextvars import ContextVar

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..http.replies import STREAM_START

PING_SECONDS = 15

_in_json: ContextVar[bool] = ContextVar("in_json")


class JsonResponse:
    """The SDK's `json_response` setting."""

    def __bool__(self) -> bool:
        return _in_json.get(False)


async def reply(app: ASGIApp, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
    """JSON if no progress was asked for. A slow reply becomes a stream, so that proxies keep waiting."""
    headers = dict(scope["headers"])
    in_session = b"mcp-session-id" in headers and b"text/event-stream" in headers.get(b"accept", b"")
    _in_json.set(in_session and b'"progressToken"' not in body)
    if not _in_json.get():
        return await app(scope, receive, send)
    streaming = False

    async def ping() -> None:
        nonlocal streaming
        await asyncio.sleep(PING_SECONDS)
        await send(STREAM_START)
        streaming = True
        while True:
            await send({"type": "http.response.body", "body": b": ping\n\n", "more_body": True})
            await asyncio.sleep(PING_SECONDS)

    async def answer(message: Message) -> None:
        pinging.cancel()
        if not streaming:
            await send(message)
        elif "body" in message:
            await send({**message, "body": b"data: %b\n\n" % message["body"]})

    pinging = asyncio.create_task(ping())
    try:
        await app(scope, receive, answer)
    finally:
        pinging.cancel()
