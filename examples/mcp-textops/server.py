"""A second MCP server, so that a recipe can draw tools from two."""

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

READ_ONLY = ToolAnnotations(read_only_hint=True)

server = MCPServer("textops", log_level="WARNING")


@server.tool(annotations=READ_ONLY)
def uppercase(text: str) -> str:
    """Put the text in capital letters."""
    return text.upper()


@server.tool(annotations=READ_ONLY)
def word_count(text: str) -> int:
    """Count the words of the text, taking any white space as a gap."""
    return len(text.split())


@server.tool(annotations=READ_ONLY)
def reverse_text(text: str) -> str:
    """Write the text's characters from last to first."""
    return text[::-1]


if __name__ == "__main__":
    server.run()
