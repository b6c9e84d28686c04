"""What Streamable HTTP and the older HTTP+SSE ask of a server."""

import pytest

from ...client import Reply
from .. import clause, configured, needs
from . import Channel
from .servers import one_server

pytestmark = configured(one_server)

over_sse = pytest.mark.parametrize("channel", [Channel(("sse",), "2024-11-05")], ids=["sse"])
FOREIGN_ORIGIN = {"origin": "http://other.invalid"}


@clause("MCP-31")
@needs("mcp.http")
def test_a_body_that_is_not_json_is_refused(mcp):
    mcp.open()

    reply = mcp.http("POST", content=b'{"jsonrpc": "2.0", "id": 1, ').wait()

    if b"-32700" not in reply.body:
        assert reply.status in range(400, 500), "the status is 4xx, unless the body is a parse error"
    assert mcp.call("box.ping").text == "pong", "the session goes on"


@clause("MCP-18")
def test_a_notification_is_accepted_without_a_body(router, connect):
    connect().open()

    reply = router.replies[-1]  # To `notifications/initialized`, which ends the handshake.

    assert reply.status == 202
    assert reply.body == b""


@clause("MCP-41")
def test_get_opens_an_event_stream_or_is_not_allowed(connect):
    (mcp := connect()).open()

    reply = mcp.http("GET", headers={"accept": "text/event-stream"})

    if reply.status != 405:
        assert reply.headers.get("content-type", "").partition(";")[0] == "text/event-stream"


@clause("MCP-42")
def test_an_unsupported_revision_in_the_header_is_refused(mcp, toolbox):
    reply = mcp.call("box.ping", headers={"mcp-protocol-version": "1999-01-01"})

    assert reply.http.status == 400
    assert toolbox.calls == [], "no tool runs"


@clause("MCP-43")
def test_an_ended_session_is_not_found(connect):
    (mcp := connect()).open()

    # A router need not have sessions, nor let a client end one.
    ended = mcp.session is not None and mcp.http("DELETE").status != 405

    assert mcp.request("ping").http.status == (404 if ended else 200)


@clause("MCP-44")
def test_ending_one_session_leaves_the_others(connect):
    leaving, staying = connect(), connect()
    leaving.tool("box.ping")
    staying.open()

    leaving.close()

    assert staying.call("box.ping").text == "pong"


@clause("MCP-19")
@needs("mcp.http")
def test_an_opaque_origin_is_forbidden(mcp, toolbox):
    reply = mcp.call("box.ping", headers={"origin": "null"})

    assert reply.http.status == 403
    assert toolbox.calls == [], "no tool runs"


@clause("MCP-19")
@needs("mcp.http")
def test_a_foreign_origin_is_forbidden(mcp, toolbox):
    reply = mcp.call("box.ping", headers=FOREIGN_ORIGIN)

    assert reply.http.status == 403
    assert toolbox.calls == [], "no tool runs"


@clause("ACCESS-7")
@needs("mcp.http")
def test_a_foreign_host_is_refused(mcp, toolbox):
    reply = mcp.call("box.ping", headers={"host": "other.invalid"})

    assert reply.http.status in range(400, 500)
    assert toolbox.calls == [], "no tool runs"


@clause("MCP-20")
def test_the_path_is_served_as_it_is(connect):
    (mcp := connect()).open()

    if mcp.redirected:
        raise AssertionError("expected the endpoint to answer at its own path, received a redirect")


@clause("RELAY-35")
@over_sse
def test_a_client_of_the_older_transport_is_served(mcp):
    assert mcp.call("box.count_to", {"n": 3}).text == "counted to 3"
    assert mcp.stream.headers["content-type"].partition(";")[0] == "text/event-stream"


@clause("MCP-19")
@needs("mcp.sse")
@over_sse
def test_a_foreign_origin_gets_no_stream(router, mcp):
    mcp.open()
    headers = {"accept": "text/event-stream", **FOREIGN_ORIGIN}

    stream = router.send(Reply, "GET", mcp.stream.target, headers=headers, wait=False)

    assert stream.status in range(400, 500), "the stream is refused"
