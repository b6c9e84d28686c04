"""MCP's messages, revisions and headers, without I/O. The router uses them as a client and as a server."""
