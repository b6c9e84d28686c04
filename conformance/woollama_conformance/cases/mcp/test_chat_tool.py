"""woollama's `chat` tool, which runs a recipe for an MCP client."""

from woollama_fixtures import RESET, STALL, Gate, calls, refuses, says

from .. import clause, configured, each, needs
from ..messages import HI, assistant, system, user
from . import both_transports, on_stdio
from .servers import with_recipes

pytestmark = [configured(with_recipes), needs("mcp.chat")]


@clause("MCP-38")
@both_transports
def test_chat_declares_its_arguments_and_a_wrapped_string(mcp):
    chat = mcp.tool("chat")

    assert {"messages", "recipe", "model"} - set(chat["inputSchema"]["properties"]) == set(), (
        "none is missing"
    )
    output = chat.get("outputSchema") or {}
    assert output.get("required") == ["result"]
    assert output.get("x-fastmcp-wrap-result") is True, "the schema is marked as wrapped"
    assert output["properties"]["result"]["type"] == "string"


@clause("MCP-39")
@both_transports
def test_chat_answers_in_text_and_in_structure(mcp, provider):
    provider.script(says("Hello ", "é日🙂."))

    reply = mcp.chat("plain")

    assert [each.get("text") for each in reply.result["content"]] == ["Hello é日🙂."]
    assert reply.result.get("structuredContent") == {"result": "Hello é日🙂."}
    assert reply.ending == "success"


@clause("MCP-12")
def test_the_model_gets_the_prompt_and_all_messages(mcp, provider):
    provider.script(says("ok"))
    messages = [*HI, assistant("yes?"), user("well")]

    mcp.call("chat", {"recipe": "plain", "messages": messages})

    assert provider.request.json["messages"] == [system("Be brief."), *messages]


@clause("MCP-12")
@each(
    "choice",
    by_model={"model": "woollama/plain"},
    recipe_wins={"recipe": "plain", "model": "woollama/counter"},
    empty_recipe={"recipe": "", "model": "woollama/plain"},
)
def test_a_recipe_can_be_named_as_a_model(mcp, provider, choice):
    provider.script(says("ok"))

    assert mcp.call("chat", {"messages": HI, **choice}).text == "ok"
    assert provider.request.json["messages"][0]["content"] == "Be brief."


@clause("MCP-12")
@both_transports
def test_chat_runs_the_recipes_tools(mcp, provider, toolbox):
    provider.script(calls("box.count_to", {"n": 3}), says("Counted."))

    reply = mcp.chat("counter")

    assert toolbox.calls == [("count_to", {"n": 3})]
    assert reply.text == "Counted."


@clause("MCP-39")
@each("text", empty="", like_json='{"a": 1}')
def test_any_answer_is_a_string(mcp, provider, text):
    provider.script(says(text))

    assert mcp.chat("plain").result.get("structuredContent") == {"result": text}


@clause("MCP-13")
@both_transports
def test_an_unknown_recipe_is_a_tool_error(mcp):
    reply = mcp.chat("no-such-recipe")

    assert reply.result.get("isError") is True, "the result is marked as an error"
    assert reply.text != "", "the error has a text"


@clause("MCP-13")
def test_no_recipe_is_a_tool_error(mcp, provider):
    reply = mcp.call("chat", {"messages": HI})

    assert reply.result.get("isError") is True, "the result is marked as an error"
    assert provider.requests == [], "nothing reaches the provider"


@clause("MCP-13")
@each(
    "answer",
    refused=refuses(400, "E1"),
    broken_off=says("par", RESET),
    endless_calls=calls("box.count_to", {"n": 1}),
)
def test_a_failed_run_is_a_tool_error(mcp, provider, answer):
    provider.always(answer)

    assert mcp.chat("counter").result.get("isError") is True, "the result is marked as an error"
    assert provider.requests != [], "the provider is asked"


@clause("MCP-40")
def test_a_providers_refusal_keeps_its_words(mcp, provider):
    provider.always(refuses(400, "E1"))

    assert "E1" in mcp.chat("plain").text


