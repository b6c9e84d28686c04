"""The MCP servers that the router is a client of.

From the bottom: a transport (`stdio`, `http`) moves bytes, a `Connection` pairs requests with responses, a
`Session` speaks the server's revision, a `ToolServer` starts sessions for as long as the router runs, and
`ToolServers` joins all servers into one. `owners` decides which client a server's own message is for.
"""

from .owners import Caller
from .server import ToolServer, is_within
from .servers import ToolServers

__all__ = ["Caller", "ToolServer", "ToolServers", "is_within"]
