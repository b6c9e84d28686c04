"""How many routers deep a tool may come from. Routers that list each other would grow without end."""

from woollama_fixtures.toolbox import Tool, Toolbox

from ...target import Config
from .. import clause, configured

NAMES = ["plain", "mcp__a__once", "mcp__a__mcp__b__twice"]


def nested(sandbox, **env):
    return Config(servers={"box": sandbox.fake(Toolbox).serve("box", list(map(Tool, NAMES)))}, env=env)


def nested_without_a_limit(sandbox):
    return nested(sandbox, WOOLLAMA_MCP_MAX_NESTING="0")


def listed(mcp):
    mcp.tool("box.plain")
    return [name for name in NAMES if any(name in str(tool) for tool in mcp.listed("tools"))]


@clause("SET-2")
@configured(nested)
def test_a_tool_from_two_routers_away_is_not_listed(mcp):
    assert listed(mcp) == NAMES[:2], "only the tools that came through fewer than two routers are listed"


@clause("SET-2")
@configured(nested_without_a_limit)
def test_a_limit_of_zero_lists_every_tool(mcp):
    assert listed(mcp) == NAMES, "every tool is listed"
