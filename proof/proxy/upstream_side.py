"""The proxy between the router and all that it asks over HTTP, as middleware of aiohttp's client."""

from collections.abc import Sequence
from typing import Any, cast

import aiohttp
from starlette.datastructures import MutableHeaders

from . import Exchange, Hook, Rule
from .bodies import Rewriter, apply, request_body


def behind(rules: Sequence[Rule]) -> aiohttp.ClientMiddlewareType:
    async def proxied(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        body = await request.body.as_bytes() if request.body else b""
        exchange = Exchange(
            request.method, request.url.path, MutableHeaders(request.headers), bytearray(body)
        )
        await apply(rules, Hook.UPSTREAM_REQUEST, exchange)
        request.headers.clear()
        request.headers.extend(exchange.request_headers.items())
        if (changed := request_body(exchange)) != body:
            await request.update_body(changed)
        response = await send(request)
        exchange.status, exchange.headers = response.status, MutableHeaders(response.headers)
        content = _Content(response.content, exchange, Rewriter(exchange, rules, "UPSTREAM"))
        response.content = cast(aiohttp.StreamReader, content)
        return response

    return proxied


class _Content:
    """Stands in for a reply's stream, and gives the router what the rules make of it."""

    def __init__(self, stream: aiohttp.StreamReader, exchange: Exchange, rewriter: Rewriter) -> None:
        self._stream, self._exchange, self._rewriter = stream, exchange, rewriter

    async def readany(self) -> bytes:
        while not self._exchange.ended:
            data = await self._stream.readany()
            self._exchange.ended = not data
            if writes := self._rewriter.feed(data):
                return b"".join(writes)
        return b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
