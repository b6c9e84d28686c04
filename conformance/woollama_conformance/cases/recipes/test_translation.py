"""The router builds requests that real providers accept, and cuts nothing without saying so."""

from woollama_fixtures import Thought, call, calls, prompts, refuses, says
from woollama_fixtures.toolbox import STANDARD_TOOLS, Tool, Toolbox

from ...target import KEY, Config, recipe
from .. import clause, configured, each, whole_and_streamed
from ..mcp import IMAGE, block
from ..messages import assistant, system, tool_round, user
from ..routes import EVERY_ROUTE, on
from ..routes.prompts import asking
from ..streams import completion, event

EITHER = {"type": "object", "anyOf": [{"properties": {name: {"type": "string"}}} for name in ("path", "url")]}
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object", "properties": {}}}}
TOO_LONG = [user("The word is pelican. " + "Filler. " * 40_000), assistant("Noted."), user("Which word?")]


def with_each_kind_of_provider(sandbox):
    tools = [*STANDARD_TOOLS, Tool("bare", {"type": "object"}), Tool("either", EITHER)]
    return Config(
        providers={"ollama": {"extra_body": {}}, "ollama2": {"dialect": "ollama"}},
        servers={"box": sandbox.fake(Toolbox).serve("box", tools)},
        recipes={
            "plain": recipe(),
            "local": recipe("ollama/m"),
            "grown": recipe("ollama/grown"),
            "forced": recipe(tools=["box.ping"], params={"tool_choice": "required"}),
            "starred": recipe(tools=["box.*"]),
            "misspelt": recipe(tools=["box.ping", "box.ecko"]),
            **{name: recipe(tools=[f"box.{name}"]) for name in ("ping", "bare", "either")},
            **{name: recipe(f"{name}/m") for name in ("anthropic", "openai")},
        },
        env={"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY},
    )


pytestmark = configured(with_each_kind_of_provider)


@clause("FIT-1")
@each(
    "messages",
    first=[system("Rhyme."), user("a")],
    a_developer=[{"role": "developer", "content": "Rhyme."}, user("a")],
    later=[user("a"), assistant("b"), system("Rhyme."), user("c")],
)
def test_there_is_one_system_message(router, provider, messages):
    provider.enforce("one_leading_system_message")
    provider.script(says("ok"))

    router.chat("woollama/plain", messages).wait()

    shown = " ".join(text for _, text in provider.prompt.texts)
    assert [text for text in ("Be brief.", "Rhyme.") if text not in shown] == [], "no instruction is lost"


@clause("FIT-2")
def test_the_model_sees_a_tools_image(router, provider, toolbox):
    toolbox.script("box.ping", {"content": [block("a chart"), IMAGE]})
    provider.script(says(call("box.ping"), call("box.ping")), says("ok"))

    assert router.chat("woollama/ping").text == "ok", "the provider accepts the second request"
    images = [part.url for _, part in provider.prompts[-1].parts if isinstance(part, prompts.Image)]
    assert images == [f"data:{IMAGE['mimeType']};base64,{IMAGE['data']}"], "the model is shown the image"


@clause("FIT-3")
@each("name, properties", no_properties=("bare", []), alternatives=("either", ["path", "url"]))
def test_a_schema_is_reshaped_for_the_provider(router, provider, name, properties):
    provider.enforce("object_schemas_have_properties", "schemas_have_no_alternatives_at_the_top")
    provider.script(says("ok"))

    router.chat(f"woollama/{name}").wait()

    [tool] = provider.prompt.functions
    assert sorted(tool.parameters["properties"]) == properties, "the model learns of every argument"


@clause("FIT-4")
def test_a_call_without_a_result_does_not_end_the_conversation(router, provider):
    provider.script(says("ok"))
    unanswered, _ = tool_round("f", "{}", "never sent")

    reply = router.chat("woollama/plain", [user("a"), unanswered, user("Never mind.")])

    assert reply.text == "ok", "the provider accepts the request"
    assert provider.prompt.texts[-1] == ("user", "Never mind."), "the user has the last word"


@clause("FIT-5")
def test_streamed_reasoning_details_go_back_whole(router, provider):
    entry = {"type": "reasoning.text", "index": 0}
    fragments = [entry | {"text": "Let me "}, entry | {"text": "ping."}, entry | {"signature": "c2ln"}]
    thinking = [event({"delta": {"reasoning_details": [fragment]}}) for fragment in fragments]
    provider.script(says(*thinking, call("box.ping")), says("ok"))

    assert router.chat("woollama/ping", stream=True).text == "ok", "the run ends well"
    details = provider.requests[1].json["messages"][-2].get("reasoning_details")
    assert details == [entry | {"text": "Let me ping.", "signature": "c2ln"}], "the fragments are joined"


@clause("FIT-6")
@each("name", anthropic="anthropic", openai="openai")
def test_no_temperature_is_added(router, provider, name):
    provider.script(says("ok"))

    router.chat(f"woollama/{name}").wait()

    assert provider.prompt.settings.temperature is None, "the model runs at its own temperature"


@clause("FIT-25")
def test_an_empty_extra_body_clears_the_default_temperature(router, provider):
    provider.script(says("ok"))

    router.chat("woollama/local").wait()

    assert provider.prompt.settings.temperature is None, "the model runs at its own temperature"


@clause("FIT-7")
def test_the_limit_has_the_name_that_the_model_takes(router, provider):
    advice = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    provider.always(lambda request: refuses(400, advice) if "max_tokens" in request.json else says("ok"))

    assert router.chat("woollama/plain", max_completion_tokens=5).text == "ok", "the model answers"
    assert provider.prompts[-1].settings.max_tokens == 5, "the limit applies"


@clause("FIT-8")
@whole_and_streamed
def test_a_recipe_without_tools_takes_the_clients(router, provider, stream):
    provider.script(calls("f", fragments=['{"x"', ": 1}"], id="c1"))

    reply = router.chat("woollama/plain", tools=[TOOL], stream=stream)

    assert [tuple(made) for made in reply.calls] == [("c1", "f", {"x": 1})], "the client gets the call"
    assert [tool.name for tool in provider.prompt.functions] == ["f"], "the model is offered the tool"
    assert provider.prompt.texts[0] == ("system", "Be brief."), "the recipe's prompt still applies"


@clause("FIT-9")
def test_reasoning_comes_back_through_the_client(router, provider):
    signature = {"google": {"thought_signature": "c2ln"}}
    made = call("f", id="c1", extra={"extra_content": signature})
    provider.script(says(Thought("hm", "reasoning_content"), made), says("ok"))
    turn = router.chat("woollama/plain", tools=[TOOL]).json["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": "c1", "content": "done"}

    router.chat("woollama/plain", [user("hi"), turn, result], tools=[TOOL]).wait()

    returned = provider.requests[-1].json["messages"][-2]
    assert returned.get("reasoning_content") == "hm", "the reasoning is in the field that it came in"
    assert returned["tool_calls"][0].get("extra_content") == signature, "the call has its signature"


@clause("CUT-1")
@each(
    "ask",
    a_recipe=lambda router, messages: router.chat("woollama/local", messages),
    responses=lambda router, messages: router.respond("ollama/m", messages),
    chat_with_options=lambda router, messages: router.chat("ollama/m", messages, options={"num_ctx": 512}),
)
def test_a_prompt_that_does_not_fit_is_an_error(router, provider, ask):
    provider.always(says("ok"))
    assert ask(router, TOO_LONG[-1:]).text == "ok", "a short prompt is answered"

    assert "num_ctx" in ask(router, TOO_LONG).failure, "the error says which setting to raise"


@clause("GROW-1")
@each(
    "ask",
    chat=lambda router, **fields: router.chat("ollama/grown", **fields),
    responses=lambda router, **fields: router.respond("ollama/grown", **fields),
    a_recipe=lambda router, **fields: router.chat("woollama/grown", **fields),
)
def test_a_clients_context_size_beats_one_that_the_router_chose(router, provider, ask):
    provider.always(says("ok"))
    # A router may refuse this prompt, or choose a size for it and remember that.
    router.respond("ollama/grown", [user("Filler. " * 4000)])

    for size in 512, 100_000:
        assert ask(router, options={"num_ctx": size}).text == "ok", "the model answers"
        assert provider.requests[-1].json["options"].get("num_ctx") == size, "Ollama gets the client's size"


@clause("CUT-2")
def test_a_client_may_ask_for_truncation(router, provider):
    provider.always(says("ok"))

    reply = router.chat("ollama/m", TOO_LONG, options={"num_ctx": 512}, truncate=True)

    assert reply.text == "ok", "the model answers what fits"


@clause("CUT-3")
@each(
    "field, value, setting, expected",
    a_limit=("max_completion_tokens", 5, "max_tokens", 5),
    no_thinking=("think", False, "reasoning_effort", "none"),
    a_forced_call=("tool_choice", "required", "tool_choice", "required"),
)
def test_what_v1_ignores_is_not_sent_there(router, provider, field, value, setting, expected):
    provider.script(says("ok"))

    if not router.chat("ollama/m", tools=[TOOL], **{field: value}).refuses(field):
        assert getattr(provider.prompt.settings, setting) == expected, "the setting reaches the model"


@clause("CUT-4")
def test_a_second_ollama_takes_num_ctx(router, provider):
    provider.script(says("ok"))

    assert router.chat("ollama2/m", options={"num_ctx": 512}).text == "ok", "the model answers"
    assert provider.request.path == "/ollama2/api/chat", "the request goes to Ollama's own API"
    assert provider.request.json["options"] == {"num_ctx": 512}, "the context size is passed on"


@clause("CUT-5")
@each("name, tool", a_wildcard=("starred", "box.*"), a_misspelt_name=("misspelt", "box.ecko"))
def test_a_recipe_never_runs_without_a_tool_that_it_lists(router, provider, name, tool):
    provider.always(says("ok"))
    assert router.chat("woollama/ping").text == "ok", "a recipe whose tools exist is answered"

    reply = router.chat(f"woollama/{name}")

    if name == "starred" and not reply.failed:  # A router may understand the wildcard.
        assert len(provider.prompts[-1].functions) > 1, "the model is offered the server's tools"
    else:
        assert tool in reply.failure, "the error names the tool"


@clause("CUT-6")
@each(
    "choice, fields",
    openrouter=({"finish_reason": "error", "error": {"code": 502, "message": "E1"}}, {}),
    groq=({"finish_reason": "stop"}, {"x_groq": {"error": "E1"}}),
)
@whole_and_streamed
def test_an_error_in_an_odd_place_is_a_failure(router, provider, choice, fields, stream):
    provider.script(says("ok"))
    provider.always(completion({"message": assistant("par"), **choice}, **fields))
    assert router.chat("woollama/plain", stream=stream).text == "ok", "the recipe works"

    assert "E1" in router.chat("woollama/plain", stream=stream).failure, "the client is told the cause"


def obeys(request):
    """Call the tool whenever the request forces that, as a real model does."""
    is_free = request.prompt.settings.tool_choice in (None, "auto", "none")
    return says("ok") if is_free else calls("box.ping")


@clause("FORCE-1")
@on([route for route in EVERY_ROUTE if route.recipe and route.provider == "chat"])
@each("by", any_tool="required", one_tool="name", the_recipe="params")
def test_a_forced_call_is_forced_once(route, provider, toolbox, by):
    provider.always(obeys)
    route.post(route.body() | {"model": "woollama/ping"})
    [offered] = provider.prompt.functions
    choice = {"required": "required", "name": prompts.ForcedTool(offered.name)}.get(by)
    model = "woollama/forced" if by == "params" else "woollama/ping"

    reply = route.post(route.body(asking(tool_choice=choice)) | {"model": model})

    if not reply.refuses("tool_choice"):
        assert reply.result.text == "ok", "the model is let answer"
        assert len(toolbox.calls) == 1, "the tool runs once"
