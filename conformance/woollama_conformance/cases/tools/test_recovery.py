"""Servers that come back, behind a router whose time limit for connecting is too long to be of help."""

from itertools import repeat

from woollama_fixtures.toolbox import DIE, Sends, Tool, Toolbox

from ...target import Config
from .. import clause, configured, each, needing, needs
from ..mcp.servers import TODAY, answering, question, serve_everything

ROOTS = "roots/list"
UPDATED = "notifications/resources/updated"


def patient(sandbox):
    def dying_once(name, method):
        return sandbox.fake(Toolbox).serve(name, [Tool("t")], on={method: [DIE]}, expendable=True)

    def wanting_roots(name, transport):
        on = {"tools/list": repeat(Sends(ROOTS, {}, "own"))}
        return serve_everything(sandbox, name, transport=transport, on=on, expendable=True)

    return Config(
        servers={
            "greeting": dying_once("greeting", "initialize"),
            "listing": dying_once("listing", "tools/list"),
            "near": wanting_roots("near", "stdio"),
            "far": wanting_roots("far", "http"),
        },
        env={"WOOLLAMA_MCP_CONNECT_TIMEOUT_SECS": "86400"},
    )


pytestmark = configured(patient)


@clause("MCPX-51")
@each("server", in_the_handshake="greeting", in_its_first_list="listing")
def test_an_exit_at_the_start_is_noticed_at_once(mcp, server):
    assert mcp.call(f"{server}.t", {"x": 1}).text == '{"x": 1}'


@clause("MCPX-52")
@needs("mcp.roots")
@each("name", stdio="near", http=needing("far", "mcp.upstream.http"))
def test_a_subscription_is_renewed_at_a_server_that_asks_for_roots(connect, toolbox, name):
    """The server held the client's roots, and asks for roots by itself whenever it starts."""
    mcp, server = connect(answers=answering(ROOTS)), toolbox.servers[name]
    mcp.subscribe(uri := mcp.uri(f"{name}.today"))
    mcp.call(f"{name}.ask", question(ROOTS))
    mcp.wait_for("the subscription to reach the server", lambda: server.is_watched(TODAY.uri))
    earlier = len(server.sessions)

    toolbox.kill(name)

    def is_renewed():
        return any(TODAY.uri in session.subscribed for session in server.sessions[earlier:])

    # A router may learn only from a call that its session is gone.
    mcp.until("the server to answer again", lambda: not mcp.call(f"{name}.ask", question(ROOTS)).failed)
    mcp.wait_for("the subscription to be renewed", is_renewed)
    since = len(mcp.inbox)
    server.announce_update(TODAY.uri)
    assert mcp.wait_for_notification(UPDATED, since)["params"]["uri"] == uri
