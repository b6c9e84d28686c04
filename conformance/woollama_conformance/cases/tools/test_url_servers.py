from woollama_fixtures import Gate, call, says
from woollama_fixtures.toolbox import DIE, Tool, Toolbox

from ...target import KEY, Config, recipe
from .. import clause, configured, each
from . import health_of

HEADERS = {"Authorization": "Bearer ${FAKE_API_KEY}", "X-Team": "blue"}


def remote(sandbox):
    toolbox = sandbox.fake(Toolbox)
    return Config(
        servers={
            "events": toolbox.serve("events", transport="http") | {"headers": HEADERS},
            "json": toolbox.serve("json", transport="http", replies="json"),
            "forgetful": toolbox.serve("forgetful", [Tool("t")], "http", expendable=True),
            "drops": toolbox.serve("drops", [Tool("t")], "http", expendable=True),
            "changing": toolbox.serve("changing", [Tool("t")], "http", expendable=True),
            "restarts": toolbox.serve("restarts", [Tool("t")], "http", expendable=True),
        },
        recipes={"remote": recipe(tools=["restarts.t"])},
    )


pytestmark = configured(remote)


@clause("TOOLS-13")
@each("server", events="events", json="json")
def test_a_url_servers_tool_runs(mcp, toolbox, server):
    reply = mcp.call(f"{server}.count_to", {"n": 3})

    assert (reply.text, toolbox.calls_to(server)) == ("counted to 3", [("count_to", {"n": 3})])


@clause("TOOLS-13")
def test_headers_go_on_every_request_to_their_own_server(mcp, toolbox):
    def sent(server):
        mcp.call(f"{server}.ping")
        return {
            (r.headers.get("authorization"), r.headers.get("x-team")) for r in toolbox.http[server].requests
        }

    assert (sent("events"), sent("json")) == ({(f"Bearer {KEY}", "blue")}, {(None, None)})


@clause("TOOLS-14")
def test_every_message_after_the_handshake_names_the_revision(mcp, toolbox):
    assert mcp.call("json.ping").text == "pong"

    posted = [request for request in toolbox.http["json"].requests if request.method == "POST"]
    bare = {request.json.get("method") for request in posted if "mcp-protocol-version" not in request.headers}
    assert bare - {"initialize"} == set()


@clause("TOOLS-14")
def test_a_call_names_the_revision_and_accepts_both_kinds_of_reply(mcp, toolbox):
    mcp.call("json.ping")

    headers = toolbox.wait_for_calls(1)[0].link.headers
    [hello] = toolbox.servers["json"].requests("initialize")
    assert headers.get("mcp-protocol-version") == min(hello["params"]["protocolVersion"], "2025-11-25")
    assert [kind for kind in ("application/json", "text/event-stream") if kind not in headers["accept"]] == []


@clause("TOOLS-7")
def test_calls_to_a_url_server_overlap(mcp, toolbox):
    toolbox.script("json.count_to", *[both_are_in := Gate()] * 2)

    replies = [mcp.call("json.count_to", {"n": n}, wait=False) for n in (1, 2)]
    toolbox.wait_for_calls(2)
    both_are_in.open()

    assert [reply.text for reply in replies] == ["counted to 1", "counted to 2"]


@clause("TOOLS-19")
def test_a_dropped_connection_fails_its_call_which_is_not_run_again(mcp, toolbox):
    toolbox.script("drops.t", DIE)

    assert (mcp.call("drops.t").ending, toolbox.calls) == ("failure", [("t", {})])


@clause("TOOLS-14")
def test_a_forgotten_session_is_replaced(mcp, toolbox):
    mcp.tool("forgetful.t")

    toolbox.kill("forgetful")

    mcp.until("the server to answer again", lambda: not mcp.call("forgetful.t").failed)
    assert len(toolbox.calls) == 1


@clause("MCPX-13")
def test_calls_that_meet_a_forgotten_session_run_once_in_the_next(router, mcp, provider, toolbox):
    mcp.tool("restarts.t")
    provider.script(says(*(call("restarts.t", {"x": x}) for x in range(3))), says("ok"))
    toolbox.kill("restarts")

    router.chat("woollama/remote")

    assert sorted(toolbox.calls, key=str) == [("t", {"x": x}) for x in range(3)]


@clause("TOOLS-11")
def test_a_url_server_shows_its_health(router, mcp):
    mcp.tool("json.ping")

    health = health_of(router, "json")

    assert [health.get(key) for key in ("transport", "health", "tools")] == ["http", "connected", 4]


@clause("MCPX-5")
def test_a_url_servers_change_is_followed(mcp, toolbox):
    mcp.tool("changing.t")

    toolbox.change_tools("changing", [Tool("new")])

    assert mcp.call("changing.new").text == "{}"
