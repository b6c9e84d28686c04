"""A server at a URL, as the pair of streams that the SDK's dispatcher takes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client.streamable_http import streamable_http_client

from ..children import LONGEST_MESSAGE
from ..config import Server, is_loopback
from .stdio import TOO_LONG


@asynccontextmanager
async def over_http(server: Server) -> AsyncIterator[tuple[Any, Any]]:
    client = httpx2.AsyncClient(
        headers=server.headers,
        timeout=httpx2.Timeout(None, connect=10),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=2),
        trust_env=not is_loopback(urlsplit(server.url).hostname or ""),
        event_hooks={"response": [_vet]},
    )
    transport = streamable_http_client(
        server.url, http_client=client, max_sse_event_size=LONGEST_MESSAGE, keep_open_on_network_error=True
    )
    async with client, transport as streams:
        yield streams


async def _vet(response: httpx2.Response) -> None:
    if response.status_code in (401, 403):
        raise httpx2.RequestError(f"it answered {response.status_code}; check its `headers` in mcp.json")
    if "json" in response.headers.get("content-type", ""):
        response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, body: Any) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            if (size := size + len(chunk)) > LONGEST_MESSAGE:
                raise httpx2.RequestError(TOO_LONG)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()
