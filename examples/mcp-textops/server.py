"""A second MCP server, so that a recipe can draw tools from two."""

from fastmcp import FastMCP

server = FastMCP("textops")


@server.tool(annotations={"readOnlyHint": True})
def uppercase(text: str) -> str:
    """Put the text in capital letters."""
    return text.upper()


@server.tool(annotations={"readOnlyHint": True})
def word_count(text: str) -> int:
    """Count the words of the text, taking any white space as a gap."""
    return len(text.split())


@server.tool(annotations={"readOnlyHint": True})
def reverse_text(text: str) -> str:
    """Write the text's characters from last to first."""
    return text[::-1]


if __name__ == "__main__":
    server.run(show_banner=False, log_level="WARNING")
