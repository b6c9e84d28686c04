"""A Streamable HTTP server that has the handshake but gives no session id, as many deployed servers do."""

import pytest

from woollama_fixtures.toolbox import STANDARD_TOOLS

from ...target import Config, portable
from .. import clause, configured, each
from ..mcp.servers import serve


@portable
def sessionless_server(sandbox):
    options = {"transport": "http", "sessionless": True, "capabilities": {"tools": {}}}
    return Config(servers={"box": serve(sandbox, "box", list(STANDARD_TOOLS), **options)})


pytestmark = configured(sessionless_server)


@pytest.fixture
def server(toolbox):
    """Give the server. It may choose the form of each reply, so one gateway serves for both forms."""
    yield toolbox.servers["box"]
    toolbox.servers["box"].replies = "sse"


@clause("TOOLS-27")
@each("replies", events="sse", json="json")
def test_a_server_without_sessions_is_listed_and_called(connect, toolbox, server, replies):
    server.replies = replies
    mcp = connect()

    assert mcp.call("box.count_to", {"n": 3}).text == "counted to 3"
    assert mcp.call("box.ping").text == "pong", "the next call works"
    assert toolbox.calls == [("count_to", {"n": 3}), ("ping", {})], "each tool runs once"
    assert [tool.name for tool in server.tools if not mcp.find(f"box.{tool.name}")] == [], "all are listed"


@clause("TOOLS-28")
def test_no_session_id_is_invented(mcp, toolbox):
    assert mcp.call("box.ping").text == "pong"

    named = any("mcp-session-id" in request.headers for request in toolbox.http["box"].requests)
    assert not named, "no request to the server has a session id"
