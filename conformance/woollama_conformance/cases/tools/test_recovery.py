"""Servers that come back, behind a router whose time limit for connecting is too long to be of help."""

import json
from itertools import repeat

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import DIE, Sends, Tool, Toolbox
from woollama_fixtures.toolbox.bridge import TO_STDERR

from ...target import Config
from .. import clause, configured, each, needing, needs
from ..mcp import block
from ..mcp.servers import TODAY, answering, question, serve_everything
from . import health_of

ROOTS = "roots/list"
UPDATED = "notifications/resources/updated"


def patient(sandbox):
    def dying_once(name, method):
        return sandbox.fake(Toolbox).serve(name, [Tool("t")], on={method: [DIE]}, expendable=True)

    def wanting_roots(name, transport):
        on = {"tools/list": repeat(Sends(ROOTS, {}, "own"))}
        return serve_everything(sandbox, name, transport=transport, on=on, expendable=True)

    toolbox = sandbox.fake(Toolbox)
    parent = toolbox.serve("parent", [Tool("t")], expendable=True)
    # The helper inherits the server's output, and holds it open.
    with_a_helper = ["-c", 'sleep 600 & exec "$@"', "sh", parent["command"], *parent["args"]]
    return Config(
        servers={
            "greeting": dying_once("greeting", "initialize"),
            "listing": dying_once("listing", "tools/list"),
            "near": wanting_roots("near", "stdio"),
            "far": wanting_roots("far", "http"),
            "parent": {"command": "/bin/sh", "args": with_a_helper},
            "brief": toolbox.serve("brief", [Tool("t")], expendable=True),
            "homeless": toolbox.serve("homeless") | {"cwd": str(sandbox.folder / "no-such-folder")},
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


@clause("MCPX-17")
def test_an_exit_is_noticed_although_a_child_of_the_server_holds_its_output(mcp, toolbox):
    toolbox.script("parent.t", DIE, "back")

    assert [mcp.call("parent.t").ending for _ in range(2)] == ["failure", "success"]


@clause("SERVER-2")
def test_the_last_words_of_a_server_are_read(router, mcp, toolbox):
    toolbox.script("brief.t", gate := Gate())
    reply = mcp.call("brief.t", wait=False)
    [call] = toolbox.wait_for_calls(1)
    response = {"jsonrpc": "2.0", "id": call.id, "result": {"content": [block("last")]}}

    call.link.send(TO_STDERR + b"E4711")
    call.link.connection.sendall(json.dumps(response).encode())  # This line has no end.
    call.link.exit()

    assert reply.text == "last"
    router.journal.wait_for("the server's line in the log", lambda: "E4711" in router.process.output)
    gate.open()


@clause("MCPX-16")
def test_a_server_whose_folder_is_missing_shows_that_folder(router, mcp, toolbox):
    cause = mcp.until("the cause of the failure", lambda: health_of(router, "homeless").get("last_error"))

    assert "no-such-folder" in cause
    assert toolbox.launches("homeless") == [], "the server is not started in another folder"
