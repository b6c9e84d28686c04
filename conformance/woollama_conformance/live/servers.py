"""The official reference server of MCP."""

import os
from typing import Any

from . import MCP_PACKAGES, NODE


def everything() -> dict[str, Any]:
    """Return its mcp.json entry. Over HTTP it would listen on every interface."""
    script = f"{os.environ[MCP_PACKAGES]}/server-everything/dist/index.js"
    return {"command": os.environ[NODE], "args": [script, "stdio"]}
