"""What mcp.json holds: the tool servers and the conversation store."""

import re
from typing import Any, ClassVar, TypeAlias

from msgspec import Struct

from .document import Document, check_url, entries


class Server(Struct, frozen=True):
    """An MCP server: a `command` that speaks on stdio, or a Streamable HTTP `url`."""

    ignored_keys: ClassVar = {"alwaysAllow", "autoApprove", "name", "timeout"}

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    """Written by desktop clients. `command` or `url` already tells the transport."""
    disabled: bool = False

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if self.url:
            check_url("url", self.url)
        for name, value in self.headers.items():
            if value.strip().lower() in ("", "bearer", "basic"):
                raise ValueError(f"the header {name!r} is blank; is a variable empty?")
            if odd := re.search("[^ -~]", name + value):
                raise ValueError(f"the header {name!r} holds {odd[0]!a}, which HTTP cannot carry")


class McpStore(Struct, frozen=True, tag="mcp"):
    server: str


class HttpStore(Struct, frozen=True, tag="http"):
    url: str

    def __post_init__(self) -> None:
        check_url("url", self.url)


Store: TypeAlias = McpStore | HttpStore


class _McpFile(Struct, rename="camel"):
    ignored_keys: ClassVar = {"fabric", "globalShortcut", "preferences"}

    mcp_servers: dict[str, Any] = {}
    conversation_store: str | McpStore | HttpStore | None = None


def read_servers(file: Document) -> tuple[dict[str, Server], Store | None]:
    top = file.read(_McpFile)
    servers = {}
    for name, table in entries(top.mcp_servers):
        key = f"mcpServers.{name}"
        if isinstance(table, dict) and table.get("disabled") is True:
            continue
        servers[file.expand(key, name)] = server = file.decode(key, table, Server)
        if server.type == "sse":
            file.warn(key, "the old SSE transport is not supported; Streamable HTTP will be tried")
    store = top.conversation_store
    if isinstance(store, str):
        store = McpStore(store)
    if isinstance(store, McpStore) and store.server not in servers:
        raise file.error("conversationStore", f"there is no server {store.server!r} in mcpServers")
    return servers, store
