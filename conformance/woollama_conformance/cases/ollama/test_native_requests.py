"""Requests that only Ollama's own API can honour, in its very words."""

from woollama_fixtures import calls, says
from woollama_fixtures.prompts import without_nulls
from woollama_fixtures.toolbox import Toolbox

from ...target import Config, recipe
from .. import clause, configured, each, whole_and_streamed
from ..messages import assistant, image_part, text_part, tool_round, user
from . import CONTEXT, ask

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
TOOL = {"type": "function", "function": {"name": "f", "description": "d", "parameters": SCHEMA}}
JSON_SCHEMA = {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}}
NATIVE = "the request goes to Ollama's own API"


def roomy_recipes(sandbox):
    params = {"options": CONTEXT}
    return Config(
        servers={"box": sandbox.fake(Toolbox).serve("box")},
        recipes={
            "roomy": recipe("ollama/m", params=params),
            "counter": recipe("ollama/m", ["box.count_to"], params=params),
        },
    )


def context_size(request):
    """Return the context size that Ollama would use for this request. Its /v1 ignores the setting."""
    return request.json.get("options", {}).get("num_ctx") if request.path == "/api/chat" else None


def called_with(arguments):
    """Return an earlier call and its result. The call's message has no `content`, which OpenAI allows."""
    turn, result = tool_round("f", arguments, "2")
    del turn["content"]
    return [turn, result]


@clause("OLLAMA-1")
@whole_and_streamed
def test_num_ctx_takes_effect(router, provider, stream):
    provider.script(says("ok"))

    reply = router.chat("ollama/org/m:7b", options=CONTEXT, stream=stream)

    assert context_size(provider.request) == 8192, "Ollama uses the context size"
    assert provider.prompt.model == "org/m:7b", "Ollama gets its own name for the model"
    assert reply.text == "ok", "the client gets the model's text"


@clause("OLLAMA-1")
def test_an_empty_list_of_tools_changes_nothing(router, provider):
    provider.script(says("ok"))

    ask(router, tools=[])

    assert context_size(provider.request) == 8192, "Ollama uses the context size"


@clause("OLLAMA-1")
def test_another_provider_keeps_the_openai_route(router, provider):
    provider.script(says("ok"))

    router.chat("fake/m", options=CONTEXT)

    assert provider.request.path == "/fake/v1/chat/completions", "the request goes to the chat API"


@clause("OLLAMA-26")
@whole_and_streamed
def test_num_ctx_beside_tools(router, provider, stream):
    provider.script(says("ok"))

    if not ask(router, tools=[TOOL], stream=stream).refuses("num_ctx"):
        assert context_size(provider.request) == 8192, "Ollama uses the context size"


@clause("OLLAMA-2")
@configured(roomy_recipes)
@whole_and_streamed
def test_num_ctx_in_a_recipe(router, provider, stream):
    provider.script(says("ok"))

    if not router.chat("woollama/roomy", stream=stream).refuses("num_ctx"):
        assert context_size(provider.request) == 8192, "Ollama uses the context size"


@clause("OLLAMA-3")
@each(
    "fields, options",
    max_tokens=({"max_tokens": 5}, {"num_predict": 5}),
    max_completion_tokens=({"max_completion_tokens": 5}, {"num_predict": 5}),
    both_limits=({"max_completion_tokens": 5, "max_tokens": 9}, {"num_predict": 5}),
    sampling=({"temperature": 0, "top_p": 0.25, "seed": 0}, {"temperature": 0, "top_p": 0.25, "seed": 0}),
    one_stop=({"stop": "END"}, {"stop": ["END"]}),
    nulls=({"stop": None, "max_tokens": None, "temperature": None}, {}),
)
def test_settings_become_options(router, provider, fields, options):
    provider.script(says("ok"))

    ask(router, **fields)

    sent = without_nulls(provider.request.json.get("options") or {})
    assert sent == CONTEXT | options, "Ollama gets these options and no others"


@clause("OLLAMA-4")
def test_the_clients_own_options_win(router, provider):
    provider.script(says("ok"))
    options = CONTEXT | {"temperature": 0, "num_predict": 2, "mirostat": 1}

    ask(router, options=options, temperature=1, max_tokens=9)

    assert provider.request.json["options"] == options, "Ollama gets these options"


@clause("OLLAMA-4")
@each("format", json="json", a_schema=SCHEMA)
def test_format_is_passed_on(router, provider, format):
    provider.script(says("{}"))

    ask(router, format=format)

    assert provider.request.json.get("format") == format, "Ollama gets the format"


@clause("OLLAMA-5")
def test_think_is_passed_on_or_refused(router, provider):
    provider.script(says("ok"))

    if not ask(router, think=False).refuses("think"):
        assert provider.request.json.get("think") is False, "Ollama is told not to think"


@clause("OLLAMA-23")
def test_keep_alive_is_passed_on_or_refused(router, provider):
    provider.script(says("ok"))

    if not ask(router, keep_alive=0).refuses("keep_alive"):
        assert provider.request.json.get("keep_alive") == 0, "Ollama gets `keep_alive`"


@clause("OLLAMA-5")
def test_two_choices_are_given_or_refused(router, provider):
    provider.always(says("ok"))

    reply = ask(router, n=2)

    if not reply.refuses("n"):
        assert len(reply.json["choices"]) == 2, "there are two choices"


@clause("OLLAMA-5")
@each(
    "part",
    audio={"type": "input_audio", "input_audio": {"data": "QUJD", "format": "wav"}},
    a_linked_image=image_part("http://images.invalid/a.png"),
)
def test_content_that_ollama_cannot_take_is_not_dropped(router, provider, part):
    provider.always(says("ok"))
    assert ask(router).text == "ok", "a plain request is served first"

    assert ask(router, [user([text_part("hi"), part])]).ending == "failure", "the request is not answered"


