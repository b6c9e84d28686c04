"""One client's connection: uvicorn's HTTP/1.1 protocol, with the limits that it lacks.

uvicorn has no setting for any of this, so the class below uses its inner parts. pyproject.toml pins uvicorn
to one minor version for that reason, and reference/tests/test_connections.py tries each addition.

The router is crowded while more than 1,024 requests, or a quarter of the limit on open files, are unfinished.
While the unfinished request lines and headers take 64 MiB together, one over 8 KiB gets 503.
"""

import asyncio
import resource
from collections.abc import Iterable

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 1 << 20
MAX_UNFINISHED_HEAD_BYTES = 64 << 20
"""The limit for all connections together. Past it, a head that is longer than a usual one is refused."""
USUAL_HEAD_BYTES = 8 << 10
REQUEST_TIMEOUT = 30
"""Seconds in which a client must finish its request, or send MIN_PROGRESS_BYTES more of its body."""
MIN_PROGRESS_BYTES = 16 << 10
MAX_UNFINISHED = 1024
"""With more unfinished requests than this, or than a quarter of our descriptors, the timeout is shorter."""
CROWDED_REQUEST_TIMEOUT = 3
UNREAD_REPLY_TIMEOUT = 600

_BUSY = (
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 2\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
)


class Connection(HttpToolsProtocol):
    _all_head_bytes = 0
    """The sum of `_counted_head_bytes` over all connections."""
    _counted_head_bytes = 0
    _head_bytes = 0
    _body_bytes = 0
    _requests = 0
    _progress: object = None
    _stalled_seconds = 0

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)  # The parser's callbacks reset this, unless the head goes on.
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                if self.scope["method"] == "CONNECT":
                    return self.send_400_response("This router is not a proxy.")
                data = self._decline_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError:
                return self.send_400_response("The request is not valid HTTP.")
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The request's head is over the limit of {MAX_HEAD_BYTES >> 20} MiB.")
        elif self._head_bytes or self._counted_head_bytes:
            self._count_head(self._head_bytes)
        return None

    def _count_head(self, size: int) -> None:
        Connection._all_head_bytes += size - self._counted_head_bytes
        self._counted_head_bytes = size
        if size > USUAL_HEAD_BYTES and Connection._all_head_bytes > MAX_UNFINISHED_HEAD_BYTES:
            self.transport.write(_BUSY)
            self.transport.close()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._body_bytes += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = self._body_bytes = 0
        self._requests += 1
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._count_head(0)
        # After a reset uvicorn leaves this timer running, which keeps the connection and its last request.
        self._unset_keepalive_if_required()

    def _should_upgrade(self) -> bool:
        """Keep uvicorn from starting a request that offers an upgrade, since it will be parsed again."""
        return True

    def _decline_upgrade(self) -> bytes:
        """Start a new parser, and return the request's head without its `Upgrade` header.

        Java's client offers HTTP/2 with each request. A server may ignore the offer, but httptools takes all
        that follows such a head for the new protocol, and so would lose the body.
        """
        method, version = self.scope["method"].encode(), self.scope["http_version"].encode()
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn sets up its own.
        headers = (b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, b"".join(headers))

    def awaits_request(self) -> bool:
        """Tell whether the client owes us a request or the rest of one. Between requests it owes nothing."""
        if self.cycle is None or self.cycle.response_complete:
            return self.timeout_keep_alive_task is None
        return self.cycle.more_body and not self.flow.read_paused

    def count_second(self, request_timeout: int) -> None:
        """Close the connection if it has waited too long for its client to write or to read."""
        if unsent := self.transport.get_write_buffer_size():
            progress, timeout = (self._requests, "reading", unsent), UNREAD_REPLY_TIMEOUT
        elif self.awaits_request():
            # The body of a request that has been refused is thrown away, and earns no more time.
            wanted = self._body_bytes if self.cycle and not self.cycle.response_complete else 0
            progress, timeout = (self._requests, "writing", wanted // MIN_PROGRESS_BYTES), request_timeout
        else:
            self._progress = None
            return
        self._stalled_seconds = self._stalled_seconds + 1 if progress == self._progress else 0
        self._progress = progress
        if self._stalled_seconds >= timeout:
            self.transport.abort()


async def close_stalled(connections: Iterable[object]) -> None:
    """Look at every connection once a second. A timer for each would add to the cost of every request."""
    while True:
        await asyncio.sleep(1)
        _count_second([connection for connection in connections if isinstance(connection, Connection)])


def _count_second(connections: list[Connection]) -> None:
    crowd = min(MAX_UNFINISHED, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)
    is_crowded = sum(connection.awaits_request() for connection in connections) > crowd
    for connection in connections:
        connection.count_second(CROWDED_REQUEST_TIMEOUT if is_crowded else REQUEST_TIMEOUT)
