"""Replies: JSON, errors and server-sent events."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ...errors import NO_RETRY, InferenceError

_MAX_UNSENT_BYTES = 64 << 10
_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
STREAM_START = {"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS}
log = logging.getLogger(__name__)


def json_reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def error_reply(error: InferenceError) -> Response:
    return json_reply(error.payload, error.status, error.headers)


def sse(value: object, name: str = "") -> bytes:
    data = b"data: %b\n\n" % msgspec.json.encode(value)
    return b"event: %b\n%b" % (name.encode(), data) if name else data


def explained(error: BaseException) -> InferenceError:
    """Any failure as something a client can be told."""
    if isinstance(error, InferenceError):
        return error
    if isinstance(error, asyncio.CancelledError):  # Or the client has gone, and hears nothing.
        return InferenceError("server_error", "the router is shutting down", status=503)
    if isinstance(error, RecursionError):
        return InferenceError("invalid_request_error", "the request is nested too deeply")
    log.error("a request failed", exc_info=error)
    return InferenceError("server_error", "the router has a bug; its log has the details", headers=NO_RETRY)


class EventStream:
    """A reply of server-sent events.

    The status waits for the first chunk, so a failure before it is a plain HTTP error. One after it is
    a last event that holds the error.
    """

    def __init__(self, chunks: AsyncGenerator[bytes]) -> None:
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unsent = bytearray()

        async def flush() -> None:
            # This runs only once the producer has to wait, so chunks that come together go together.
            while unsent:
                body = bytes(unsent)
                unsent.clear()
                await send({"type": "http.response.body", "body": body, "more_body": True})

        async with aclosing(self._chunks) as chunks:
            unsent += await anext(chunks)
            await send(STREAM_START)
            scope["streaming"] = True
            flushing = asyncio.create_task(flush())
            try:
                async for chunk in chunks:
                    unsent += chunk
                    if flushing.done():
                        flushing = asyncio.create_task(flush())
                    if len(unsent) > _MAX_UNSENT_BYTES:
                        await flushing
            except (Exception, asyncio.CancelledError) as error:
                failure = explained(error)
                scope.setdefault("ended", failure.kind)
                unsent += sse(failure.payload)
        rest = bytes(unsent)
        unsent.clear()
        await flushing
        await send({"type": "http.response.body", "body": rest})
