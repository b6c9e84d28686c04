"""Tools on Responses: a recipe's own, and a client's in the words of a chat provider."""

from woollama_fixtures import calls, says

from .. import clause, configured, each, needs, whole_and_streamed
from ..conversations import with_mcp_store
from ..messages import assistant, user
from . import CALL, OUTPUT, TOOL, heard


@clause("RESP-10")
@configured(with_mcp_store)
@whole_and_streamed
def test_a_recipe_runs_its_tools(router, provider, toolbox, golden, stream):
    provider.script(calls("box.count_to", {"n": 3}), says("Counted ", "to 3."))

    reply = router.respond("woollama/counter", "count", stream=stream)

    assert toolbox.calls == [("count_to", {"n": 3})], "the tool runs once"
    assert heard(provider.requests[0]) == [("system", "Be brief."), ("user", "count")], (
        "the model gets these messages"
    )
    assert reply.transcript == golden


@clause("RESP-11")
@needs("recipes", "woollama.config")
def test_instructions_join_a_recipes_prompt_or_are_refused(router, provider):
    provider.script(says("ok"))

    if not router.respond("woollama/plain", instructions="In French.").refuses("instructions"):
        assert "In French." in "".join(text for role, text in heard(provider.request) if role == "system"), (
            "the model gets the instructions"
        )


@clause("RESP-25")
def test_a_turns_calls_go_back_as_one_message(router, provider, model):
    provider.script(says("ok"))
    other = {"call_id": "c2"}
    said = assistant("Let me see.")

    router.respond(model, [user("hi"), said, CALL, CALL | other, OUTPUT, OUTPUT | other], tools=[TOOL])

    _, turn, *results = provider.request.json["messages"]
    assert heard(provider.request)[1] == ("assistant", "Let me see."), "the turn keeps its text"
    assert [made["id"] for made in turn["tool_calls"]] == ["c1", "c2"], "both calls are in that message"
    assert [result["tool_call_id"] for result in results] == ["c1", "c2"], "both results follow"


@clause("RESP-25")
@each("extra", compatible={}, native={"model": "ollama/m", "options": {"num_ctx": 8192}})
def test_the_sdk_runs_a_tool_round(router, provider, model, extra):
    provider.script(calls("count", {"n": 3}), says("Three."))
    fields = {"model": model, "tools": [TOOL], "extra_body": extra}

    with router.openai.responses.stream(input="hi", **fields) as stream:
        (made,) = stream.get_final_response().output
    given = [user("hi"), made, OUTPUT | {"call_id": made.call_id}]

    assert router.openai.responses.create(input=given, **fields).output_text == "Three.", (
        "the client gets the model's text"
    )
    assert heard(provider.requests[-1]) == [("user", "hi"), ("assistant", ""), ("tool", "1 2 3")], (
        "the model gets these messages"
    )


@clause("RESP-25")
def test_a_calls_signature_goes_back_to_the_provider(router, provider, model):
    signature = {"google": {"thought_signature": "c2ln"}}
    provider.script(calls("count", id="c1", extra={"extra_content": signature}), says("ok"))

    output = router.respond(model, tools=[TOOL]).response["output"]
    router.respond(model, [user("hi"), *output, OUTPUT], tools=[TOOL])

    assert provider.requests[-1].json["messages"][1]["tool_calls"][0].get("extra_content") == signature, (
        "the provider gets the signature back"
    )


@clause("RESP-25")
def test_a_forced_function_is_spelled_as_in_chat(router, provider, model):
    provider.script(calls("count", {"n": 3}))

    router.respond(model, tools=[TOOL], tool_choice={"type": "function", "name": "count"})

    assert provider.request.json["tool_choice"] == {"type": "function", "function": {"name": "count"}}, (
        "the provider gets chat's spelling"
    )
