"""The MCP servers of a scenario's config, as data."""

from typing import Literal

from msgspec import field

from .data import Data, Json


class Server(Data):
    tools: dict[str, Json] = field(default_factory=dict)
    """Each tool's listing without its name. A description has to name the tool as `server.tool`."""
    transport: Literal["stdio", "http", "sse"] = "stdio"
    revision: str | None = None
    page_size: int | None = None
    catalog: bool = False
    """Whether it has the prompt `greet`, the resource `note` and the template `day` as well."""
    sessionless: bool = False
    """Whether it gives no session id over HTTP. Then it has no changes, subscriptions or log levels."""
