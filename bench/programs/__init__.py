"""The programs that the benchmark runs as processes of their own. Each is a script."""

import sys
from pathlib import Path

PROGRAMS = Path(__file__).parent
CHILD = [sys.executable, "-IS", str(PROGRAMS / "child.py")]


def tool_server(tools: int) -> dict[str, object]:
    """Return the entry of mcp.json for a server with this many tools. The first is `echo`."""
    return {"command": CHILD[0], "args": [*CHILD[1:], str(tools)]}
