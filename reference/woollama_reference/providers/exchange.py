"""One request to a provider. Every failure leaves here as an InferenceError with no key in it."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any, Self

import aiohttp
import msgspec

from ..errors import InferenceError
from ..wire.framing import EVENT_END, LINE_END, Framer
from .backend import Backend
from .pool import reused

MAX_REPLY_BYTES = 256 << 20
TOO_LONG = f"sent a reply over the limit of {MAX_REPLY_BYTES >> 20} MiB"


class Exchange:
    """One request: a POST of `body`, or a GET. Entering waits for a 2xx status; leaving hangs up."""

    def __init__(self, backend: Backend, route: str, body: Mapping[str, Any] | None = None) -> None:
        self.backend = backend
        self._url = backend.urls[route]
        self._data = None if body is None else msgspec.json.encode(body)

    async def __aenter__(self) -> Self:
        try:
            self._response = response = await self._send()
        except (aiohttp.ClientError, OSError) as error:
            raise self._broken(error) from None
        if response.status < 300:
            return self
        try:
            if not 400 <= response.status < 600:
                raise self.backend.fault(
                    f"answered {response.status}; redirects are not followed, so fix its base_url"
                )
            raise self.backend.refusal(await self.read(), response.status, response.headers)
        finally:
            response.release()

    async def __aexit__(self, failure: object, *_: object) -> None:
        try:
            if not failure and not self._response.closed:
                # The body's end is usually just behind its last event, and saves the connection.
                with suppress(aiohttp.ClientError, OSError):
                    await asyncio.wait_for(self._response.content.wait_eof(), 0.05)
        finally:
            self._response.release()

    def hang_up(self) -> None:
        if hasattr(self, "_response"):
            self._response.close()

    async def read(self) -> bytes:
        pieces = []
        while piece := await self._receive():
            pieces.append(piece)
        return b"".join(pieces)

    async def blocks(self, end: bytes, kept: bool = True) -> AsyncIterator[bytes]:
        """The body as it arrives, in blocks of whole events or whole lines. Of any length, unless `kept`."""
        if end == EVENT_END and self._response.content_type != "text/event-stream":
            sent = self.backend.refusal(await self.read()).message
            raise self.backend.fault(
                f"answered with {self._response.content_type}, not a stream: {sent[:2000]}"
            )
        framer = Framer(end)
        while piece := await self._receive(kept):
            if block := framer.feed(piece):
                yield block
        if block := framer.feed(LINE_END):
            yield block

    async def _send(self, retry: bool = True) -> aiohttp.ClientResponse:
        backend, clock = self.backend, asyncio.get_running_loop().time
        began = clock()
        try:
            method = "GET" if self._data is None else "POST"
            return await backend.send(method, self._url, self._data, backend.headers)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError):
            # A kept connection that drops at once was closed as idle while the request travelled.
            if retry and reused.get() and clock() - began < 1:
                return await self._send(retry=False)
            raise

    async def _receive(self, kept: bool = True) -> bytes:
        try:
            piece = await self._response.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise self._broken(error) from None
        if kept and self._response.content.total_bytes > MAX_REPLY_BYTES:
            raise self.backend.fault(TOO_LONG)
        return piece

    def _broken(self, error: Exception) -> InferenceError:
        """aiohttp's own messages quote the URL, which may hold a key."""
        backend = self.backend
        if isinstance(error, aiohttp.SocketTimeoutError):
            return backend.fault("went silent for longer than WOOLLAMA_BACKEND_TIMEOUT_SECS", "timeout")
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return backend.fault(f"cannot be reached: the proxy answered {error.status}; check HTTPS_PROXY")
        if not isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return backend.fault(f"broke off its reply ({type(error).__name__})")
        advice = "check that it is running, and its base_url in inferencers.toml"
        if backend.name == "ollama":
            advice = "start it with `ollama serve`, or set WOOLLAMA_OLLAMA_URL"
        cause = getattr(error, "os_error", "timed out")
        through = " through the proxy" if backend.proxy else ""
        return backend.fault(f"cannot be reached at {backend.origin}{through} ({cause}); {advice}")
