"""A provider: where it is, its key, and its errors with that key left out."""

import asyncio
import re
from collections.abc import Mapping
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from ..config import Inferencer, Settings
from ..errors import STATUS, InferenceError, Kind
from .pool import Pool, proxy_for

T = TypeVar("T")

_ALWAYS_BUFFERED_BYTES = 16 << 10
_OPENAI_ROUTES = ("chat/completions", "embeddings", "images/generations", "models")
_RETRY_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry")
_MISSING_MODEL = re.compile(r"""model ['"](\w[\w./:-]*)['"] not found""")
_KINDS: Mapping[int, Kind] = {status: kind for kind, status in STATUS.items() if status < 500}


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
        self.proxy = proxy_for(base, settings.environ)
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
            message += f"; run `ollama pull {missing[1]}`, or name a model that `ollama list` shows"
            message += " (a recipe names its own in recipes.toml)"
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
