"""How the gateway conducts a session with a server that behaves well."""

from woollama_fixtures.toolbox import Sends, Stderr

from .. import clause, configured, each
from ..mcp.servers import one_server

pytestmark = configured(one_server)


@clause("TOOLS-4")
def test_the_handshake_comes_first(mcp, toolbox):
    mcp.call("box.ping")

    received = toolbox.log[0].session.received
    sent = [each for each in received if each.get("method") not in ("server/discover", "ping", None)]

    assert [message["method"] for message in sent[:2]] == ["initialize", "notifications/initialized"]
    missing = {"protocolVersion", "capabilities", "clientInfo"} - set(sent[0]["params"])
    assert missing == set(), "initialize lacks no parameter"
    assert {"name", "version"} - set(sent[0]["params"]["clientInfo"]) == set(), "clientInfo lacks no member"


@clause("MCPX-47")
def test_a_server_is_told_of_all_that_it_may_ask_for(mcp, toolbox):
    mcp.call("box.ping")

    declared = toolbox.log[0].session.capabilities

    assert {"form", "url"} - set(declared.get("elicitation", ())) == set(), "both modes of elicitation"
    assert "tools" in declared.get("sampling", ()), "sampling with tools"
    assert declared.get("roots", {}).get("listChanged") is True, "roots that change"


@clause("TOOLS-21")
def test_no_request_id_is_used_twice(connect, toolbox):
    for _ in range(2):
        connect().call("box.ping", id=1)

    assert len(toolbox.calls) == 2
    for call in toolbox.log:
        ids = [repr(message["id"]) for message in call.session.received if {"id", "method"} <= set(message)]
        assert len(ids) - len(set(ids)) == 0, "no id is repeated in a session"


@clause("TOOLS-22")
@each(
    "noise",
    log_message=Sends("notifications/message", {"level": "error", "data": "E1"}),
    more_stderr_than_a_pipe_holds=Stderr(b"x" * 1_000_000),
)
def test_a_servers_noise_disturbs_no_call(mcp, toolbox, noise):
    toolbox.script("box.ping", noise)

    reply = mcp.call("box.ping")

    assert reply.text == "pong"
    assert reply.ending == "success"
