"""Requests that meet a server while it starts, or while a reload replaces or removes it."""

from woollama_fixtures import Gate, call, says
from woollama_fixtures.toolbox import DIE

from ...wire.mcp import STATELESS
from .. import clause, each, needs
from ..recipes import tool_results
from . import health_of
from .lookalikes import MARKS, changing, edit_servers, servers_edited

pytestmark = [*MARKS, needs("extras.hardening")]


def without_edited(servers):
    return {name: entry for name, entry in servers.items() if name != "edited"}


def edition(number):
    return changing("edited", env={"EDITION": number})


def wait_for_the_handshake(mcp, toolbox):
    mcp.wait_for("the handshake", lambda: not toolbox.servers["edited"].scripts["on/initialize"])


def remembering(mcp, stateless):
    """Return a function that sends each kind of request to `edited`, under the names that it lists now."""
    tool = {"name": mcp.tool("edited.ping")["name"]}
    prompt = {"name": mcp.entry("edited.dialogue", "prompts")["name"]}
    resource = {"uri": mcp.uri("edited.today")}
    completion = {"ref": {"type": "ref/prompt"} | prompt, "argument": {"name": "a", "value": ""}}
    requests = [("tools/call", tool), ("prompts/get", prompt), ("completion/complete", completion)]
    requests.append(("resources/read", resource))
    stateless.open()

    def send():
        replies = [client.request(*each, wait=False) for client in (mcp, stateless) for each in requests]
        return [*replies, mcp.request("resources/subscribe", resource, wait=False)]

    return send


@clause("SERVER-7")
def test_each_kind_of_request_waits_for_a_restart(connect, toolbox):
    send = remembering(mcp := connect(), connect(STATELESS))
    mcp.call("edited.ping")
    toolbox.script("edited.on/initialize", slow := Gate())
    toolbox.kill("edited")
    wait_for_the_handshake(mcp, toolbox)

    replies = send()
    mcp.call("near.ping")
    slow.open()

    assert [reply.method for reply in replies if reply.failed] == [], "no request fails"


@clause("SERVER-7")
def test_each_kind_of_request_waits_for_a_server_that_a_reload_adds(sandbox, router, connect, toolbox):
    send = remembering(mcp := connect(), connect(STATELESS))
    toolbox.script("edited.on/initialize", slow := Gate())

    with servers_edited(sandbox, router, mcp, without_edited) as before:
        mcp.until("the reload", lambda: not health_of(router, "edited"))
        edit_servers(sandbox, router, lambda _: before)
        wait_for_the_handshake(mcp, toolbox)

        replies = send()
        listing, inventory = mcp.request("prompts/list", wait=False), router.get("/v1/tools", wait=False)
        mcp.call("near.ping")
        slow.open()

        assert [reply.method for reply in replies if reply.failed] == [], "no request fails"
        assert "edited.dialogue" in str(listing.result["prompts"])
        assert "edited.ping" in inventory.json["tools"]


@clause("SERVER-8")
@each("is_removed", replaced=False, removed=True)
def test_a_call_follows_a_reload_while_its_server_starts(sandbox, router, connect, toolbox, is_removed):
    mcp = connect()
    mcp.tool("edited.ping")
    toolbox.script("edited.on/initialize", stuck := Gate())

    with servers_edited(sandbox, router, mcp, edition("2")):
        wait_for_the_handshake(mcp, toolbox)
        outdated, reply = toolbox.launches("edited")[-1], mcp.call("edited.ping", wait=False)
        mcp.call("near.ping")

        edit_servers(sandbox, router, without_edited if is_removed else edition("3"))

        assert reply.ending == ("failure" if is_removed else "success")
        assert [each.link.env["EDITION"] for each in toolbox.log[1:]] == ([] if is_removed else ["3"])
        mcp.wait_for("the outdated server to end", lambda: outdated.disconnected)
        stuck.open()


@clause("SERVER-8")
def test_the_death_of_a_replaced_server_spares_its_successor(sandbox, router, connect, toolbox):
    mcp = connect()
    toolbox.script("edited.ping", (gate := Gate(), DIE))
    reply = mcp.call("edited.ping", wait=False)
    toolbox.wait_for_calls(1)

    # The successor has another transport, too.
    with servers_edited(sandbox, router, mcp, lambda servers: servers | {"edited": servers["far"]}):
        mcp.until("the successor", lambda: health_of(router, "edited")["transport"] == "http")
        mcp.until("its connection", lambda: health_of(router, "edited")["health"] == "connected")
        gate.open()

        assert reply.ending == "failure"
        assert health_of(router, "edited")["health"] == "connected"
        assert mcp.call("edited.echo").text == "{}"
        assert toolbox.log[-1].server == "far"


@clause("SERVER-6")
def test_the_session_of_a_removed_server_is_ended(sandbox, router, connect, toolbox):
    mcp, server = connect(), toolbox.http["far"]
    mcp.call("far.ping")
    known, keys = set(server.sessions), {"headers": {"X-Key": "k"}}

    with servers_edited(sandbox, router, mcp, lambda servers: servers | {"added": servers["far"] | keys}):
        mcp.until("the new server", lambda: health_of(router, "added").get("health") == "connected")
        [session] = server.sessions.keys() - known

    mcp.wait_for("the end of the session", lambda: session not in server.sessions)
    sent = [request for request in server.requests if request.headers.get("mcp-session-id") == session]
    assert [request.headers.get("x-key") for request in sent if request.method == "DELETE"] == ["k"]


@clause("MCPJSON-2")
@each("edit", not_allowed=changing("edited", includeTools=["ping"]), removed=without_edited)
def test_a_recipe_that_is_running_loses_a_tool_that_is_switched_off(
    sandbox, router, mcp, provider, toolbox, edit
):
    provider.script(says(thinking := Gate(), call("edited.secret", id="call_a")), says("ok"))
    reply = router.chat("woollama/secretive", wait=False)
    provider.wait_for_requests(1)

    with servers_edited(sandbox, router, mcp, edit):
        mcp.until("the reload", lambda: not mcp.find("edited.secret"))
        thinking.open()

        assert reply.text == "ok"
        assert toolbox.calls == [], "the tool is not run"
        assert [id for id, text in tool_results(provider) if text] == ["call_a"], "the model is told"
