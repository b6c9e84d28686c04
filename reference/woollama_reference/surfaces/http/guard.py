"""Decides who may talk to the router, before any route sees the request."""

import hmac
import os
import re
from functools import lru_cache

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from ...config import is_loopback
from ...config.settings import ADDRESS
from ...errors import InferenceError
from .replies import error_reply


class Guard:
    """Checks a request's origin, and then its token or, if none is set, its host.

    Any web page can send requests to loopback. Its browser then adds an `Origin` header, unless the page has
    pointed its own name at loopback, in which case that name is in the `Host` header.
    """

    def __init__(self, app: ASGIApp, token: str | None, origins: str) -> None:
        self._app = app
        self._token = os.fsencode(token or "")
        self._origins = re.compile(origins.encode()) if origins else None
        # A preflight carries no token, so it is answered before the token is checked.
        self._with_cors = CORSMiddleware(
            self._serve_listed_origin,
            allow_origin_regex=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["*"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        origin = headers.get(b"origin")
        if origin is not None and self._origins and self._origins.fullmatch(origin):
            app: ASGIApp = self._with_cors
        elif origin is not None and (
            scope["method"] == "OPTIONS" or not _is_local(origin.partition(b"://")[2])
        ):
            message = f"the origin {origin[:200].decode('latin-1')!r} is not listed in WOOLLAMA_ORIGINS"
            app = error_reply(InferenceError("permission_error", message))
        else:
            app = self._app_or_refusal(scope, headers)
        await app(scope, receive, send)

    async def _serve_listed_origin(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app_or_refusal(scope, dict(scope["headers"]))(scope, receive, send)

    def _app_or_refusal(self, scope: Scope, headers: dict[bytes, bytes]) -> ASGIApp:
        if scope["server"][1] is None:  # The unix socket's file mode already limits it to its owner.
            return self._app
        if self._token and not self._has_token(headers):
            message = "send WOOLLAMA_TOKEN's value as the API key, in `Authorization: Bearer` or `x-api-key`"
            challenge = {"WWW-Authenticate": "Bearer"}
            return error_reply(InferenceError("authentication_error", message, headers=challenge))
        if not self._token and not _is_local(headers.get(b"host", b"localhost")):
            message = "the Host header must name loopback; set WOOLLAMA_TOKEN to serve other names"
            return error_reply(InferenceError("permission_error", message))
        return self._app

    def _has_token(self, headers: dict[bytes, bytes]) -> bool:
        """Look in both headers. Anthropic's clients can send both, with another key in one of them."""
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and hmac.compare_digest(bearer.strip(), self._token):
            return True
        return hmac.compare_digest(headers.get(b"x-api-key", b""), self._token)


@lru_cache(maxsize=64)
def _is_local(authority: bytes) -> bool:
    match = ADDRESS.fullmatch(authority.decode("latin-1").lower())
    return match is not None and is_loopback(match[1] or match[2])
