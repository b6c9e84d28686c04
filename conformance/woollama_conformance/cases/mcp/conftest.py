"""MCP clients for cases. Most cases share one, as they share routers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache

import pytest

from ...client.mcp import Json, McpClient
from ...target import Router, Sandbox
from . import ANY, Channel, connect_over_http, spawn_on_stdio

Connect = Callable[..., McpClient]


@pytest.fixture
def channel() -> Channel:
    return ANY


@pytest.fixture
def mcp(request: pytest.FixtureRequest, sandbox: Sandbox, channel: Channel, connect: Connect) -> McpClient:
    """Give a client that declares no capabilities. Over stdio it has a second router on the same config."""
    match channel.transport(sandbox):
        case "stdio":
            return _shared_on_stdio(sandbox, channel.revision)
        case "http":
            return _shared_over_http(sandbox, request.getfixturevalue("router"), channel.revision)
    return connect()  # An HTTP+SSE session ends with its stream, which is closed after each case.


@cache
def _shared_on_stdio(sandbox: Sandbox, revision: str) -> McpClient:
    return spawn_on_stdio(sandbox, revision)[1]


@cache
def _shared_over_http(sandbox: Sandbox, router: Router, revision: str) -> McpClient:
    return connect_over_http(sandbox, router, Channel(("http",), revision))


@pytest.fixture
def connect(request: pytest.FixtureRequest, sandbox: Sandbox, channel: Channel) -> Iterator[Connect]:
    """Make clients that each have a session of their own, which ends with the case."""

    def connect(revision: str = channel.revision, answers: dict[str, Json] | None = None) -> McpClient:
        client: McpClient
        if channel.transport(sandbox) == "stdio":
            process, client = spawn_on_stdio(sandbox, revision)
            process.expected_to_exit = True
        else:
            router = request.getfixturevalue("router")
            client = connect_over_http(sandbox, router, channel._replace(revision=revision))
        client.answers = answers or {}
        clients.callback(client.close)
        return client

    with ExitStack() as clients:
        yield connect
