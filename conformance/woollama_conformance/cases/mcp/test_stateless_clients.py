"""Clients of the revision 2026-07-28, which has no handshake and no sessions."""

from ...wire.mcp import STATELESS
from .. import clause, configured, each, needs
from . import stateless
from .servers import one_server

pytestmark = configured(one_server)


@clause("MCPX-1")
@stateless
def test_discovery_names_the_revision_and_the_capabilities(mcp):
    discovered = mcp.open().result

    assert STATELESS in discovered["supportedVersions"]
    assert "tools" in discovered["capabilities"]


@clause("MCPX-1")
@stateless
def test_tools_are_served_statelessly(mcp):
    assert mcp.call("box.count_to", {"n": 3}).text == "counted to 3"


@clause("MCPX-1")
@needs("mcp.http")
def test_a_stateless_call_needs_nothing_before_it(mcp, connect):
    reply = connect(STATELESS).send("tools/call", {"name": mcp.tool("box.ping")["name"]})

    assert reply.text == "pong"
    assert reply.http.headers.get("mcp-session-id") is None, "no session is opened"


@clause("MCPX-2")
def test_an_unknown_revision_is_refused_with_those_that_are_known(connect):
    meta = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}

    reply = connect(STATELESS).send("tools/list", meta, headers={"mcp-protocol-version": "2099-01-01"})

    assert reply.http.status == 400
    assert reply.error_code == -32022
    assert STATELESS in reply.response["error"]["data"]["supported"]


@clause("MCPX-20")
@each("headers", another_method={"mcp-method": "tools/list"}, another_name={"mcp-name": "chat"})
def test_headers_that_contradict_the_body_are_refused(connect, toolbox, headers):
    reply = connect(STATELESS).call("box.ping", headers=headers)

    assert reply.http.status == 400
    assert reply.error_code == -32020
    assert toolbox.calls == [], "no tool runs"
