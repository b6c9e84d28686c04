"""A pattern's run takes what a chat request to its recipe takes."""

from woollama_fixtures import calls, says

from .. import clause, configured, each, whole_and_streamed
from ..messages import HI, tool_round
from . import tool_results, with_tools
from .test_patterns import run

pytestmark = configured(with_tools)

TOOLS = {"tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]}
each_place = each("fields", at_the_top=TOOLS, among_the_options={"options": TOOLS})


@clause("LOOP-49")
@each_place
@whole_and_streamed
def test_a_run_goes_on_with_a_clients_tools(router, provider, fields, stream):
    provider.script(calls("f", {"n": 2}))

    reply = run(router, "plain", input=[*HI, *tool_round("f", "{}", "r1")], stream=stream, **fields)

    assert [tool.name for tool in provider.prompt.functions] == ["f"], "the model is offered the tool"
    assert tool_results(provider) == [("c1", "r1")], "the model gets the earlier result"
    assert [call.name for call in reply.calls] == ["f"], "the client gets the new call"


@clause("LOOP-49")
@each_place
def test_a_recipe_with_tools_refuses_those_of_a_run(router, provider, fields):
    provider.always(says("ok"))

    assert run(router, "handy", **fields).rejects("tools"), "the error names `tools`"
    assert provider.requests == [], "no model is asked"


@clause("LOOP-49")
def test_a_streamed_run_reports_its_usage_only_if_asked(router, provider):
    provider.always(says("ok", usage=(11, 5)))

    replies = [
        run(router, "plain", stream=True, stream_options={"include_usage": on}) for on in (True, False)
    ]

    assert [reply.usage for reply in replies] == [(11, 5, 16), None]
