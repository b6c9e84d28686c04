"""Requests that no HTTP library would send as they stand."""

import socket

from ...target import Router


def nested(depth: int) -> str:
    """JSON too deep for an encoder."""
    return "[" * depth + "]" * depth


def connect(router: Router) -> socket.socket:
    host, _, port = router.address.rpartition(":")
    return socket.create_connection((host, int(port)), router.journal.patience)


def post_raw(router: Router, head: str, body: bytes = b"") -> socket.socket:
    """A chat request with these further headers."""
    opening = (
        f"POST /v1/chat/completions HTTP/1.1\r\nhost: {router.address}\r\ncontent-type: application/json"
    )
    request = f"{opening}\r\n{head}\r\n\r\n".encode() + body
    router.journal.note("client", "router", request)
    connection = connect(router)
    connection.sendall(request)
    return connection
