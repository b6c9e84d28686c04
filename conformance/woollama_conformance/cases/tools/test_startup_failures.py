"""Cases on servers that fail to start, beside one that works."""

from contextlib import suppress
from itertools import chain, repeat

from woollama_fixtures import STALL, says
from woollama_fixtures.journal import Overdue
from woollama_fixtures.toolbox import DIE, RpcError, Tool, Toolbox

from ...target import KEY, Config, recipe
from .. import clause, configured, each
from . import health_of, tools_of

PAUSE = 0.7
"""A wait of this many seconds counts as a pause."""


def failing_at_start(sandbox):
    toolbox = sandbox.fake(Toolbox)

    def greeting(name, outcomes):
        return toolbox.serve(name, [Tool("t")], on={"initialize": outcomes}, expendable=True)

    return Config(
        servers={
            "missing": {"command": str(sandbox.folder / "no-such-program")},
            "absent": {"url": f"http://{sandbox.free_address()}/mcp?key={KEY}"},
            "exits": greeting("exits", repeat(DIE)),
            "refuses": greeting("refuses", repeat(RpcError(-32603, "E1"))),
            "silent": greeting("silent", repeat(STALL)),
            "late": greeting("late", [DIE]),
            "gone": greeting("gone", chain([()], repeat(DIE))),
            "frail": greeting("frail", []),
            "toolless": toolbox.serve("toolless", capabilities={"prompts": {}}),
            "box": toolbox.serve("box"),
        },
        recipes={"plain": recipe(), "stranded": recipe(tools=["exits.t"])},
        env={"WOOLLAMA_MCP_CONNECT_TIMEOUT_SECS": "2"},
    )


pytestmark = configured(failing_at_start)


@clause("TOOLS-10")
def test_the_sound_server_and_the_recipes_are_served(router, mcp, provider):
    provider.script(says("ok"))

    assert mcp.call("box.ping").text == "pong"
    assert router.chat("woollama/plain").text == "ok"
    assert "ping" in tools_of(router, "box"), "the sound server's tools are listed"
    assert [name for name in ("exits", "refuses", "silent", "toolless") if tools_of(router, name)] == [], (
        "no failing server has tools"
    )


@clause("TOOLS-9")
def test_a_server_that_fails_at_first_is_tried_again(mcp):
    assert mcp.call("late.t", {"x": 1}).text == '{"x": 1}'


def once_down(router, mcp, server):
    """Return the server's health, once that gives a cause."""

    def with_a_cause():
        health = health_of(router, server)
        return (health.get("last_error") or health.get("reason")) and health

    return mcp.until("the cause of the failure", with_a_cause)


@clause("TOOLS-11")
@each("server", missing="missing", absent="absent", exits="exits", refuses="refuses", silent="silent")
def test_a_server_that_never_came_up_shows_it(router, mcp, server):
    health = once_down(router, mcp, server)

    assert health["health"] in ("retrying", "failed")
    assert health["tools"] == 0


@clause("TOOLS-11")
def test_a_server_that_has_died_for_good_shows_it(router, mcp, toolbox):
    mcp.tool("gone.t")

    toolbox.kill("gone")

    assert mcp.call("gone.t").ending == "failure"
    assert once_down(router, mcp, "gone")["health"] in ("retrying", "failed")


@clause("MCPX-65")
@each("server", as_it_starts="exits", once_it_is_connected="frail")
def test_a_server_that_keeps_dying_is_started_again_after_a_pause(router, mcp, toolbox, server):
    def is_started_again_at_once():
        earlier = len(toolbox.launches(server))
        if server == "frail":
            mcp.until("a connection", lambda: health_of(router, server)["health"] == "connected")
            toolbox.kill(server)
        with suppress(Overdue):
            toolbox.journal.wait_for("a start", lambda: len(toolbox.launches(server)) > earlier, PAUSE)
        return len(toolbox.launches(server)) > earlier

    mcp.until("the first start", lambda: toolbox.launches(server))

    assert not all(is_started_again_at_once() for _ in range(8)), "the router comes to pause"


@clause("MCPX-13")
def test_a_recipe_whose_server_is_down_fails_and_names_it(router, provider):
    provider.script(says("an answer without the tool"))

    assert "exits" in router.chat("woollama/stranded").error["message"]


@clause("MCPX-33")
def test_a_key_in_the_url_of_a_server_that_is_down_is_not_shown(router, mcp):
    assert KEY not in str(once_down(router, mcp, "absent"))


@clause("MCPX-36")
def test_a_tool_is_listed_with_its_name_on_mcp(router, mcp):
    name = mcp.tool("box.ping")["name"]

    listed = [each for each in router.get("/v1/tools").json.get("data", []) if each.get("name") == name]

    assert [(each.get("server"), each.get("tool")) for each in listed] == [("box", "ping")]


@clause("MCPX-16")
def test_a_failing_server_shows_its_words_and_its_attempts(router, mcp):
    mcp.until("a second attempt", lambda: health_of(router, "refuses").get("attempts", 0) > 1)

    assert "E1" in once_down(router, mcp, "refuses")["last_error"]


@clause("MCPX-16")
def test_a_server_that_cannot_be_reached_shows_why(router, mcp):
    causes = [once_down(router, mcp, server)["last_error"] for server in ("absent", "refuses")]

    assert causes[0].strip() != "", "a cause is given"
    assert causes[0] != causes[1], "two different failures show different causes"
