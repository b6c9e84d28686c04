"""The MCP servers that the router is a client of. The SDK is imported only once one is started."""

from .server import OnProgress, ToolServer
from .servers import ToolServers

__all__ = ["OnProgress", "ToolServer", "ToolServers"]
