"""The one door to a provider, which relayed and translated requests both pass.

Every failure leaves here as an InferenceError with no key in it.
"""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any, Self

import aiohttp
import msgspec
from yarl import URL

from .. import effects
from ..dialects.framing import EVENT_END, Framer
from ..errors import NO_RETRY, InferenceError, NoAnswerError, busy
from . import capabilities
from .connections import opened_sockets
from .devices import Ticket
from .provider import Provider

MAX_REPLY_BYTES = 256 << 20
TOO_LONG = f"sent a reply over the limit of {MAX_REPLY_BYTES >> 20} MiB"
MAX_UNFINISHED_REPLY_BYTES = 512 << 20
"""The most that all replies which are not streams may take together, while they are being read."""

_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)
_NOT_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)

log = logging.getLogger(__name__)


class Exchange:
    """Makes one request to a provider: a POST of `body`, or a GET.

    Entering waits for a 2xx status, and leaving disconnects. So the block lasts exactly as long as the
    provider works on `model`, which is the provider's own name for it, or "" if no model is asked.
    On a pooled provider, it holds one of the model's places for that long.
    A request that `has_effects` is never sent twice. One that `runs_tools` also counts as an effect of the
    client's request, unless the provider has plainly refused it.
    """

    def __init__(
        self,
        provider: Provider,
        model: str,
        url: URL,
        body: Mapping[str, Any] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        has_effects: bool = False,
        runs_tools: bool = False,
    ) -> None:
        self.provider = provider
        self.model = model
        self._url = url
        self._body = body
        self._ticket: Ticket | None = None
        self._headers = {**provider.headers, **headers} if headers else provider.headers
        self._has_effects = has_effects
        self._runs_tools = runs_tools

    async def __aenter__(self) -> Self:
        if self.model and (self.provider.device or self.provider.inferencer.capabilities):
            await self._take_place()
        try:
            return await self._begin()
        except BaseException as failure:
            self._give_place_back(failure)
            raise

    async def _take_place(self) -> None:
        inferencer, capability = self.provider.inferencer, capabilities.needed_for(self._url.path)
        capabilities.check(inferencer, self.model, capability)
        if device := self.provider.device:
            self.model = await device.resolve(inferencer, self.model, capability)
            capabilities.check(inferencer, self.model, capability)
            self._body = {**(self._body or {}), "model": self.model}
            self._ticket = await device.acquire(self.model)

    def _give_place_back(self, failure: object) -> None:
        if self._ticket and self.provider.device:
            # A model that has crashed, or that somebody else has unloaded, fails with one of these.
            status = failure.status if isinstance(failure, InferenceError) else 0
            self.provider.device.release(self._ticket, may_have_crashed=status in (404, 500, 502, 503))

    async def _begin(self) -> Self:
        try:
            self.response = response = await (self._send_to_tools() if self._runs_tools else self._send())
        except (aiohttp.ClientError, OSError) as error:
            raise self._broken(error) from None
        if response.status < 300:
            return self
        try:
            if not 400 <= response.status < 600:
                raise self.provider.fault(
                    f"answered {response.status}; redirects are not followed, so fix its base_url"
                )
            raise self.provider.own_error(await self.read(), response.status, response.headers)
        finally:
            response.release()

    async def __aexit__(self, kind: object, failure: object, traceback: object) -> None:
        try:
            if not failure and not self.response.closed:
                # The body's end is usually just behind its last event. Reading it saves the connection.
                with suppress(aiohttp.ClientError, OSError):
                    await asyncio.wait_for(self.response.content.wait_eof(), 0.05)
        finally:
            self.response.release()
            self._give_place_back(failure)

    def disconnect(self) -> None:
        if hasattr(self, "response"):
            self.response.close()

    async def read(self) -> bytes:
        pieces, connections = [], self.provider.connections
        try:
            while piece := await self._receive():
                pieces.append(piece)
                connections.unfinished_bytes += len(piece)
                if connections.unfinished_bytes > MAX_UNFINISHED_REPLY_BYTES:
                    limit = f"{MAX_UNFINISHED_REPLY_BYTES >> 20} MiB"
                    raise self._unanswered(busy(f"the providers' open replies are over {limit} together", 2))
        finally:
            connections.unfinished_bytes -= sum(map(len, pieces))
        return b"".join(pieces)

    async def blocks(self, end: bytes, limited: bool = True) -> AsyncIterator[bytes]:
        """Yield the body as it arrives, in blocks of whole events or whole lines."""
        if end == EVENT_END and self.response.content_type != "text/event-stream":
            sent = self.provider.own_error(await self.read()).message
            raise self.provider.fault(
                f"answered with {self.response.content_type}, not a stream: {sent[:2000]}"
            )
        framer = Framer(end)
        while piece := await self._receive(limited):
            if block := framer.feed(piece):
                yield block
        if block := framer.finish():
            yield block

    async def _send_to_tools(self) -> aiohttp.ClientResponse:
        """Send the request, and record an effect if the provider may have begun to work on it."""
        was_refused = False
        try:
            response = await self._send()
            was_refused = 300 <= response.status < 500 or response.status in (503, 529)
            return response
        except _NOT_CONNECTED:
            was_refused = True
            raise
        finally:
            if not was_refused:
                effects.record()

    async def _send(self) -> aiohttp.ClientResponse:
        """Send the request, and send it again if a reused connection drops at once.

        A provider may close an idle connection just as the request travels. That looks the same as a
        provider that took the request and then failed. So a request with effects avoids the question:
        it goes on a new connection.
        """
        provider, clock = self.provider, asyncio.get_running_loop().time
        method, data = ("GET", None) if self._body is None else ("POST", msgspec.json.encode(self._body))
        if not self._has_effects:
            began = clock()
            opened: list[socket.socket] = []
            opened_sockets.set(opened)
            try:
                return await provider.send(method, self._url, data, self._headers)
            except _DROPPED as error:
                if opened or isinstance(error, _NOT_CONNECTED) or clock() - began > 1:
                    raise
            log.warning(
                "provider %r dropped a kept-alive connection; sending the request again", provider.name
            )
        return await provider.send(method, self._url, data, self._headers, reuse=False)

    async def _receive(self, limited: bool = True) -> bytes:
        try:
            piece = await self.response.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise self._broken(error) from None
        if limited and self.response.content.total_bytes > MAX_REPLY_BYTES:
            raise self.provider.fault(TOO_LONG)
        return piece

    def _broken(self, error: Exception) -> InferenceError:
        """Explain a failed connection. aiohttp's own messages quote the URL, which may hold a key."""
        provider = self.provider
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return provider.fault(f"cannot be reached: the proxy answered {error.status}; check HTTPS_PROXY")
        if isinstance(error, _NOT_CONNECTED):
            advice = "check that it is running, and its base_url in inferencers.toml"
            if provider.is_ollama:
                advice = "start it with `ollama serve`, or set WOOLLAMA_OLLAMA_URL (or its base_url)"
            cause = getattr(error, "os_error", "timed out")
            through = " through the proxy" if provider.proxy else ""
            return provider.fault(f"cannot be reached at {provider.origin}{through} ({cause}); {advice}")
        if isinstance(error, aiohttp.SocketTimeoutError):
            limit = "its `timeout`" if provider.inferencer.timeout else "WOOLLAMA_BACKEND_TIMEOUT_SECS"
            failure = provider.fault(f"went silent for longer than {limit}", "timeout")
        else:
            failure = provider.fault(f"broke off its reply ({type(error).__name__})")
        return self._unanswered(failure)

    def _unanswered(self, failure: InferenceError) -> InferenceError:
        """Mark the loss of a reply, if the provider may have done work that must not be done again."""
        if not self._has_effects:
            return failure
        return NoAnswerError(
            "upstream_error",
            failure.message,
            status=failure.status,
            details=failure.details,
            headers=NO_RETRY,
        )
