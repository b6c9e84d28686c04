"""A provider over HTTP: where it is, its key, and its errors with that key left out."""

import asyncio
from collections.abc import Mapping
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from ..config import Inferencer, Settings
from ..dialects import ollama
from ..dialects.base import BadReplyError, ReportedError
from ..dialects.messages import errors as anthropic
from ..errors import InferenceError, Kind, kind_for
from ..values import Json, present
from .connections import Connections, proxy_for, timeout_for
from .devices import Device

ANTHROPIC_VERSION = "2023-06-01"

_ALWAYS_BUFFERED_BYTES = 16 << 10
_PASSED_HEADERS = (
    "anthropic-ratelimit-",
    "request-id",
    "retry-after",
    "x-ratelimit-",
    "x-request-id",
    "x-should-retry",
)


class Provider:
    def __init__(
        self, name: str, inferencer: Inferencer, settings: Settings, connections: Connections
    ) -> None:
        self.name = name
        self.inferencer = inferencer
        self.connections = connections
        self.device: Device | None = None
        """The queue that its requests wait in, if it is pooled."""
        own = inferencer.timeout
        self._timeout = connections.timeout if own is None else timeout_for(own or None)
        self.is_ollama = "ollama" in inferencer.dialects
        self.context_sizes: dict[str, int] = {}
        """For Ollama's models: the size that the router had to choose. Keeping to it saves a reload."""
        base = URL(inferencer.base_url)
        key = settings.environ.get(inferencer.api_key_env, "").strip()
        self.has_key = (bool(key) and key.isascii() and key.isprintable()) or not inferencer.api_key_env
        self.headers = {"Content-Type": "application/json"}
        if "messages" in inferencer.dialects:
            self.headers |= {"anthropic-version": ANTHROPIC_VERSION} | ({"x-api-key": key} if key else {})
        if key and inferencer.dialects != ("messages",):
            self.headers["Authorization"] = f"Bearer {key}"
        self.proxy = proxy_for(base, settings.environ)
        self.origin = base.origin()
        # Anything shorter is a placeholder, and hiding it would garble the message.
        self._secrets = [text for text in (key, base.password or "", *base.query.values()) if len(text) > 3]
        self._base = base.with_user(None) if key else base
        self._urls: dict[str, URL] = {}

    def url(self, route: str) -> URL:
        """Return the address of a route, such as `chat/completions`."""
        if route not in self._urls:
            root = self._base.raw_path.rstrip("/")
            if route == ollama.DIALECT.route:
                root = root.removesuffix("/v1")
            elif (self.is_ollama or self.inferencer.dialects == ("messages",)) and not root.endswith("/v1"):
                root += "/v1"  # Ollama and Anthropic give their addresses without it.
            self._urls[route] = self._base.with_path(f"{root}/{route}", encoded=True, keep_query=True)
        return self._urls[route]

    async def send(
        self, method: str, url: URL, data: bytes | None, headers: Mapping[str, str] | None, reuse: bool = True
    ) -> aiohttp.ClientResponse:
        """Send a request, and return when the head of its reply has come. Raises aiohttp's errors."""
        if self.proxy and not self.proxy.startswith(("http://", "https://")):
            raise self.fault("cannot be reached: only an HTTP proxy works; set HTTPS_PROXY or NO_PROXY")
        sending = self.connections.session(reuse).request(
            method,
            url,
            data=data,
            headers=headers,
            proxy=self.proxy,
            allow_redirects=False,
            timeout=self._timeout,
        )
        if len(data or b"") < _ALWAYS_BUFFERED_BYTES:
            return await sending
        # aiohttp's clock starts once the body is sent, and a frozen provider never takes a long one.
        try:
            async with asyncio.timeout(self._timeout.sock_read) as timeout:
                return await sending
        except TimeoutError:
            if timeout.expired():
                raise aiohttp.SocketTimeoutError from None
            raise

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text

    def passed_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Pick the headers that a client needs to pace itself, or to name the request to the provider."""
        return {
            name.lower(): self.redact(value)
            for name, value in headers.items()
            if name.lower().startswith(_PASSED_HEADERS) and value.isascii() and value.isprintable()
        }

    def fault(self, what: str, kind: Kind = "upstream_error") -> InferenceError:
        """Build the error for something that the provider did wrong."""
        return InferenceError(kind, f"provider {self.name!r} {self.redact(what)}")

    def explain(self, error: ReportedError | BadReplyError) -> InferenceError:
        """Turn what a dialect found in a reply into an error for the client."""
        if isinstance(error, ReportedError):
            return self.own_error(error.body)
        sample = self.redact(error.body[:10_000].decode(errors="replace"))[:200]
        return self.fault(f"{error.what}: {sample}" if sample else error.what)

    def own_error(
        self, body: bytes, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> InferenceError:
        """Read the provider's own error, in whichever shape it came. One inside a 200 has no `status`."""
        text, details = self._error_fields(body)
        status = status or _implied_status(details)
        if not (isinstance(message := details.get("message"), str) and message):
            message = f"provider {self.name!r} failed with status {status}: {self.redact(text)[:2000]}"
        match details.get("metadata"):
            case {"raw": str(cause)} if cause not in message:
                message += f": {cause}"  # OpenRouter's own message says only "Provider returned error".
        details["message"] = self.redact(message)[:20_000]
        if self.is_ollama:
            details |= ollama.advice(details["message"])
        details |= {name: str(details[name]) for name in ("type", "code", "param") if name in details}
        passed = self.passed_headers(headers or {}) | (
            {"www-authenticate": "Bearer"} if status == 401 else {}
        )
        kind = kind_for(status)
        return InferenceError(kind, details.pop("message"), status=status, details=details, headers=passed)

    def _error_fields(self, body: bytes) -> tuple[str, Json]:
        """Return the body as text, and the fields of the error object in it."""
        try:
            # Decoding first undoes any escapes that would hide a key from `redact`.
            text = msgspec.json.encode(msgspec.json.decode(body)).decode()
            error = msgspec.json.decode(self.redact(text))
        except (ValueError, RecursionError):
            error = text = body.decode(errors="replace").strip()
        match error:
            case {"error": dict() | str() as inner} | [{"error": inner}] | {"detail": str() as inner}:
                error = inner
        return text, present(error) if isinstance(error, dict) else {"message": error}


def _implied_status(details: Mapping[str, Any]) -> int:
    """Find the status that an error inside a 200 stands for, so that only the right ones are retried."""
    match details:
        case {"code": int(code)} if 400 <= code < 600:
            return code
        case {"code": "context_length_exceeded"}:
            return 400
        case {"code": "rate_limit_exceeded"}:
            return 429
        case {"type": str(kind)} if kind in anthropic.STATUS:
            return anthropic.STATUS[kind]
    return 502