@clause("OLLAMA-16")
def test_tools_and_their_history_are_translated(router, provider):
    provider.script(says("ok"))
    history = [user("hi"), *tool_round("f", '{"a": 1}', "two")]

    assert ask(router, history, tools=[TOOL]).text == "ok", "the client gets the model's text"

    _, called, result = provider.request.json["messages"]
    assert provider.request.path == "/api/chat", NATIVE
    assert provider.request.json["tools"] == [TOOL], "Ollama is offered the client's tool"
    assert [call["function"]["arguments"] for call in called["tool_calls"]] == [{"a": 1}], (
        "the arguments are an object"
    )
    expected = {"role": "tool", "content": "two", "tool_name": "f"}
    assert {name: result.get(name) for name in expected} == expected, "the result names its tool"


@clause("OLLAMA-18")
@configured(roomy_recipes)
@whole_and_streamed
def test_a_tool_loop_stays_on_the_native_route(router, provider, toolbox, stream):
    provider.script(calls("box.count_to", {"n": 3}), says("Counted."))

    reply = router.chat("woollama/counter", stream=stream)

    assert reply.text == "Counted.", "the client gets the answer"
    assert toolbox.calls == [("count_to", {"n": 3})], "the tool runs once"
    assert [context_size(request) for request in provider.requests] == [8192, 8192], (
        "both turns use the context size"
    )
    assert provider.requests[1].json["messages"][-1]["content"] == "counted to 3", (
        "the model gets the tool's result"
    )


@clause("OLLAMA-19")
@each(
    "fields, native, translated",
    json_schema=({"response_format": JSON_SCHEMA}, "format", SCHEMA),
    plain_text=({"response_format": {"type": "text"}}, "format", None),
    high_effort=({"reasoning_effort": "high"}, "think", "high"),
    no_effort=({"reasoning_effort": "none"}, "think", False),
    no_tool_wanted=({"tools": [TOOL], "tool_choice": "none"}, "tools", None),
)
def test_an_openai_field_is_translated(router, provider, fields, native, translated):
    provider.script(says("{}"))

    assert ask(router, **fields).text == "{}", "the client gets the model's text"
    assert provider.request.path == "/api/chat", NATIVE
    assert provider.request.json.get(native) == translated, f"Ollama gets this as `{native}`"


@clause("OLLAMA-19")
def test_an_effort_that_ollama_lacks_becomes_one_that_it_has(router, provider):
    provider.script(says("ok"))

    assert ask(router, reasoning_effort="minimal").text == "ok", "the client gets the model's text"
    assert provider.request.json.get("think") in ("low", False), "Ollama gets its lowest effort"


@clause("OLLAMA-19")
def test_earlier_reasoning_goes_back_as_thinking(router, provider):
    provider.script(says("ok"))

    ask(router, [user("a"), assistant("b", reasoning="hmm"), user("c")])

    assert provider.request.json["messages"][1].get("thinking") == "hmm", "Ollama gets the reasoning"


@clause("OLLAMA-16")
def test_an_earlier_call_without_arguments_has_an_empty_object(router, provider):
    provider.script(says("ok"))

    ask(router, called_with(""), tools=[TOOL])

    assert provider.request.json["messages"][0]["tool_calls"][0]["function"]["arguments"] == {}, (
        "the arguments are an empty object"
    )


@clause("OLLAMA-22")
def test_an_earlier_call_with_broken_arguments_is_refused_by_name(router, provider):
    control = {"model": "ollama/m", "options": CONTEXT, "tools": [TOOL], "messages": called_with("{}")}

    reply = ask(router, called_with('{"a": '), tools=[TOOL])

    assert reply.rejects("tool_calls", control=control), "the request is refused, naming `tool_calls`"
    assert provider.requests == [], "Ollama is not asked"


@clause("OLLAMA-24")
def test_options_take_effect_without_num_ctx(router, provider):
    provider.script(says("ok"))

    ask(router, options={"top_k": 3})

    assert provider.request.path == "/api/chat", NATIVE
    assert provider.request.json.get("options") == {"top_k": 3}, "Ollama gets the option"


@clause("OLLAMA-25")
@each("fields", beside_options={"options": CONTEXT}, alone={})
def test_images_in_ollamas_own_form_arrive(router, provider, fields):
    provider.script(says("ok"))

    router.chat("ollama/m", [user("hi") | {"images": ["QUJD"]}], **fields)

    assert provider.request.path.endswith("/api/chat"), "the request avoids /v1, which ignores `images`"
    assert provider.request.json["messages"][0].get("images") == ["QUJD"], "Ollama gets the image"


@clause("OLLAMA-25")
def test_ollamas_own_options_work_at_the_top_level(router, provider):
    provider.script(says("ok"))
    own = {"num_predict": 1, "num_keep": 2, "top_k": 3, "repeat_last_n": 4}
    own |= {"min_p": 0.25, "typical_p": 0.5, "repeat_penalty": 1.5}

    ask(router, **own)

    assert provider.request.json["options"] == CONTEXT | own, "Ollama gets these options"


@clause("OLLAMA-16")
def test_a_tool_without_parameters_has_no_other_schema_than_an_object(router, provider):
    provider.script(says("ok"))

    ask(router, tools=[{"type": "function", "function": {"name": "f"}}])

    [tool] = provider.request.json["tools"]
    assert (tool["function"].get("parameters") or {"type": "object"})["type"] == "object", (
        "the schema is that of an object"
    )
