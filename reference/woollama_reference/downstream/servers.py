"""All configured servers as one, shared by every request.

The servers start in the background: four at a time for each core, and at least eight.
"""

import asyncio
import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Self

from ..config import Server, Settings
from ..engine.tools import wire_name
from ..errors import InferenceError
from ..lm import Image, ToolDefinition, ToolOutput
from ..mcp_protocol.revisions import LISTS, PROMPTS, TOOLS, ListKind
from ..mcp_protocol.shapes import block_as_text
from ..values import Json
from .server import ToolServer
from .uris import Uris

STARTUP_SECONDS = 10
"""For this long after the router's start, a listing waits for servers that are still starting."""
REFRESH_SECONDS = 5
"""How long a listing waits for a server's new list, before it uses the old one."""
STARTS_AT_ONCE = 4 * max(os.cpu_count() or 1, 2)
IMAGE_TYPES = ("image/gif", "image/jpeg", "image/png", "image/webp")
LONGEST_OUTPUT = 1_000_000
"""Characters of one result that reach a model."""


class ToolServers:
    def __init__(self, servers: Mapping[str, Server], settings: Settings) -> None:
        self.servers: dict[str, ToolServer] = {}
        self.uris = Uris(self.servers)
        self.named: dict[ListKind, dict[str, tuple[ToolServer, str]]] = {TOOLS: {}, PROMPTS: {}}
        """Tools and prompts by their public names. Those of a server that is down stay, so that a call to
        one can say what is wrong."""
        self.listings: dict[ListKind, list[Json]] = {kind: [] for kind in LISTS}
        """What is on offer, under its public names."""
        self.watchers: list[Callable[[ListKind], None]] = []
        """Each is called when a listing has changed."""
        self._configured, self._settings = servers, settings
        self._turns = asyncio.Semaphore(STARTS_AT_ONCE)
        self._running: set[asyncio.Task[None]] = set()
        self._described: dict[str, ToolDefinition] = {}
        self._changed = asyncio.Event()

    async def __aenter__(self) -> Self:
        await self.reload(self._configured)
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def reload(self, configured: Mapping[str, Server]) -> None:
        """Follow a new mcp.json. A server whose entry is the same is left alone.

        One that was changed or removed first answers the calls that it has. New calls to a changed server
        wait for its successor.
        """
        before = dict(self.servers)
        self.servers.clear()
        for name, config in configured.items():
            server = before.pop(name, None)
            if not server or server.config != config or server.health == "failed":
                if server:
                    server.retire()
                    server.config = config
                server = server or ToolServer(name, config, self._settings, self._turns, self._index)
                self._running.add(task := server.start())
                task.add_done_callback(self._running.discard)
            self.servers[name] = server
        for server in before.values():
            server.remove()
        self._started_at = time.monotonic()
        self._index()
        for watcher in self.watchers:
            watcher(PROMPTS)  # The recipes are prompts too, and are read again at the same time.

    async def started(self, seconds: float = STARTUP_SECONDS, until: Callable[[], bool] = bool) -> None:
        """Wait for the servers that are on their first attempt, or `until` what is needed has come."""
        with suppress(TimeoutError):
            while not until() and any(server.health == "connecting" for server in self.servers.values()):
                async with asyncio.timeout(self._started_at + seconds - time.monotonic()):
                    await self._changed.wait()

    async def refreshed(self, *kinds: ListKind, until: Callable[[], bool] = bool) -> None:
        """Wait until these lists are up to date, as far as the servers answer in time."""
        await self.started(until=until)
        copies = [
            copy
            for server in self.servers.values()
            for kind in kinds
            if server.current and (copy := server.current.lists.get(kind))
        ]
        if not until() and (pending := [task for copy in copies if (task := copy.pending())]):
            await asyncio.wait(pending, timeout=REFRESH_SECONDS)

    def offered(self) -> dict[str, tuple[ToolServer, str]]:
        return {name: entry for name, entry in self.named[TOOLS].items() if entry[0].current}

    def _index(self) -> None:
        self._described.clear()
        for kind in LISTS:
            entries = [
                (self._public(kind, server, key), server, key)
                for server in self.servers.values()
                for key in server.lists[kind]
            ]
            if kind in self.named:
                self.named[kind] = {public: (server, key) for public, server, key in entries}
            listing = [
                server.lists[kind][key] | {kind.key: public}
                for public, server, key in entries
                if server.current
            ]
            if listing != self.listings[kind]:
                self.listings[kind] = listing
                for watcher in self.watchers:
                    watcher(kind)
        self._changed.set()
        self._changed = asyncio.Event()

    def _public(self, kind: ListKind, server: ToolServer, key: str) -> str:
        return wire_name(server.name, key) if kind in self.named else self.uris.public(server, key)

    async def describe(self, name: str) -> ToolDefinition | None:
        if known := self._described.get(name):
            return known
        server, tool = self._split(name)
        if server is None:
            return None
        copy = (await server.session()).lists.get(TOOLS)
        if tool not in server.tools and copy and (fetching := copy.pending()):
            await asyncio.wait([fetching], timeout=REFRESH_SECONDS)
        if listing := server.tools.get(tool):
            self._described[name] = ToolDefinition(
                name, listing.get("description", ""), listing["inputSchema"]
            )
        return self._described.get(name)

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolOutput:
        server, tool = self._split(name)
        if server is None:
            return ToolOutput(f"{name} was not run: its server was removed from mcp.json", is_error=True)
        try:
            result = await server.call(tool, arguments)
        except InferenceError as error:
            return ToolOutput(str(error), is_error=True)
        text = as_text(result)
        images = tuple(
            Image(f"data:{block['mimeType']};base64,{block['data']}")
            for block in result["content"]
            if _is_image(block)
        )
        if len(text) > LONGEST_OUTPUT:
            text = f"{text[:LONGEST_OUTPUT]}\n[cut here: the tool returned {len(text):,} characters]"
        return ToolOutput(text, result.get("isError") is True, images)

    def _split(self, name: str) -> tuple[ToolServer | None, str]:
        """Split `server.tool`, in which both halves may hold dots."""
        server = max(
            (server for server in self.servers if name.startswith(f"{server}.")), key=len, default=""
        )
        return self.servers.get(server), name[len(server) + 1 :]


def _is_image(block: Json) -> bool:
    """Tell whether a block is an image of a type that models take."""
    return block["type"] == "image" and block["mimeType"] in IMAGE_TYPES


def as_text(result: Json) -> str:
    """Return what a model is told of a result, apart from its images."""
    parts = [block_as_text(block) for block in result["content"] if not _is_image(block)]
    # A server that sends text beside structured content says the same thing twice.
    structured = result.get("structuredContent")
    if structured is not None and not any(block.get("text") for block in result["content"]):
        parts.append(json.dumps(structured, ensure_ascii=False))
    return "\n".join(parts)
