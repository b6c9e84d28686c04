"""A stdio server, spoken to with no gateway in between."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ...client.mcp_transports import McpOverStdio
from ...target import Process, Sandbox
from ...wire.mcp import HANDSHAKE


@contextmanager
def connect_directly(
    sandbox: Sandbox, entry: Mapping[str, Any], revision: str = HANDSHAKE
) -> Iterator[McpOverStdio]:
    """Start the server of an mcp.json entry. What the wire checks find here is not the gateway's doing."""
    command = [entry["command"], *entry["args"]]
    server = Process(command, sandbox.env, str(sandbox.folder), sandbox.journal, talks=True)
    client = McpOverStdio(revision, server.popen, sandbox.journal, set(), sandbox.launch.time_to_start)
    try:
        yield client
    finally:
        client.close()
        server.end()
