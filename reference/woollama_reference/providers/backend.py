"""HTTP to a provider. Every failure leaves here as an InferenceError with no key in it."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Self, TypeVar
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]
from weakref import WeakSet

import aiohttp
import msgspec
from aiohttp.connector import Connection
from yarl import URL

from ..config import Inferencer, Settings, is_loopback
from ..errors import STATUS, InferenceError, Kind
from .framing import EVENT_END, LINE_END, Framer

T = TypeVar("T")

MAX_REPLY_BYTES = 256 << 20
TOO_LONG = f"sent a reply over the limit of {MAX_REPLY_BYTES >> 20} MiB"
_ALWAYS_BUFFERED_BYTES = 16 << 10
_OPENAI_ROUTES = ("chat/completions", "embeddings", "images/generations", "models")
_RETRY_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry")
_MISSING_MODEL = re.compile(r"""model ['"](\w[\w./:-]*)['"] not found""")
_KINDS: Mapping[int, Kind] = {status: kind for kind, status in STATUS.items() if status < 500}

_reused: ContextVar[bool] = ContextVar("reused", default=False)


class _Connector(aiohttp.TCPConnector):
    """Tells the calling task, through `_reused`, whether its connection had served before."""

    def __init__(self) -> None:
        super().__init__(limit=0)
        self._served: WeakSet[Any] = WeakSet()

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        _reused.set(False)
        connection = await super().connect(*args, **kwargs)
        _reused.set(connection.protocol in self._served)
        self._served.add(connection.protocol)
        return connection


class Pool:
    """The one set of connections that all backends share. It opens on first use."""

    def __init__(self, silence: float | None) -> None:
        self.timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=silence)

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        jar = aiohttp.DummyCookieJar()
        return aiohttp.ClientSession(connector=_Connector(), cookie_jar=jar, timeout=self.timeout)

    async def close(self) -> None:
        if session := vars(self).pop("session", None):
            await session.close()


class Backend:
    def __init__(self, name: str, inferencer: Inferencer, settings: Settings, pool: Pool) -> None:
        self.name = name
        self.inferencer = inferencer
        self.pool = pool
        base = URL(inferencer.base_url)
        key = settings.environ.get(inferencer.api_key_env, "").strip()
        self.has_key = (bool(key) and key.isascii() and key.isprintable()) or not inferencer.api_key_env
        self.headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {key}"} if key else {}
        )
        self.proxy = _proxy(base, settings.environ)
        self.origin = base.origin()
        # Anything shorter is a placeholder, and hiding it would garble the message.
        self._secrets = [text for text in (key, base.password or "", *base.query.values()) if len(text) > 3]
        base = base.with_user(None) if key else base
        root = base.raw_path.rstrip("/")
        paths = {route: f"{root}/{route}" for route in _OPENAI_ROUTES}
        paths["api/chat"] = f"{root.removesuffix('/v1')}/api/chat"
        self.urls = {
            route: base.with_path(path, encoded=True, keep_query=True) for route, path in paths.items()
        }

    async def send(
        self, method: str, url: URL, data: bytes | None, headers: Mapping[str, str] | None
    ) -> aiohttp.ClientResponse:
        """Returns at the reply's head. Raises aiohttp's errors."""
        sending = self.pool.session.request(
            method, url, data=data, headers=headers, proxy=self.proxy, allow_redirects=False
        )
        if len(data or b"") < _ALWAYS_BUFFERED_BYTES:
            return await sending
        # aiohttp's clock starts once the body is sent, and a frozen backend never takes a long one.
        try:
            async with asyncio.timeout(self.pool.timeout.sock_read) as patience:
                return await sending
        except TimeoutError:
            if patience.expired():
                raise aiohttp.SocketTimeoutError from None
            raise

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text

    def fault(self, what: str, kind: Kind = "upstream_error") -> InferenceError:
        return InferenceError(kind, f"provider {self.name!r} {self.redact(what)}")

    def refusal(
        self, body: bytes, status: int = 502, headers: Mapping[str, str] | None = None
    ) -> InferenceError:
        """The backend's own error, in whichever shape it came, as an OpenAI error object."""
        try:
            # Decoding first undoes any escapes that would hide a key from `redact`.
            text = msgspec.json.encode(msgspec.json.decode(body)).decode()
            error = msgspec.json.decode(self.redact(text))
        except (ValueError, RecursionError):
            error = text = body.decode(errors="replace").strip()
        match error:
            case {"error": dict() | str() as inner} | [{"error": inner}] | {"detail": str() as inner}:
                error = inner
        details = error if isinstance(error, dict) else {"message": error}
        if not (isinstance(message := details.get("message"), str) and message):
            message = f"provider {self.name!r} failed with status {status}: {self.redact(text)[:2000]}"
        message = self.redact(message)[:20_000]
        if self.name == "ollama" and status == 404 and (missing := _MISSING_MODEL.search(message)):
            message += f"; run `ollama pull {missing[1]}`, or pick a model from GET /v1/models"
        details = {
            k: str(v) if k in ("type", "code", "param") else v for k, v in details.items() if v is not None
        }
        kept = {name: self.redact(headers[name]) for name in _RETRY_HEADERS if headers and name in headers}
        kind = _KINDS.get(status, "upstream_error")
        kept = {name: value for name, value in kept.items() if value.isascii() and value.isprintable()}
        return InferenceError(kind, message, status=status, details=details, headers=kept)

    def decode(self, data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
        try:
            return decoder.decode(data)
        except (ValueError, RecursionError) as error:
            sample = self.redact(data[:10_000].decode(errors="replace"))[:200]
            raise self.fault(f"sent a reply that makes no sense ({error}): {sample}") from error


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
            if retry and _reused.get() and clock() - began < 1:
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


def _proxy(url: URL, environ: Mapping[str, str]) -> str | None:
    """Decided once here, because aiohttp's `trust_env` spends two threads on every request."""

    def variable(name: str) -> str:
        return environ.get(name) or environ.get(name.upper(), "")

    proxy = variable(f"{url.scheme}_proxy")
    exempt = proxy_bypass_environment(f"{url.host}:{url.port}", {"no": variable("no_proxy")})
    if not proxy or exempt or is_loopback(url.host or ""):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
