"""The reply to one HTTP request on MCP: plain JSON if that is enough, and else a stream of events."""

import asyncio
from collections.abc import Callable

from starlette.types import Receive, Scope, Send

from ...mcp_protocol import messages
from ...values import Json

PING_SECONDS = 15
"""A reply that is silent for this long gets a comment, so that proxies keep waiting."""
MAX_UNSENT_BYTES = 64 << 20
"""A client that leaves this much unread loses further notifications. It still gets its responses."""

_EVENT = b"event: %b\ndata: %b\n\n"
_JSON = [(b"content-type", b"application/json")]
_EVENTS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
STATELESS_STATUS = {
    messages.METHOD_NOT_FOUND: 404,
    messages.HEADER_MISMATCH: 400,
    messages.MISSING_CAPABILITY: 400,
    messages.UNSUPPORTED_REVISION: 400,
}


class Outbox:
    """Collects messages for a client. As an ASGI application, it sends them until the response has come."""

    seconds_to_first_ping = PING_SECONDS
    _connection: Scope | None = None

    def __init__(self, on_abort: Callable[[], None], *, can_stream: bool = True) -> None:
        self.headers: list[tuple[bytes, bytes]] = []
        self.is_stateless = False
        self.is_done = False
        self.response: Json | list[Json] | None = None
        self._on_abort, self._can_stream = on_abort, can_stream
        self._events: list[bytes] = []
        self._unsent_bytes = 0
        self._wake: asyncio.Future[None] | None = None

    @property
    def is_full(self) -> bool:
        return self._unsent_bytes >= MAX_UNSENT_BYTES

    def send(self, data: bytes) -> None:
        if not self.is_full:
            self.add(data)

    def add(self, data: bytes, name: bytes = b"message") -> None:
        """Send an event that must not be lost, however much is unread."""
        if not self.is_done:
            self._events.append(_EVENT % (name, data))
            self._unsent_bytes += len(data)
            self._wake_up()

    def ping(self) -> None:
        self._events.append(b": ping\n\n")
        self._wake_up()

    def respond(self, response: Json | list[Json] | None) -> None:
        """End the reply, with a response or without."""
        self.is_done, self.response = True, response
        self._wake_up()

    def _wake_up(self) -> None:
        if self._wake and not self._wake.done():
            self._wake.set_result(None)

    async def _wait(self, seconds: float) -> None:
        if self._events or self.is_done:
            return
        loop = asyncio.get_running_loop()
        self._wake = loop.create_future()
        timer = loop.call_later(seconds, self.ping) if self._can_stream else None
        try:
            await self._wake
        finally:
            if timer:
                timer.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._wait(self.seconds_to_first_ping)
        except asyncio.CancelledError:
            self._abort()
            raise
        if self.response is not None and not self._events:
            await self._send_json(scope, send)
        else:
            await self._send_events(scope, send)
        match self.response:
            case {"result": {"isError": flag}} if messages.encode(flag) == b"true":
                scope.setdefault("ended", "tool-error")

    async def _send_json(self, scope: Scope, send: Send) -> None:
        status, body = 200, messages.encode(self.response)
        match self.response:
            case {"error": {"code": code}} if self.is_stateless:
                status = STATELESS_STATUS.get(code, 200)
        headers = [*_JSON, (b"content-length", b"%d" % len(body)), *self.headers]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _send_events(self, scope: Scope, send: Send) -> None:
        """Stream until the response has come, or until a newer connection of the client takes over."""
        self._connection = scope
        try:
            await send({"type": "http.response.start", "status": 200, "headers": _EVENTS + self.headers})
            scope["streaming"] = True
            while self._connection is scope and not self.is_done:
                await send({"type": "http.response.body", "body": self._take(), "more_body": True})
                if self._connection is scope:
                    await self._wait(PING_SECONDS)
        except asyncio.CancelledError:  # The client has gone, or the router is shutting down.
            if self._connection is not scope or ("ended" in scope and self._on_disconnect()):
                return
            self._abort()
        if self._connection is scope and self.response is not None:
            self._events.append(_EVENT % (b"message", messages.encode(self.response)))
        await send({"type": "http.response.body", "body": self._take() if self._connection is scope else b""})

    def _abort(self) -> None:
        """Stop the work, unless it has ended. After that, another request may be using its id."""
        if not self.is_done:
            self._on_abort()

    def _take(self) -> bytes:
        """Return the events that wait, for the connection to send them."""
        body, self._unsent_bytes = b"".join(self._events), 0
        self._events.clear()
        return body

    def _on_disconnect(self) -> bool:
        """Return whether the work goes on without a connection."""
        return False
