"""What clients talk to: the HTTP routes of each dialect, and the MCP server."""
