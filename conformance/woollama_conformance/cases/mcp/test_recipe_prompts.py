"""woollama's recipes, offered as MCP prompts."""

from ...wire.mcp import STATELESS
from .. import clause, configured, each, needs
from . import both_transports
from .servers import with_recipes

pytestmark = [configured(with_recipes), needs("mcp.recipe-prompts")]


def prompt_text(mcp, name, **arguments):
    messages = mcp.request("prompts/get", {"name": name, "arguments": arguments}).result["messages"]
    return [message["content"]["text"] for message in messages]


@clause("MCP-29")
@both_transports
def test_prompts_are_declared(mcp):
    assert mcp.open().result["capabilities"].get("prompts") is not None, "the prompts capability is declared"


@clause("MCP-15")
@both_transports
def test_each_recipe_is_a_prompt(mcp):
    assert sorted(prompt["name"] for prompt in mcp.listed("prompts")) == ["counter", "greeter", "plain"]


@clause("MCP-15")
@both_transports
def test_a_prompt_holds_the_system_prompt_and_runs_nothing(mcp, provider):
    assert prompt_text(mcp, "counter") == ["Count é日🙂.\nThen stop."]
    assert provider.requests == [], "nothing reaches the provider"


@clause("MCP-6")
def test_an_unknown_recipe_has_its_error_code(mcp):
    assert mcp.request("prompts/get", {"name": "no-such-prompt"}).error_code == -32602


@clause("MCP-16")
def test_a_prompts_arguments_are_its_variables(mcp):
    arguments = {p["name"]: sorted(a["name"] for a in p.get("arguments", [])) for p in mcp.listed("prompts")}

    assert arguments["greeter"] == ["tone", "who"]
    assert arguments["plain"] == []


@clause("MCP-16")
@each("tone, shown", given=({"tone": "coldly"}, "coldly"), by_default=({}, "warmly"))
def test_arguments_fill_the_prompt_in(mcp, tone, shown):
    assert prompt_text(mcp, "greeter", who="Zoé", **tone) == [f"Greet Zoé {shown}."]


@clause("MCPX-35")
def test_a_prompt_and_its_arguments_are_described(mcp):
    (greeter,) = (prompt for prompt in mcp.listed("prompts") if prompt["name"] == "greeter")

    assert {each["name"]: each.get("description") for each in greeter["arguments"]}["who"] == "Whom to greet."
    assert greeter.get("description", "") != "", "the prompt has a description"


@clause("MCPX-1")
@needs("mcp.http")
def test_recipes_are_served_statelessly(connect):
    mcp = connect(STATELESS)

    assert "prompts" in mcp.open().result["capabilities"]
    assert "plain" in [prompt["name"] for prompt in mcp.listed("prompts")]
    assert prompt_text(mcp, "plain") == ["Be brief."]
