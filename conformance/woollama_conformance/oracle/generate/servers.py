"""Makes the MCP servers of a config."""

from collections.abc import Set

from ...wire.mcp import STATELESS
from ..data import Json
from ..scenario import World
from ..servers import Server
from .schemas import object_schema
from .values import Values

TOOLS = {"box": ("echo", "ping", "secret", "read_file"), "shed": ("echo", "find.all"), "barn": ("lift",)}


def servers_only(values: Values, features: Set[str]) -> World:
    """Return a world that any MCP gateway can be given."""
    transports = [each for each in ("stdio", "http", "sse") if f"mcp.upstream.{each}" in features]
    if "woollama.config" in features and "extras.mcp" not in features:
        # The Python woollama does not start with a `url` server. That has cases of its own.
        transports = transports[:1]
    if not transports or "mcp.clients" not in features:
        return World()
    servers = {}
    for number, name in enumerate(list(TOOLS)[: 3 if "mcp.aggregate" in features else 1]):
        transport = transports[0] if number == 0 else values.choice(transports)
        is_stateless = number == 2 and transport != "sse" and "mcp.upstream.stateless" in features
        is_sessionless = number == 2 and transport == "http" and values.chance(0.5)
        servers[name] = Server(
            tools={tool: listing(values, f"{name}.{tool}") for tool in TOOLS[name]},
            transport=transport,  # type: ignore[arg-type]
            revision=STATELESS if is_stateless and not is_sessionless else None,
            page_size=values.choice([None, 1, 3]) if number else None,
            catalog=bool(features & {"mcp.prompts", "mcp.resources"}),
            sessionless=is_sessionless,
        )
    return World(servers=servers)


def listing(values: Values, tool: str) -> Json:
    hints = values.some(
        0.6, **{f"{name}Hint": values.chance(0.5) for name in ("readOnly", "destructive", "openWorld")}
    )
    return {
        "description": f"The scripted tool {tool} {values.text('Tool')}",
        # Every call's arguments fit this, since a gateway may check them.
        "inputSchema": object_schema(values) | {"additionalProperties": True, "required": []},
        **values.some(0.4, title=values.trace("Title"), annotations=hints),
    }
