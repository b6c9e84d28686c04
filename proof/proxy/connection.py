"""Carries one HTTP/1.1 connection through the rules of one side.

The two sides work alike. The caller is the one that sends requests: the client on one side, and the router
on the other. What no rule looks at passes as the same bytes, and so does all that is not valid HTTP. An end
that closes or resets its connection is seen to do the same at the other end.
"""

import asyncio
import socket
import struct
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote, unquote

import h11

from . import Exchange, Headers, Hook, Rule, Side
from .bodies import Rewriter, apply, changes, request_body

LONGEST_REWRITTEN = 16 << 20
"""A longer request passes unchanged, so that the router can still refuse it before its end."""
LONGEST_HEAD = 1 << 20


class _End:
    """One socket. It is no asyncio stream, since those lose what they have read when a reset follows."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self.was_reset = False
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    async def read(self) -> bytes:
        try:
            return await asyncio.get_running_loop().sock_recv(self._socket, 1 << 16)
        except OSError:
            self.was_reset = True
            return b""

    async def write(self, data: bytes) -> None:
        with suppress(OSError):  # The task that reads this socket finds out that its peer has gone.
            await asyncio.get_running_loop().sock_sendall(self._socket, data)

    def close(self, reset: bool) -> None:
        if reset:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._socket.close()


class _Reader:
    """Reads HTTP messages from one end, and keeps their bytes, so that they can be passed on as they came."""

    def __init__(self, end: _End) -> None:
        self._end = end
        self._parser = h11.Connection(h11.SERVER)
        self._unsent = b""

    async def begin(self) -> bool:
        """Wait for the first byte of the next message. Return False if the connection ends instead."""
        self._unsent = self._unsent or await self._end.read()
        return bool(self._unsent)

    def parse_with(self, parser: h11.Connection) -> None:
        self._parser = parser
        parser.receive_data(self._unsent)

    async def event(self) -> h11.Event:
        """Return the message's next part. Raise RemoteProtocolError if it is not HTTP, or is cut short."""
        while not isinstance(event := self._parser.next_event(), h11.Event):
            data = await self._end.read()
            if self._end.was_reset:
                raise h11.RemoteProtocolError("the connection was reset")
            self._unsent += data
            self._parser.receive_data(data)
        return event

    def take(self) -> bytes:
        """Return the bytes that were parsed since the last call."""
        parsed = len(self._unsent) - len(self._parser.trailing_data[0])
        taken, self._unsent = self._unsent[:parsed], self._unsent[parsed:]
        return taken

    async def pass_the_rest_to(self, other: _End) -> None:
        while await self.begin():
            await other.write(self._unsent)
            self._unsent = b""


