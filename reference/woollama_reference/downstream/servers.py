"""All configured servers as one set of tools, shared by every request."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any, Self

import anyio

from ..config import Server, Settings
from ..engine.tools import ToolOutput, wire_name
from ..errors import InferenceError
from ..lm import ToolDefinition
from ..values import Json
from .server import ToolServer

LISTING_PATIENCE = 10
"""Seconds from the router's start during which a listing waits for servers that are still starting."""
LONGEST_OUTPUT = 1_000_000
"""Characters of one result that reach a model."""


class ToolServers:
    def __init__(self, servers: Mapping[str, Server], settings: Settings) -> None:
        self.servers = {
            name: ToolServer(name, server, settings, self._index) for name, server in servers.items()
        }
        self.by_wire_name: dict[str, tuple[ToolServer, str]] = {}
        """Includes the last known tools of a server that is down, so that a call to one can say so."""
        self.listings: list[Json] = []
        """Of the tools on offer, under their wire names."""
        self._described: dict[str, ToolDefinition] = {}
        self._changed = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._listing_deadline = time.monotonic() + LISTING_PATIENCE
        self._running = asyncio.gather(*(server.run() for server in self.servers.values()))
        return self

    async def __aexit__(self, *_: object) -> None:
        for server in self.servers.values():
            server.stop()
        await self._running

    async def started(self, unless_offered: str = "") -> None:
        """Wait until a listing would be complete, has waited long enough, or would hold that wire name."""
        with anyio.move_on_after(self._listing_deadline - time.monotonic()):
            while unless_offered not in self.by_wire_name and any(
                server.health == "connecting" for server in self.servers.values()
            ):
                await self._changed.wait()

    def offered(self) -> dict[str, tuple[ToolServer, str]]:
        return {name: entry for name, entry in self.by_wire_name.items() if entry[0].health == "connected"}

    async def changes(self) -> AsyncIterator[None]:
        """Yields whenever `offered` may have changed."""
        changed = self._changed
        while await changed.wait():
            changed = self._changed
            yield

    def _index(self) -> None:
        self.by_wire_name = {
            wire_name(name, tool): (server, tool)
            for name, server in self.servers.items()
            for tool in server.tools
        }
        self.listings = [
            server.tools[tool] | {"name": name} for name, (server, tool) in self.offered().items()
        ]
        self._described.clear()
        self._changed.set()
        self._changed = asyncio.Event()

    async def describe(self, name: str) -> ToolDefinition | None:
        if known := self._described.get(name):
            return known
        server, tool = self._split(name)
        if server is None:
            return None
        await server.session()
        if listing := server.tools.get(tool):
            self._described[name] = ToolDefinition(
                name, listing.get("description", ""), listing["inputSchema"]
            )
        return self._described.get(name)

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolOutput:
        server, tool = self._split(name)
        assert server, "only a tool that was described is called"
        try:
            result = await server.call(tool, arguments)
        except InferenceError as error:
            return ToolOutput(str(error), is_error=True)
        text = as_text(result)
        if len(text) > LONGEST_OUTPUT:
            text = f"{text[:LONGEST_OUTPUT]}\n[cut here: the tool returned {len(text):,} characters]"
        return ToolOutput(text, result.get("isError", False))

    def _split(self, name: str) -> tuple[ToolServer | None, str]:
        """Both halves of `server.tool` may hold dots."""
        server = max(
            (server for server in self.servers if name.startswith(f"{server}.")), key=len, default=""
        )
        return self.servers.get(server), name[len(server) + 1 :]


def as_text(result: Json) -> str:
    parts = [_block_as_text(block) for block in result["content"]]
    # A server that sends text beside structured content says the same thing twice.
    if "structuredContent" in result and not any(block.get("text") for block in result["content"]):
        parts.append(json.dumps(result["structuredContent"], ensure_ascii=False))
    return "\n".join(parts)


def _block_as_text(block: Json) -> str:
    match block:
        case {"text": str(text)} | {"resource": {"text": str(text)}}:
            return text
        case {"uri": uri} | {"resource": {"uri": uri}}:
            return f"[resource: {uri}]"
    return f"[{block['mimeType']} content, which cannot be shown as text]"
