"""The proxy between the client and the router, as ASGI middleware."""

from collections.abc import Sequence

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import Exchange, Hook, Rule
from .bodies import Rewriter, apply, changes, request_body

LONGEST_REWRITTEN = 16 << 20
"""A longer request passes unchanged, so that the router can still refuse it before its end."""


def in_front_of(app: ASGIApp, rules: Sequence[Rule]) -> ASGIApp:
    async def proxied(scope: Scope, receive: Receive, send: Send) -> None:
        # This comes first, since it gives the scope a new list of headers, and rules must edit that one.
        length = int(Headers(scope=scope).get("content-length", 0))
        passage = _Passage(scope, receive, send, rules)
        if changes(rules, Hook.CLIENT_REQUEST) and length <= LONGEST_REWRITTEN:
            await passage.rewrite_request()
        await app(scope, passage.receive, passage.send)

    return proxied


class _Passage:
    """Carries one exchange through the proxy."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, rules: Sequence[Rule]) -> None:
        self._scope, self._receive, self._send, self._rules = scope, receive, send, rules
        self._exchange = Exchange(scope["method"], scope["path"], MutableHeaders(scope=scope))
        self._read_ahead: Message | None = None

    async def rewrite_request(self) -> None:
        exchange = self._exchange
        while (message := await self.receive()).get("more_body"):
            if len(exchange.request_body) > LONGEST_REWRITTEN:
                self._read_ahead = {**message, "body": bytes(exchange.request_body)}
                return
        if message["type"] == "http.request":
            await apply(self._rules, Hook.CLIENT_REQUEST, exchange)
            message = {**message, "body": request_body(exchange)}
            exchange.request_headers["content-length"] = str(len(message["body"]))
            self._scope["path"] = exchange.path
        self._read_ahead = message

    async def receive(self) -> Message:
        if message := self._read_ahead:
            self._read_ahead = None
            return message
        message = await self._receive()
        self._exchange.request_body += message.get("body", b"")
        if message["type"] == "http.disconnect":
            await apply(self._rules, Hook.CLIENT_DISCONNECT, self._exchange)
        return message

    async def send(self, message: Message) -> None:
        exchange = self._exchange
        if message["type"] == "http.response.start":
            exchange.status = message["status"]
            exchange.headers = MutableHeaders(raw=list(message["headers"]))
            del exchange.headers["content-length"]
            self._rewriter = Rewriter(exchange, self._rules, "CLIENT")
            await apply(self._rules, Hook.CLIENT_HEAD, exchange)
            await self._send({**message, "status": exchange.status, "headers": exchange.headers.raw})
        elif not exchange.aborted:
            exchange.ended = not message.get("more_body")
            for write in self._rewriter.feed(message.get("body", b"")):
                await self._send({"type": "http.response.body", "body": write, "more_body": True})
            # The server breaks the connection of a reply that is left unfinished.
            if exchange.ended and not exchange.aborted:
                await self._send({"type": "http.response.body"})
