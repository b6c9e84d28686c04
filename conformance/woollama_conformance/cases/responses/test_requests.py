"""The fields and the input items of a Responses request."""

from woollama_fixtures import says

from ...routes.properties import settings_arrive
from ...routes.traits import traits_of_prompt
from ...target import KEY
from .. import clause, configured, each, needs, whole_and_streamed
from ..conversations import with_mcp_store
from ..messages import assistant, user
from ..routes.prompts import COMMON_SETTINGS, RARER_SETTINGS
from . import LOOK, SCHEMA, TOOL, heard

FORMAT = {"type": "json_schema", "name": "count", "schema": SCHEMA, "strict": True}


@clause("RESP-8")
@each(
    "given",
    a_string="é 🙂\n",
    a_message=[user("é 🙂\n")],
    a_typed_message=[{"type": "message", **user("é 🙂\n")}],
)
def test_input_is_one_user_message(router, provider, model, given):
    provider.script(says("ok"))

    assert router.respond(model, given).text == "ok", "the client gets the model's text"
    assert heard(provider.request) == [("user", "é 🙂\n")], "the model gets these messages"


@clause("RESP-8")
@each("role", system="system", developer="developer")
def test_a_history_keeps_its_roles_and_order(router, provider, model, role):
    provider.script(says("ok"))
    answer = {"role": "assistant", "content": [{"type": "output_text", "text": "a1", "annotations": []}]}

    router.respond(model, [{"role": role, "content": "s"}, user("u1"), answer, user("u2")])

    assert heard(provider.request) == [
        ("system", "s"),
        ("user", "u1"),
        ("assistant", "a1"),
        ("user", "u2"),
    ], "the model gets these messages"


@clause("RESP-8")
def test_a_responses_output_can_be_sent_back_as_input(router, provider, model):
    provider.script(says("a1"), says("a2"))

    output = router.respond(model, "u1").response["output"]
    router.respond(model, [user("u1"), *output, user("u2")])

    assert heard(provider.requests[-1]) == [("user", "u1"), ("assistant", "a1"), ("user", "u2")], (
        "the model gets these messages"
    )


@clause("RESP-8")
def test_null_content_is_refused_or_says_nothing(route, router, provider, model):
    route.prove()
    provider.script(says("ok"))

    if router.respond(model, [user(None), user("hi")]).status not in range(400, 500):
        assert "".join(text for _, text in heard(provider.request)) == "hi", "null adds no text"


@clause("RESP-30")
@whole_and_streamed
def test_a_provider_from_the_config_is_served(router, provider, stream):
    provider.script(says("ok"))

    assert router.respond("fake/org/m:7b", stream=stream).text == "ok", "the client gets the model's text"
    sent = provider.request
    assert sent.path == "/fake/v1/chat/completions", "the request goes to the configured address"
    assert sent.json["model"] == "org/m:7b", "the provider gets its own name for the model"
    assert sent.headers.get("authorization") == f"Bearer {KEY}", "the provider gets its own key"


@clause("RESP-9")
@configured(with_mcp_store)
def test_a_built_in_providers_new_address_is_used(router, provider):
    provider.script(says("ok"))

    assert router.respond("ollama/m").text == "ok", "the request is answered"
    assert provider.request.path.split("/")[1] == "ollama", "the request goes to the configured address"


@clause("RESP-11")
def test_instructions_reach_the_model_or_are_refused(router, provider, model):
    provider.script(says("ok"))

    if not router.respond(model, instructions="Be terse.").refuses("instructions"):
        assert heard(provider.request) == [("system", "Be terse."), ("user", "hi")], "they come first"


@clause("RESP-24")
def test_every_setting_is_honoured(route):
    for name, prompt in (COMMON_SETTINGS | RARER_SETTINGS).items():
        if route.route.can_ask(traits_of_prompt(prompt)):
            trip = route.play(prompt=prompt)

            assert not trip.refused, f"a request with {name} is served"
            settings_arrive(trip)


@clause("RESP-24")
def test_settings_reach_ollamas_own_api(router, provider):
    provider.script(says("{}"))
    fields = {"instructions": "s", "max_output_tokens": 16, "temperature": 0, "text": {"format": FORMAT}}

    router.respond("ollama/m", [LOOK], options={"num_ctx": 8192}, **fields)

    sent = provider.request.json
    assert sent["options"] == {"num_ctx": 8192, "num_predict": 16, "temperature": 0}, (
        "Ollama gets these options"
    )
    assert sent.get("format") == SCHEMA, "the schema becomes `format`"
    assert sent["messages"][-1].get("images") == ["QUJD"], "the image moves beside the text"
    assert heard(provider.request) == [("system", "s"), ("user", "look")], "the model gets these messages"


