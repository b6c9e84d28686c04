from ..mcp.conftest import channel, connect, mcp

__all__ = ["channel", "connect", "mcp"]
