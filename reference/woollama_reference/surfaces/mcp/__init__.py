"""The router as an MCP server. Only `route` is imported at start, since the SDK is slow to load."""
