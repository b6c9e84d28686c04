"""Decides who may talk to the router, before any route sees the request."""

import hmac
import os
from functools import lru_cache

from starlette.types import ASGIApp, Receive, Scope, Send

from ...config import is_loopback
from ...config.settings import ADDRESS
from ...errors import InferenceError
from .bodies import MAX_BODY_BYTES, too_large
from .replies import error_reply


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = os.fsencode(token or "")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope)
        await (error_reply(refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> InferenceError | None:
        headers = dict(scope["headers"])
        # A web page can reach loopback, directly or by pointing its own name there.
        if (origin := headers.get(b"origin")) is not None and not _is_local(origin.partition(b"://")[2]):
            return InferenceError("permission_error", "requests from a web page on another host are refused")
        on_tcp = scope["server"][1] is not None  # The socket's file mode already limits it to its owner.
        if on_tcp and self._token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._token):
                message = "send the value of WOOLLAMA_TOKEN as the API key: `Authorization: Bearer ...`"
                return InferenceError("authentication_error", message, headers={"WWW-Authenticate": "Bearer"})
        elif on_tcp and not _is_local(headers.get(b"host", b"localhost")):
            message = "the Host header must name loopback; set WOOLLAMA_TOKEN to serve other names"
            return InferenceError("permission_error", message)
        return too_large() if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES else None


@lru_cache(maxsize=64)
def _is_local(authority: bytes) -> bool:
    match = ADDRESS.fullmatch(authority.decode("latin-1").lower())
    return match is not None and is_loopback(match[1] or match[2])
