"""The HTTP and MCP surfaces: each decodes a request once and encodes the answer once."""