@clause("MCP-14")
@both_transports
def test_chat_reports_the_tools_it_runs(mcp, provider):
    provider.script(calls("box.count_to", {"n": 3}), says("ok"))

    reply = mcp.chat("counter", token="p1")

    assert "count_to" in str(
        [reply.notifications(f"notifications/{kind}") for kind in ("progress", "message")]
    )


@clause("MCP-28")
def test_the_progress_of_a_run_rises(mcp, provider):
    provider.script(calls("box.count_to", {"n": 1}), calls("box.count_to", {"n": 2}), says("ok"))

    reply = mcp.chat("counter", token="p1")

    steps = [report.get("progress") for report in reply.notifications("notifications/progress")]
    assert steps == sorted(set(steps))
    assert reply.text == "ok"


@clause("MCP-27")
def test_a_run_without_a_token_reports_no_progress(mcp, provider):
    provider.script(calls("box.count_to", {"n": 1}), says("ok"))

    reply = mcp.chat("counter")

    assert reply.notifications("notifications/progress") == [], "no progress is reported"
    assert reply.text == "ok"


@clause("MCP-26")
@on_stdio
def test_a_failed_chat_writes_only_messages(mcp):
    assert mcp.chat("no-such-recipe").ending == "failure"
    assert mcp.strays == [], "every line is a message"


@clause("MCP-17")
def test_chats_side_by_side_are_not_crossed(connect, provider):
    both_are_in = Gate()
    provider.always(lambda request: says(both_are_in, request.json["messages"][-1]["content"]))

    replies = [connect().chat("plain", text, id=7, wait=False) for text in ("one", "two")]
    provider.wait_for_requests(2)
    both_are_in.open()

    assert [reply.text for reply in replies] == ["one", "two"]


@clause("MCPX-23")
@both_transports
def test_a_cancelled_chat_hangs_up_on_the_model(mcp, provider):
    provider.script(says(STALL))
    reply = mcp.chat("plain", wait=False)
    provider.wait_for_requests()

    mcp.cancel(reply)

    provider.wait_for_disconnect()


@clause("MCPX-23")
def test_a_cancelled_chat_cancels_its_tool(mcp, provider, toolbox):
    provider.script(calls("box.count_to", {"n": 3}))
    toolbox.script("box.count_to", STALL)
    reply = mcp.chat("counter", wait=False)
    [call] = toolbox.wait_for_calls(1)

    mcp.cancel(reply)

    toolbox.wait_for_cancellation(call)


@clause("MCPX-23")
def test_hanging_up_on_a_recipe_cancels_its_tool(router, provider, toolbox):
    provider.script(calls("box.count_to", {"n": 3}))
    toolbox.script("box.count_to", STALL)
    reply = router.chat("woollama/counter", wait=False)
    [call] = toolbox.wait_for_calls(1)

    reply.disconnect()

    toolbox.wait_for_cancellation(call)


@clause("MCPX-11")
@each("token", plain=None, with_progress="p1")
def test_chat_fills_in_variables(mcp, provider, token):
    provider.script(says("ok"))

    mcp.call("chat", {"recipe": "greeter", "messages": HI, "variables": {"who": "Zoé"}}, token=token)

    assert provider.request.json["messages"][0]["content"] == "Greet Zoé warmly."


@clause("MCPX-31")
def test_chat_refuses_an_unknown_argument_by_name(mcp, provider):
    reply = mcp.call("chat", {"recipe": "plain", "messages": HI, "temprature": 0})

    assert reply.ending == "failure"
    assert "temprature" in reply.text
    assert provider.requests == [], "nothing reaches the provider"


@clause("MCPX-32")
def test_an_answer_that_was_cut_short_differs_from_a_whole_one(mcp, provider):
    provider.script(says("par"), says("par", finish="length"))

    whole, cut = mcp.chat("plain"), mcp.chat("plain")

    assert whole.text == "par"
    assert cut.failed or cut.result.get("structuredContent") != whole.result.get("structuredContent"), (
        "the cut shows as an error or in the structured content, where a client looks"
    )
