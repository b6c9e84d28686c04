"""Replies: JSON, errors and server-sent events."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing

import msgspec
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ... import effects
from ...dialects.framing import sse
from ...dialects.messages.errors import envelope
from ...errors import NO_RETRY, InferenceError
from ...nesting import MAX_DEPTH

_NEVER = 1e9
_PAUSE_SECONDS = 0.0005
_MAX_UNSENT_BYTES = 64 << 10
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # Otherwise nginx holds the events back.
]
STREAM_START = {"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS}
log = logging.getLogger(__name__)


def json_reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def speaks_messages(scope: Scope) -> bool:
    """Tell whether the request comes from a client of Anthropic's API. Some routes serve both kinds."""
    return scope["path"].startswith("/v1/messages") or b"anthropic-version" in dict(scope["headers"])


def error_reply(error: InferenceError) -> ASGIApp:
    """Reply with the error, in the envelope that the client understands."""

    async def reply(scope: Scope, receive: Receive, send: Send) -> None:
        body = envelope(error) if speaks_messages(scope) else error.payload
        await json_reply(body, error.status, error.headers)(scope, receive, send)

    return reply


def explained(error: BaseException) -> InferenceError:
    """Turn any failure into one that a client can be told. After an effect, it invites no retry."""
    if isinstance(error, InferenceError):
        failure = error
    elif isinstance(error, asyncio.CancelledError):  # If the client has gone instead, it hears nothing.
        failure = InferenceError("server_error", "the router is shutting down", status=503)
    elif isinstance(error, RecursionError):
        failure = InferenceError(
            "invalid_request_error", f"the body is nested more than {MAX_DEPTH} levels deep"
        )
    else:
        log.error("a request failed", exc_info=error)
        message = "the router has a bug; its log has the details"
        failure = InferenceError("server_error", message, headers=NO_RETRY)
    return effects.final(failure)


class EventStream:
    """Replies with server-sent events.

    The status waits for the first chunk, so a failure before it is a plain HTTP error. A later failure is
    a last event, which `failed` encodes. A quiet stream gets `keep_alive`, even before its first chunk.
    `headers` are read when the status goes out, so the producer may add to them until its first chunk.
    """

    def __init__(
        self,
        chunks: AsyncGenerator[bytes],
        failed: Callable[[InferenceError], bytes] = lambda error: sse(error.payload),
        keep_alive: bytes = b": keep-alive\n\n",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.chunks = chunks
        self._failed = failed
        self._keep_alive = keep_alive
        self.headers = headers
        self._unsent = bytearray()
        self._flushing: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._send = scope, send
        self._loop = asyncio.get_running_loop()
        self._last_sent = self._loop.time()
        self._interval: float = scope.get("keep_alive") or _NEVER
        self._timer = self._loop.call_later(self._interval, self._keep_alive_if_quiet)
        try:
            async with aclosing(self.chunks) as chunks:
                async for chunk in chunks:
                    if self._is_idle():
                        await send({"type": "http.response.body", "body": chunk, "more_body": True})
                        self._last_sent = self._loop.time()
                        continue
                    flushing = self._write(chunk)
                    if len(self._unsent) > _MAX_UNSENT_BYTES:
                        await flushing  # A slow client slows the provider down.
        except (Exception, asyncio.CancelledError) as error:
            if "streaming" not in scope:
                raise
            failure = explained(error)
            scope.setdefault("ended", failure.kind)
            self._unsent += self._failed(failure)
        finally:
            self._timer.cancel()
        rest = self._take_unsent()
        if self._flushing:
            await self._flushing
        await send({"type": "http.response.body", "body": rest})

    def _is_idle(self) -> bool:
        """Tell whether the stream has begun and then paused, as a model's does between two tokens.

        The next chunk then probably comes alone. A task that waits for more would only add to its cost.
        """
        return (
            self._flushing is not None
            and self._flushing.done()
            and self._loop.time() - self._last_sent > _PAUSE_SECONDS
        )

    def _write(self, chunk: bytes) -> asyncio.Task[None]:
        """Queue a chunk. It goes once the producer has to wait, so chunks that come together go together."""
        self._unsent += chunk
        if self._flushing is None or self._flushing.done():
            self._scope["streaming"] = True
            self._flushing = asyncio.create_task(self._flush(first=self._flushing is None))
        return self._flushing

    async def _flush(self, first: bool) -> None:
        if first:
            headers = [(name.encode(), value.encode()) for name, value in (self.headers or {}).items()]
            await self._send(STREAM_START | {"headers": _STREAM_HEADERS + headers})
        while self._unsent:
            await self._send({"type": "http.response.body", "body": self._take_unsent(), "more_body": True})
        self._last_sent = self._loop.time()

    def _take_unsent(self) -> bytes:
        unsent = bytes(self._unsent)
        self._unsent.clear()
        return unsent

    def _keep_alive_if_quiet(self) -> None:
        wait = self._last_sent + self._interval - self._loop.time()
        if wait <= 0 and not self._unsent:
            self._write(self._keep_alive)
        self._timer = self._loop.call_later(wait if wait > 0 else self._interval, self._keep_alive_if_quiet)
