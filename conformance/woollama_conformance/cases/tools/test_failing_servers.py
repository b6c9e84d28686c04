"""Servers that do not start as they should, beside one that does."""

from itertools import repeat

from woollama_fixtures import STALL, says
from woollama_fixtures.toolbox import DIE, RpcError, Tool, Toolbox

from ...target import Config, recipe
from .. import clause, configured, each
from . import health_of, tools_of


def troubled(sandbox):
    toolbox = sandbox.fake(Toolbox)

    def greeting(name, outcomes):
        return toolbox.serve(name, [Tool("t")], on={"initialize": outcomes})

    return Config(
        servers={
            "missing": {"command": str(sandbox.folder / "no-such-program")},
            "exits": greeting("exits", repeat(DIE)),
            "refuses": greeting("refuses", repeat(RpcError(-32603, "E1"))),
            "silent": greeting("silent", repeat(STALL)),
            "late": greeting("late", [DIE]),
            "toolless": toolbox.serve("toolless", capabilities={"prompts": {}}),
            "box": toolbox.serve("box"),
        },
        recipes={"plain": recipe()},
        env={"WOOLLAMA_MCP_CONNECT_TIMEOUT_SECS": "2", "WOOLLAMA_MCP_RETRY_MAX_SECS": "2"},
    )


pytestmark = configured(troubled)


@clause("TOOLS-10")
def test_the_sound_server_and_the_recipes_are_served(router, mcp, provider):
    provider.script(says("ok"))

    assert (mcp.call("box.ping").text, router.chat("woollama/plain").text) == ("pong", "ok")
    assert [name for name in ("exits", "refuses", "silent", "toolless") if tools_of(router, name)] == []


@clause("TOOLS-9")
def test_a_server_that_fails_at_first_is_tried_again(mcp):
    assert mcp.call("late.t", {"x": 1}).text == '{"x": 1}'


@clause("TOOLS-11")
@each("server", missing="missing", exits="exits", refuses="refuses", silent="silent")
def test_a_server_that_is_down_shows_it(router, mcp, server):
    def cause():
        health = health_of(router, server)
        return (health.get("last_error") or health.get("reason")) and health

    health = mcp.until("the cause of the failure", cause)

    assert (health["health"] in ("retrying", "failed"), health["tools"]) == (True, 0)
