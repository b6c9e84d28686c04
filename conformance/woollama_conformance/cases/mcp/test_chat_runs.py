"""A recipe keeps its fallbacks when `chat` runs it, and all of a run's tools stop with the run."""

from woollama_fixtures import STALL, call, calls, refuses, says

from .. import clause, configured, each, needing, needs, whole_and_streamed
from ..fallbacks import answer_by_model, models_asked, with_fallbacks
from ..messages import HI
from . import both_transports, on_stdio, overlapping

pytestmark = [configured(with_fallbacks), needs("recipes", "fallbacks", "extras.mcp", "mcp.chat")]

RECIPE = {"model": "woollama/tools"}


@clause("FALL-14")
@both_transports
def test_only_its_own_tools_keep_a_chat_from_falling_back(mcp, provider):
    provider.script(calls("box.ping"))
    answer_by_model(provider, says("ok"), first=refuses(503, "down"))
    assert mcp.chat("tools").failed, "a chat that has run a tool does not fall back"

    assert mcp.chat("own").text == "ok", "the next chat does"
    assert models_asked(provider) == ["first", "third"], "the recipe's list is used in place of the model's"
    assert provider.requests[-1].json.get("seed") == 3, "the fallback gets its provider's extra_body"


@clause("MCPEND-2")
@on_stdio
def test_a_failure_after_a_tool_names_the_tool_without_http_too(mcp, provider):
    provider.script(calls("box.ping"))
    provider.always(refuses(429, "Try again."))

    assert "ping" in mcp.chat("tools").text, "the error names the tool"
    assert "ping" not in mcp.chat("tools").text, "the next chat has run none"


def three_calls(provider, toolbox):
    provider.script(says(*(call("box.ping") for _ in range(3))))
    toolbox.script("box.ping", STALL, STALL, STALL)


def all_stop_after(leaving, toolbox):
    toolbox.wait_for_calls(1)
    running = overlapping(toolbox)

    leaving()

    for each_call in running:
        toolbox.wait_for_cancellation(each_call)


@clause("MCPX-23")
def test_a_cancelled_chat_cancels_every_tool_of_its_turn(mcp, provider, toolbox):
    three_calls(provider, toolbox)
    reply = mcp.chat("tools", wait=False)

    all_stop_after(lambda: mcp.cancel(reply), toolbox)


@clause("MCPX-23")
@each(
    "path, body",
    chat=("/v1/chat/completions", RECIPE | {"messages": HI}),
    responses=needing(("/v1/responses", RECIPE | {"input": "hi"}), "client.responses"),
    messages=needing(("/v1/messages", RECIPE | {"messages": HI, "max_tokens": 9}), "client.messages"),
    a_pattern=("/w1/patterns/tools/run", {"input": "hi"}),
)
@whole_and_streamed
def test_hanging_up_cancels_every_tool_of_a_turn(router, provider, toolbox, path, body, stream):
    three_calls(provider, toolbox)
    reply = router.post(path, body | {"stream": stream}, wait=False)

    all_stop_after(reply.disconnect, toolbox)