class Connection:
    def __init__(self, caller: socket.socket, server: socket.socket, side: Side, rules: Sequence[Rule]):
        self._caller, self._server = _End(caller), _End(server)
        self._side = side
        self._rules = [rule for rule in rules if rule.hook.side == side]
        self._request_hook = Hook[f"{side}_REQUEST"]
        self._unanswered: deque[Exchange] = deque()

    async def carry(self) -> None:
        """Pass requests one way and replies the other, until either end has gone."""
        tasks = [asyncio.create_task(self._pass_requests()), asyncio.create_task(self._pass_replies())]
        try:
            for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()  # A rule's exception must reach the log, where a trial takes it for a crash.
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._caller.close(reset=self._server.was_reset)
            self._server.close(reset=self._caller.was_reset)

    async def _pass_requests(self) -> None:
        reader = _Reader(self._caller)
        with suppress(h11.RemoteProtocolError):
            while await reader.begin():
                await self._pass_request(reader)
        await reader.pass_the_rest_to(self._server)
        if self._unanswered:
            await apply(self._rules, Hook.CLIENT_DISCONNECT, self._unanswered[0])

    async def _pass_request(self, reader: _Reader) -> None:
        reader.parse_with(h11.Connection(h11.SERVER, LONGEST_HEAD))
        head = await reader.event()
        assert isinstance(head, h11.Request)
        path, mark, query = head.target.decode().partition("?")
        exchange = Exchange(head.method.decode(), unquote(path), _headers_of(head))
        self._unanswered.append(exchange)
        # A caller that sends `Expect` waits for the server's 100, so its request cannot be held back.
        held = bool(changes(self._rules, self._request_hook)) and "expect" not in exchange.request_headers
        length = int(exchange.request_headers.get("content-length", 0))
        event: h11.Event = head
        while not isinstance(event, h11.EndOfMessage):
            held = held and max(length, len(exchange.request_body)) <= LONGEST_REWRITTEN
            if not held:
                await self._server.write(reader.take())
            if isinstance(event := await reader.event(), h11.Data):
                exchange.request_body += event.data
        original = reader.take()
        rewritten = await self._rewritten(exchange, mark + query) if held else None
        await self._server.write(rewritten or original)

    async def _rewritten(self, exchange: Exchange, query: str) -> bytes | None:
        """Apply the rules to a whole request. Return its new bytes, or None if they changed nothing."""
        before = exchange.path, dict(exchange.request_headers), bytes(exchange.request_body)
        await apply(self._rules, self._request_hook, exchange)
        body, headers = request_body(exchange), exchange.request_headers
        if (exchange.path, headers, body) == before:
            return None
        del headers["transfer-encoding"]
        headers["content-length"] = str(len(body))
        return _head(f"{exchange.method} {quote(exchange.path)}{query} HTTP/1.1", headers) + body

    async def _pass_replies(self) -> None:
        reader = _Reader(self._server)
        with suppress(h11.RemoteProtocolError):
            while await reader.begin() and self._unanswered:
                if not await self._pass_reply(reader, self._unanswered[0]):
                    return
                self._unanswered.popleft()
        await reader.pass_the_rest_to(self._caller)

    async def _pass_reply(self, reader: _Reader, exchange: Exchange) -> bool:
        """Pass one reply. Return False if it was left unfinished, which must break the connection."""
        parser = h11.Connection(h11.CLIENT, LONGEST_HEAD)
        parser.send(h11.Request(method=exchange.method, target="/", headers=[("host", "any")]))
        reader.parse_with(parser)
        while not isinstance(head := await reader.event(), h11.Response):
            await self._caller.write(reader.take())  # This is a reply such as 100 Continue.
        if not any(rule.hook.acts_on_replies for rule in self._rules):
            while not isinstance(head, h11.EndOfMessage):
                await self._caller.write(reader.take())
                head = await reader.event()
            await self._caller.write(reader.take())
            return True

        reader.take()
        exchange.status, exchange.headers = head.status_code, _headers_of(head)
        rewriter = Rewriter(exchange, self._rules, self._side)
        await apply(self._rules, Hook.CLIENT_HEAD, exchange)
        # The rules may change the body's length, so every body is sent in chunks, one for each write.
        has_body = exchange.method != "HEAD" and exchange.status not in (204, 304)
        if has_body:
            del exchange.headers["content-length"]
            exchange.headers["transfer-encoding"] = "chunked"
        await self._caller.write(_head(f"HTTP/1.1 {exchange.status} ", exchange.headers))
        while not exchange.ended:
            try:
                event = await reader.event()
            except h11.RemoteProtocolError:
                return False
            reader.take()
            exchange.ended = isinstance(event, h11.EndOfMessage)
            for write in rewriter.feed(bytes(event.data) if isinstance(event, h11.Data) else b""):
                await self._caller.write(b"%x\r\n%b\r\n" % (len(write), write) if has_body else b"")
            if exchange.aborted:
                return False
        await self._caller.write(b"0\r\n\r\n" if has_body else b"")
        return True


def _headers_of(head: h11.Request | h11.Response) -> Headers:
    return Headers((name.decode(), value.decode("latin-1")) for name, value in head.headers)


def _head(first_line: str, headers: Headers) -> bytes:
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items())]
    return "".join(f"{line}\r\n" for line in [*lines, ""]).encode("latin-1")
