"""Sends requests over a plain socket, because an HTTP library would change or refuse them."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPResponse

from ...target import Router
from ..messages import HI


def nested(depth: int) -> str:
    """Build nested JSON as text, because an encoder would refuse this depth."""
    return "[" * depth + "]" * depth


def connect(router: Router) -> socket.socket:
    host, _, port = router.address.rpartition(":")
    return socket.create_connection((host, int(port)), router.journal.timeout)


def post_raw(router: Router, head: str, body: bytes = b"") -> socket.socket:
    """Send a chat request with these extra headers over a plain socket."""
    opening = (
        f"POST /v1/chat/completions HTTP/1.1\r\nhost: {router.address}\r\ncontent-type: application/json"
    )
    request = f"{opening}\r\n{head}\r\n\r\n".encode() + body
    router.journal.note("client", "router", request)
    connection = connect(router)
    connection.sendall(request)
    return connection


@contextmanager
def long_stream(router: Router, model: str) -> Iterator[HTTPResponse]:
    """Request a stream that the case reads itself, because the suite's client refuses one so long."""
    body = json.dumps({"model": model, "messages": HI, "stream": True}).encode()
    with (
        post_raw(router, f"content-length: {len(body)}", body) as connection,
        HTTPResponse(connection) as reply,
    ):
        reply.begin()
        yield reply
