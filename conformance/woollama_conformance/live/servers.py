"""MCP servers, spoken to with no router in between."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..client.mcp_transports import McpOverStdio
from ..target import Process, Sandbox
from ..wire.mcp import HANDSHAKE
from . import MCP_PACKAGES, NODE


def everything() -> dict[str, Any]:
    """Its mcp.json entry. Over HTTP it would listen on every interface."""
    script = f"{os.environ[MCP_PACKAGES]}/server-everything/dist/index.js"
    return {"command": os.environ[NODE], "args": [script, "stdio"]}


@contextmanager
def connect(sandbox: Sandbox, entry: Mapping[str, Any], revision: str = HANDSHAKE) -> Iterator[McpOverStdio]:
    """What the wire checks find here is not the router's doing, so it is not reported."""
    command = [entry["command"], *entry["args"]]
    server = Process(command, sandbox.env, str(sandbox.folder), sandbox.journal, talks=True)
    client = McpOverStdio(revision, server.popen, sandbox.journal, set(), sandbox.launch.time_to_start)
    try:
        yield client
    finally:
        client.close()
        server.end()
