"""HTTP/1.1 on a plain socket. Each request has a connection of its own, so a disconnect ends one exchange.

A general HTTP client costs several times as much as the router's work on a request, and a run sends tens of
thousands. So this module only writes the request, and leaves the reply's syntax to httptools.
"""

import socket
import ssl
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import httptools
import httpx

LARGEST_HEAD = 1 << 20
LARGEST_BODY = 64 << 20


class Broken(Exception):
    """The connection failed, or what came over it is not HTTP."""


class Request(NamedTuple):
    method: str
    url: httpx.URL
    headers: dict[str, str | tuple[str, ...]]
    """Their names are in lower case."""
    content: bytes


class Head(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]


class Transport:
    """Opens connections to a router: at a request's URL, or else on a unix socket."""

    def __init__(self, unix_socket: Path | None = None) -> None:
        self._unix_socket = unix_socket

    def connect(self, url: httpx.URL, timeout: float | None) -> socket.socket:
        if self._unix_socket:
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(timeout)
            connection.connect(str(self._unix_socket))
            return connection
        is_secure = url.scheme == "https"
        connection = socket.create_connection((url.host, url.port or (443 if is_secure else 80)), timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return _tls().wrap_socket(connection, server_hostname=url.host) if is_secure else connection

    def encode(self, request: Request) -> bytes:
        headers = {"host": request.url.netloc.decode(), **request.headers}
        if request.content or request.method in ("POST", "PUT", "PATCH"):
            headers["content-length"] = str(len(request.content))
        lines = [f"{request.method} {request.url.raw_path.decode()} HTTP/1.1"]
        for name, value in headers.items():
            lines += (f"{name}: {each}" for each in ((value,) if isinstance(value, str) else value))
        if any("\n" in line or "\r" in line for line in lines):
            raise Broken("a header of the request holds a line break")
        return "\r\n".join([*lines, "", ""]).encode() + request.content

    def exchange(
        self, request: Request, on_connect: Callable[[socket.socket], None], seconds: float | None
    ) -> Iterator[Head | bytes]:
        """Send a request. Yield the head of its reply, and then the pieces of the body as they arrive.

        Raise Broken, or TimeoutError if all of that takes longer than `seconds`. The caller gets the socket
        through `on_connect`, and must close it.
        """
        deadline = time.monotonic() + (seconds or 0)
        parser = _Parser(has_body=request.method != "HEAD")
        try:
            on_connect(connection := self.connect(request.url, seconds))
            with suppress(ConnectionError):  # A router may answer, and close, before it has read everything.
                connection.sendall(self.encode(request))
            while not parser.is_complete:
                if seconds:
                    if (left := deadline - time.monotonic()) <= 0:
                        raise TimeoutError
                    connection.settimeout(left)
                yield from parser.feed(connection.recv(1 << 16))
        except OSError as error:
            if seconds and isinstance(error, TimeoutError):
                raise
            raise Broken(error) from None


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class _Parser:
    """Reads one reply. httptools calls the methods whose names start with `on_`."""

    def __init__(self, has_body: bool) -> None:
        self.is_complete = False
        self._has_body = has_body
        self._parser = httptools.HttpResponseParser(self)
        self._headers: list[tuple[bytes, bytes]] = []
        self._has_head = self._ends_at_close = False
        self._bytes_without_progress = 0
        self._decompressor: zlib._Decompress | None = None
        self._heads: list[Head] = []
        self._body = bytearray()

    def feed(self, data: bytes) -> Iterator[Head | bytes]:
        """Yield what these bytes add to the reply. Empty bytes mean that the connection has closed."""
        if not data and not self._ends_at_close:
            raise Broken("it was closed in the middle of the reply" if self._has_head else "it was closed")
        self.is_complete = not data
        self._bytes_without_progress += len(data)
        flaw = None
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            flaw = error.__context__ or error
        while self._heads:
            yield self._heads.pop()
        if self._body:
            yield bytes(self._body)
            self._body.clear()
        if flaw and not self.is_complete:
            raise Broken(f"the reply is not valid HTTP: {flaw}")
        if self._bytes_without_progress > LARGEST_HEAD:
            raise Broken(f"the reply's headers go on past {LARGEST_HEAD >> 20} MiB")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._has_head:
            self._headers.append((name.lower(), value.strip()))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if self._has_head:
            return  # This is a second reply, which nobody asked for.
        if status < 200:  # An interim reply, such as 100 Continue.
            self._headers.clear()
            return
        self._heads.append(Head(status, self._headers))
        self._has_head, self.is_complete, self._bytes_without_progress = True, not self._has_body, 0
        headers = dict(self._headers)
        self._ends_at_close = b"content-length" not in headers and b"transfer-encoding" not in headers
        if headers.get(b"content-encoding", b"").lower() in (b"gzip", b"deflate"):
            self._decompressor = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)  # It reads both formats.

    def on_body(self, body: bytes) -> None:
        if not self.is_complete:
            self._bytes_without_progress = 0
            self._body += (
                self._decompressor.decompress(body, LARGEST_BODY + 1) if self._decompressor else body
            )

    def on_message_complete(self) -> None:
        self.is_complete = self._has_head
