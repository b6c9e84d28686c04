"""Bounds the memory that all open requests take together, and decompresses their bodies on the way in.

A stored history that a request loads counts like its body. Each request counts 32 KiB extra, so at most 8,192
are open.
"""

from msgspec import json
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...errors import InferenceError, busy
from .bodies import MAX_BODY_BYTES, too_large
from .compression import Decompressor
from .replies import error_reply

MAX_OPEN_BYTES = 256 << 20
REQUEST_OVERHEAD_BYTES = 32 << 10
"""What a request counts for beside its body, so that the same limit also bounds how many are open."""
LARGE_BODY_BYTES = 1 << 20
MAX_OPEN_BYTES_FOR_LARGE = 160 << 20
"""A large body is refused earlier, so that a few of them cannot lock out every ordinary request."""


class Intake:
    """Counts each body as it arrives and until its reply has ended. Past the limit, a request gets a 503.

    A route sees that refusal as an InferenceError from `receive`, before it has done anything. A declared
    length reserves nothing, or a client could take the whole allowance without sending a byte.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._open_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            decompressor = self._admit(scope)
        except InferenceError as refusal:
            return await error_reply(refusal)(scope, receive, send)
        size = 0

        def count(more: int) -> None:
            nonlocal size
            size += more
            self._open_bytes += more
            limit = MAX_OPEN_BYTES_FOR_LARGE if size > LARGE_BODY_BYTES else MAX_OPEN_BYTES
            if self._open_bytes > limit:
                raise _busy(limit)

        async def counting_receive() -> Message:
            message = await receive()
            if "body" not in message:
                return message
            if decompressor:
                message["body"] = decompressor.feed(message["body"], is_last=not message["more_body"])
            if size + len(message["body"]) > MAX_BODY_BYTES:
                raise too_large()
            count(len(message["body"]))
            return message

        scope["count"] = count
        self._open_bytes += REQUEST_OVERHEAD_BYTES
        try:
            return await self._app(scope, counting_receive, send)
        finally:
            self._open_bytes -= REQUEST_OVERHEAD_BYTES + size

    def _admit(self, scope: Scope) -> Decompressor | None:
        """Raise if the headers are enough to refuse the request. Return the decompressor that it needs."""
        codings = []
        for name, value in scope["headers"]:
            if name == b"content-length" and int(value) > MAX_BODY_BYTES:
                raise too_large()
            if name == b"content-encoding" and value.lower() not in (b"", b"identity"):
                codings.append(value.decode("latin-1").lower())
        if self._open_bytes + REQUEST_OVERHEAD_BYTES > MAX_OPEN_BYTES:
            raise _busy(MAX_OPEN_BYTES)
        return Decompressor(", ".join(codings)) if codings else None


def count_loaded(request: Request, value: object) -> None:
    """Count what a request has loaded from the router's state, since a short body can name a long history."""
    request.scope["count"](len(json.encode(value)))


def _busy(limit: int) -> InferenceError:
    message = f"the router is busy: its open requests are over the limit of {limit >> 20} MiB; try again"
    return busy(message, 2)
