"""Conversation stores: outside services that keep threads of chat messages, over REST or MCP."""

import re
import secrets
from typing import Any, Protocol

import aiohttp
import msgspec
from yarl import URL

from ...config import Inferencer, Settings
from ...downstream import ToolServer
from ...errors import InferenceError, NoAnswerError
from ...providers.connections import Connections, read_up_to
from ...providers.exchange import MAX_REPLY_BYTES, TOO_LONG
from ...providers.provider import Provider

SILENCE_SECONDS = 30


class Store(Protocol):
    async def create(self) -> str:
        """Make an empty thread, and give its id."""

    async def get(self, thread: str) -> object:
        """Give the thread's messages, unchecked."""

    async def append(self, thread: str, messages: list[dict[str, Any]]) -> None: ...

    async def delete(self, thread: str) -> None: ...

    async def close(self) -> None:
        return


def fault(what: str, kind: type[InferenceError] = InferenceError) -> InferenceError:
    return kind("upstream_error", f"the conversation store {what}")


def _read(text: str | bytes) -> object:
    try:
        value = msgspec.json.decode(text)
    except (ValueError, RecursionError) as error:
        raise fault(f"sent a reply that is not JSON: {text[:200]!r}") from error
    if isinstance(value, dict) and (value.get("ok") is False or value.get("error")):
        raise fault(f"failed: {str(value)[:2000]}")
    return value


class RestStore(Store):
    def __init__(self, url: str, settings: Settings) -> None:
        self._url = URL(url)
        # A store is reached as a provider is: through the proxy, and with its secrets left out of errors.
        self._service = Provider("store", Inferencer(url), settings, Connections(SILENCE_SECONDS))

    async def create(self) -> str:
        await self._request("PUT", thread := secrets.token_hex(16))
        return thread

    async def get(self, thread: str) -> object:
        return await self._request("GET", thread)

    async def append(self, thread: str, messages: list[dict[str, Any]]) -> None:
        await self._request("PATCH", thread, msgspec.json.encode(messages))

    async def delete(self, thread: str) -> None:
        await self._request("DELETE", thread)

    async def close(self) -> None:
        await self._service.connections.close()

    async def _request(self, method: str, thread: str, body: bytes | None = None) -> object:
        # The id comes from the state file, and `..` would name the whole store.
        if not re.fullmatch(r"\w[\w.:-]*", thread):
            raise fault(f"can have no thread {thread[:200]!r}; correct `native_id` in conversations.json")
        service = self._service
        url = self._url.with_path(f"{self._url.path.rstrip('/')}/threads/{thread}", keep_query=True)
        try:
            async with await service.send(method, url, body, service.headers if body else None) as response:
                if (reply := await read_up_to(MAX_REPLY_BYTES, response)) is None:
                    raise fault(TOO_LONG)
        except (aiohttp.ClientError, OSError) as error:
            what = f"at {service.origin} did not answer ({type(error).__name__}); check that it is running"
            raise fault(what, NoAnswerError) from None
        if (method, response.status) == ("DELETE", 404):
            return None
        if response.status >= 300:
            said = service.redact(reply.decode(errors="replace"))[:2000]
            raise fault(f"answered {method} with {response.status}: {said}")
        return _read(reply) if reply else None


class ToolStore(Store):
    def __init__(self, server: ToolServer) -> None:
        self._server = server

    async def create(self) -> str:
        if not (isinstance(thread := await self._call("create_thread"), str) and thread):
            raise fault(f"should answer create_thread with a JSON string, not {str(thread)[:200]}")
        return thread

    async def get(self, thread: str) -> object:
        return await self._call("get_thread", thread_id=thread)

    async def append(self, thread: str, messages: list[dict[str, Any]]) -> None:
        await self._call("append_turn", thread_id=thread, messages=messages)

    async def delete(self, thread: str) -> None:
        await self._call("delete_thread", thread_id=thread)

    async def _call(self, tool: str, **arguments: object) -> object:
        try:
            result = await self._server.call(tool, arguments)
        except InferenceError as error:
            raise fault(f"failed in {tool}: {error.message}", NoAnswerError) from error
        text = "".join(block.get("text", "") for block in result["content"])
        if result.get("isError"):
            raise fault(f"failed in {tool}: {text[:2000]}")
        if not text and isinstance(structured := result.get("structuredContent"), dict):
            # fastmcp sends an empty list this way, with no text beside it.
            text = msgspec.json.encode(structured.get("result", structured)).decode()
        return _read(text) if text else None