@clause("RESP-22")
@whole_and_streamed
def test_a_context_size_takes_ollamas_own_api(router, provider, stream):
    provider.script(says("o", "k"))

    reply = router.respond("ollama/m", options={"num_ctx": 8192}, stream=stream)

    if not reply.refuses("num_ctx"):
        assert provider.request.path == "/api/chat", "the request goes to Ollama's own API"
        assert provider.request.json.get("options", {}).get("num_ctx") == 8192, "Ollama gets the context size"
        assert reply.text == "ok", "the client gets the model's text"


@clause("RESP-12")
@each(
    "fields",
    a_file={"input": [user([{"type": "input_file", "file_id": "file-unknown"}])]},
    an_item={"input": [{"type": "item_reference", "id": "msg_unknown"}, user("hi")]},
    a_prompt={"prompt": {"id": "pmpt_unknown"}},
)
def test_a_reference_to_nothing_is_refused(route, router, provider, model, fields):
    route.prove()
    provider.always(says("ok"))

    assert router.respond(model, **fields).ending == "failure", "the request is not answered"


@clause("RESP-27")
@each(
    "name, value",
    background=("background", True),
    moderation=("moderation", {"model": "omni-moderation-latest"}),
    no_tool_calls=("max_tool_calls", 0),
    logprobs_by_count=("top_logprobs", 3),
    a_stored_prompt=("prompt", {"id": "pmpt_1"}),
    compaction=("context_management", [{"type": "compaction"}]),
    logprobs=("include", ["message.output_text.logprobs"]),
    unknown_format=("text", {"format": {"type": "grammar"}}),
    twin_tools=("tools", [TOOL, TOOL]),
    chat_messages=("messages", [user("hi")]),
)
def test_the_impossible_is_refused_by_name(router, provider, model, name, value):
    reply = router.respond(model, **{name: value})

    assert reply.rejects(name), f"the request is refused, naming `{name}`"
    assert provider.requests == [], "no model is asked"


@clause("RESP-32")
def test_a_coding_agents_usual_fields_are_accepted_and_kept_from_the_model(router, provider, model):
    provider.script(says("ok"))
    idle = {"include": ["reasoning.encrypted_content"], "prompt_cache_key": "k", "truncation": "disabled"}
    idle |= {"store": False, "background": False, "reasoning": {"summary": "auto"}, "metadata": {"a": "b"}}

    reply = router.respond(model, [{"type": "reasoning", "id": "rs_1", "summary": []}, user("hi")], **idle)

    assert reply.text == "ok", "the request is answered"
    assert heard(provider.request) == [("user", "hi")], "the model gets the user's message alone"
    # The other fields also exist in a chat request. A strict provider would refuse these ones.
    assert {"include", "truncation", "background"} & provider.request.json.keys() == set(), (
        "the provider gets no field that only Responses has"
    )


@clause("RESP-20")
@each("input", a_number_as_input=7, a_number_as_item=[7])
def test_a_bad_request_is_the_clients_fault(route, router, provider, input):
    route.prove()
    provider.always(says("ok"))

    assert router.respond(route.model, input).status in range(400, 500), "the status blames the client"
    assert provider.prompts == [], "no model is asked"


@clause("ERR-3")
@needs("client.responses", "recipes", "woollama.config")
def test_a_stream_of_an_unknown_recipe_is_refused(route, router, provider):
    route.prove()

    reply = router.respond("woollama/nothing", stream=True)

    assert reply.status in range(400, 500), "the status blames the client"
    assert provider.requests == [], "no model is asked"


@clause("RESP-29")
def test_a_response_repeats_its_settings(router, provider, model):
    provider.script(says("ok"))
    fields = {"instructions": "s", "max_output_tokens": 16, "temperature": 0.5, "top_p": 0.25}
    fields |= {"tool_choice": "none", "parallel_tool_calls": False, "metadata": {"a": "b"}}

    response = router.respond(model, tools=[TOOL], **fields).response

    assert {name: response.get(name) for name in fields} == fields, "the response repeats each setting"


@clause("RESP-33")
def test_an_earlier_answer_gains_nothing_on_its_way(router, provider, model):
    provider.script(says("ok"))

    router.respond(model, [user("u1"), assistant("a1"), user("u2")])

    earlier = provider.request.json["messages"][1]
    assert {name for name, value in earlier.items() if value} == {"role", "content"}, (
        "the message has no further field"
    )
