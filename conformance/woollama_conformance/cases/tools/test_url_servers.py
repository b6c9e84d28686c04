"""The `url` servers of mcp.json: their headers, their health, and connections that break."""

from woollama_fixtures import Gate, call, says
from woollama_fixtures.toolbox import DIE, Tool, Toolbox

from ...target import KEY, Config, recipe
from .. import clause, configured
from . import health_of

HEADERS = {"Authorization": "Bearer ${FAKE_API_KEY}", "X-Team": "blue"}


def remote(sandbox):
    toolbox = sandbox.fake(Toolbox)
    return Config(
        servers={
            "events": toolbox.serve("events", transport="http") | {"headers": HEADERS},
            "json": toolbox.serve("json", transport="http", replies="json"),
            "sessionless": toolbox.serve("sessionless", transport="http", replies="json", sessionless=True),
            "drops": toolbox.serve("drops", [Tool("t")], "http", expendable=True),
            "restarts": toolbox.serve("restarts", [Tool("t")], "http", expendable=True),
        },
        recipes={"remote": recipe(tools=["restarts.t"])},
    )


pytestmark = configured(remote)


@clause("TOOLS-13")
def test_a_server_that_replies_in_json_is_called(mcp, toolbox):
    assert mcp.call("json.count_to", {"n": 3}).text == "counted to 3"
    assert toolbox.calls_to("json") == [("count_to", {"n": 3})]


@clause("TOOLS-27")
def test_a_server_without_sessions_may_shake_hands_in_json(mcp):
    assert mcp.call("sessionless.count_to", {"n": 3}).text == "counted to 3"


@clause("TOOLS-23")
def test_headers_go_on_every_request_to_their_own_server(mcp, toolbox):
    def sent(server):
        mcp.call(f"{server}.ping")
        return {
            (r.headers.get("authorization"), r.headers.get("x-team")) for r in toolbox.http[server].requests
        }

    assert sent("events") == {(f"Bearer {KEY}", "blue")}
    assert sent("json") == {(None, None)}, "the other server gets neither header"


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

    assert mcp.call("drops.t").ending == "failure"
    assert toolbox.calls == [("t", {})], "the tool runs once"


@clause("MCPX-34")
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
