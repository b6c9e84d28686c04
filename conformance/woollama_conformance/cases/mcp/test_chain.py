"""Cases on a router whose only MCP server is another copy of itself."""

import shlex

from woollama_fixtures import STALL
from woollama_fixtures.toolbox import Progress

from ...target import Config
from .. import clause, configured
from . import IMAGE, block
from .servers import ORDER, TOTAL, with_recipes


def chained(sandbox):
    folder = sandbox.mkdir("inner")
    for name, text in with_recipes(sandbox).files(sandbox.provider).items():
        (folder / name).write_text(text, encoding="utf-8")
    command, *args = [*shlex.split(sandbox.launch.command), "mcp"]
    env = sandbox.env | {"WOOLLAMA_CONFIG_DIR": str(folder), "WOOLLAMA_STATE_DIR": str(folder)}
    return Config(servers={"inner": {"command": command, "args": args, "env": env}})


pytestmark = configured(chained)


@clause("MCP-22")
def test_schemas_survive_two_routers(mcp):
    assert mcp.tool("box.order")["inputSchema"] == ORDER
    assert mcp.tool("box.total").get("outputSchema") == TOTAL


@clause("MCP-22")
def test_a_result_survives_two_routers(mcp, toolbox):
    toolbox.script("box.total", {"content": [block("seven"), IMAGE], "structuredContent": {"n": 7}})

    reply = mcp.call("box.total", {"x": 1})

    assert reply.result["content"] == [block("seven"), IMAGE]
    assert reply.result.get("structuredContent") == {"n": 7}
    assert reply.ending == "success"
    assert toolbox.calls == [("total", {"x": 1})]


@clause("MCP-22")
def test_a_tools_error_survives_two_routers(mcp, toolbox):
    toolbox.script("box.ping", {"content": [block("E1")], "isError": True})

    reply = mcp.call("box.ping")

    assert reply.result.get("isError") is True, "the result is marked as an error"
    assert "E1" in reply.text


@clause("MCPX-3")
def test_progress_survives_two_routers(mcp, toolbox):
    toolbox.script("box.ping", tuple(map(Progress, range(20))))

    reports = mcp.call("box.ping", token="p1").notifications("notifications/progress")

    assert [report["progress"] for report in reports] == list(range(20))


@clause("MCPX-4")
def test_a_cancellation_survives_two_routers(mcp, toolbox):
    toolbox.script("box.ping", STALL)
    reply = mcp.call("box.ping", wait=False)
    [call] = toolbox.wait_for_calls(1)

    mcp.cancel(reply)

    toolbox.wait_for_cancellation(call)
