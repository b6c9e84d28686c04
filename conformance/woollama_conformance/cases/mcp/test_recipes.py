from woollama_fixtures import RESET, STALL, Gate, calls, refuses, says

from .. import clause, configured, each
from ..messages import HI, assistant, system, user
from . import aggregating, both_transports

pytestmark = configured(aggregating)


def prompt_text(mcp, name, **arguments):
    messages = mcp.request("prompts/get", {"name": name, "arguments": arguments}).result["messages"]
    return [message["content"]["text"] for message in messages]


@clause("MCP-12")
@both_transports
def test_chat_declares_its_arguments_and_a_wrapped_string(mcp):
    chat = mcp.tool("chat")

    assert {"messages", "recipe", "model"} <= set(chat["inputSchema"]["properties"])
    output = chat.get("outputSchema") or {}
    assert (output.get("required"), output.get("x-fastmcp-wrap-result")) == (["result"], True)
    assert output["properties"]["result"]["type"] == "string"


@clause("MCP-12")
@both_transports
def test_chat_answers_in_text_and_in_structure(mcp, provider, golden):
    provider.script(says("Hello ", "é日🙂."))

    assert mcp.chat("plain").transcript == golden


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

    assert (toolbox.calls, reply.text) == ([("count_to", {"n": 3})], "Counted.")


@clause("MCP-12")
@each("text", empty="", like_json='{"a": 1}')
def test_any_answer_is_a_string(mcp, provider, text):
    provider.script(says(text))

    assert mcp.chat("plain").result.get("structuredContent") == {"result": text}


@clause("MCP-13")
@both_transports
def test_an_unknown_recipe_is_a_tool_error(mcp):
    reply = mcp.chat("no-such-recipe")

    assert (reply.result.get("isError"), reply.text != "") == (True, True)


@clause("MCP-13")
def test_no_recipe_is_a_tool_error(mcp, provider):
    reply = mcp.call("chat", {"messages": HI})

    assert (reply.result.get("isError"), provider.requests) == (True, [])


@clause("MCP-13")
@each(
    "answer",
    refused=refuses(400, "E1"),
    broken_off=says("par", RESET),
    endless_calls=calls("box.count_to", {"n": 1}),
)
def test_a_failed_run_is_a_tool_error(mcp, provider, answer):
    provider.always(answer)

    assert (mcp.chat("counter").result.get("isError"), provider.requests != []) == (True, True)


@clause("MCP-14")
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


@clause("MCP-15")
@both_transports
def test_each_recipe_is_a_prompt(mcp):
    assert sorted(prompt["name"] for prompt in mcp.listed("prompts")) == ["counter", "greeter", "plain"]


@clause("MCP-15")
@both_transports
def test_a_prompt_holds_the_system_prompt_and_runs_nothing(mcp, provider):
    assert (prompt_text(mcp, "counter"), provider.requests) == (["Count é日🙂.\nThen stop."], [])


@clause("MCP-16")
def test_a_prompts_arguments_are_its_variables(mcp):
    arguments = {p["name"]: sorted(a["name"] for a in p.get("arguments", [])) for p in mcp.listed("prompts")}

    assert (arguments["greeter"], arguments["plain"]) == (["tone", "who"], [])


@clause("MCP-16")
@each("tone, shown", given=({"tone": "coldly"}, "coldly"), by_default=({}, "warmly"))
def test_arguments_fill_the_prompt_in(mcp, tone, shown):
    assert prompt_text(mcp, "greeter", who="Zoé", **tone) == [f"Greet Zoé {shown}."]


@clause("MCP-17")
def test_chats_side_by_side_are_not_crossed(connect, provider):
    both_are_in = Gate()
    provider.always(lambda request: says(both_are_in, request.json["messages"][-1]["content"]))

    replies = [connect().chat("plain", text, id=7, wait=False) for text in ("one", "two")]
    provider.wait_for_requests(2)
    both_are_in.open()

    assert [reply.text for reply in replies] == ["one", "two"]


@clause("MCPX-4")
@both_transports
def test_a_cancelled_chat_hangs_up_on_the_model(mcp, provider):
    provider.script(says(STALL))
    reply = mcp.chat("plain", wait=False)
    provider.wait_for_requests()

    mcp.cancel(reply)

    provider.wait_for_hang_up()


@clause("MCPX-4")
def test_a_cancelled_chat_cancels_its_tool(mcp, provider, toolbox):
    provider.script(calls("box.count_to", {"n": 3}))
    toolbox.script("box.count_to", STALL)
    reply = mcp.chat("counter", wait=False)
    [call] = toolbox.wait_for_calls(1)

    mcp.cancel(reply)

    toolbox.wait_for_cancellation(call)


@clause("MCPX-4")
def test_hanging_up_on_a_recipe_cancels_its_tool(router, provider, toolbox):
    provider.script(calls("box.count_to", {"n": 3}))
    toolbox.script("box.count_to", STALL)
    reply = router.chat("woollama/counter", wait=False)
    [call] = toolbox.wait_for_calls(1)

    reply.hang_up()

    toolbox.wait_for_cancellation(call)


@clause("MCPX-11")
def test_chat_fills_in_variables(mcp, provider):
    provider.script(says("ok"))

    mcp.call("chat", {"recipe": "greeter", "messages": HI, "variables": {"who": "Zoé"}})

    assert provider.request.json["messages"][0]["content"] == "Greet Zoé warmly."


@clause("MCPX-11")
def test_chat_refuses_an_unknown_argument_by_name(mcp, provider):
    reply = mcp.call("chat", {"recipe": "plain", "messages": HI, "temprature": 0})

    assert (reply.ending, "temprature" in reply.text, provider.requests) == ("failure", True, [])


@clause("MCPX-11")
def test_an_answer_that_was_cut_short_differs_from_a_whole_one(mcp, provider):
    provider.script(says("par"), says("par", finish="length"))

    whole, cut = mcp.chat("plain"), mcp.chat("plain")

    assert (whole.text, cut.result != whole.result) == ("par", True)


@clause("MCPX-16")
def test_a_prompt_and_its_arguments_are_described(mcp):
    (greeter,) = (prompt for prompt in mcp.listed("prompts") if prompt["name"] == "greeter")

    assert {each["name"]: each.get("description") for each in greeter["arguments"]}["who"] == "Whom to greet."
    assert greeter.get("description", "") != ""
