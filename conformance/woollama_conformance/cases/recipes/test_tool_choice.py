"""A client's choice among the tools that a recipe runs itself."""

from woollama_fixtures import says

from .. import clause, configured, each, needing, needs
from ..messages import HI
from . import with_tools

pytestmark = [configured(with_tools), needs("extras.recipes")]


def on(dialect, **fields):
    """Give the path and the fields of a request in this dialect."""
    path, usual = {
        "chat": ("/v1/chat/completions", {"messages": HI}),
        "responses": ("/v1/responses", {"input": HI}),
        "messages": ("/v1/messages", {"messages": HI, "max_tokens": 64}),
    }[dialect]
    return needing((path, usual | fields), f"client.{dialect}")


def settings_after(router, provider, asked):
    path, fields = asked
    provider.script(says("ok"))
    assert router.post(path, {"model": "woollama/counter", **fields}).status == 200, "the request is served"
    return provider.prompt.settings


@clause("LOOP-34")
@each(
    "asked",
    chat=on("chat", tool_choice="none"),
    responses=on("responses", tool_choice="none"),
    messages=on("messages", tool_choice={"type": "none"}),
)
def test_a_client_may_forbid_a_recipes_tools(router, provider, asked):
    choice = settings_after(router, provider, asked).tool_choice

    assert choice == "none" or provider.prompt.tools == [], "the model may call no tool"


@clause("LOOP-34")
@each(
    "asked",
    chat=on("chat", tool_choice="required", parallel_tool_calls=False),
    responses=on("responses", tool_choice="required", parallel_tool_calls=False),
    messages=on("messages", tool_choice={"type": "any", "disable_parallel_tool_use": True}),
)
def test_a_client_may_demand_one_call_of_a_recipe(router, provider, asked):
    settings = settings_after(router, provider, asked)

    assert settings.tool_choice == "required", "the model must call a tool"
    assert settings.parallel_tool_calls is False, "the model makes one call at a time"


@clause("LOOP-34")
@needs("client.responses")
def test_a_response_may_force_one_of_a_recipes_tools(router, provider):
    provider.always(says("ok"))
    router.respond("woollama/counter").wait()
    [tool] = provider.prompt.functions

    router.respond("woollama/counter", tool_choice={"type": "function", "name": tool.name}).wait()

    forced = {"type": "function", "function": {"name": tool.name}}
    assert [each.json.get("tool_choice") for each in provider.requests] == [None, forced], "it is forced"
