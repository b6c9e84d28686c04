"""MCP clients that cases share, as they share routers."""

from collections.abc import Callable
from functools import cache

import pytest

from ...client.mcp import McpClient
from ...client.mcp_transports import McpOverHttp
from ...target import Router, Sandbox
from ...wire.mcp import HANDSHAKE
from . import HTTP, Channel, spawn_on_stdio


@pytest.fixture
def channel() -> Channel:
    return HTTP


@pytest.fixture
def mcp(sandbox: Sandbox, router: Router, channel: Channel) -> McpClient:
    return _shared(sandbox, router, channel)


@cache
def _shared(sandbox: Sandbox, router: Router, channel: Channel) -> McpClient:
    """Over stdio that is a second router, on the same config and fakes as the first."""
    if channel.transport == "http":
        return McpOverHttp(channel.revision, router, sandbox.noticed, sandbox.launch.time_to_start)
    return spawn_on_stdio(sandbox, channel.revision)[1]


@pytest.fixture
def connect(sandbox: Sandbox, router: Router) -> Callable[[str], McpOverHttp]:
    """Makes clients that each have an HTTP session of their own."""

    def connect(revision: str = HANDSHAKE) -> McpOverHttp:
        return McpOverHttp(revision, router, sandbox.noticed, sandbox.launch.time_to_start)

    return connect
