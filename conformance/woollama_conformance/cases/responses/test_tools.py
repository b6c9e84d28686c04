from woollama_fixtures import call, calls, says

from .. import clause, configured, each, whole_and_streamed
from ..conversations import with_mcp_store
from ..messages import assistant, user
from . import CALL, MODEL, OUTPUT, TOOL, heard, text_of


@clause("RESP-10")
@configured(with_mcp_store)
@whole_and_streamed
def test_a_recipe_runs_its_tools(router, provider, toolbox, golden, stream):
    provider.script(calls("box.count_to", {"n": 3}), says("Counted ", "to 3."))

    reply = router.respond("woollama/counter", "count", stream=stream)

    assert toolbox.calls == [("count_to", {"n": 3})]
    assert heard(provider.requests[0]) == [("system", "Be brief."), ("user", "count")]
    assert reply.transcript == golden


@clause("RESP-11")
def test_instructions_join_a_recipes_prompt_or_are_refused(router, provider):
    provider.script(says("ok"))

    if not router.respond("woollama/plain", instructions="In French.").refuses("instructions"):
        assert "In French." in "".join(text for role, text in heard(provider.request) if role == "system")


@clause("RESP-25")
@whole_and_streamed
def test_calls_become_items(router, provider, stream):
    provider.script(says("Let me see.", call("count", fragments=['{"n"', ": 1}"]), call("count", {"n": 2})))

    reply = router.respond(MODEL, tools=[TOOL], stream=stream)

    assert (reply.text, reply.ending) == ("Let me see.", "completed")
    assert [made[1:] for made in reply.calls] == [("count", {"n": 1}), ("count", {"n": 2})]
    assert len({made.id for made in reply.calls}) == 2


@clause("RESP-25")
def test_a_turns_calls_go_back_as_one_message(router, provider):
    provider.script(says("ok"))
    other = {"call_id": "c2"}
    said = assistant("Let me see.")

    router.respond(MODEL, [user("hi"), said, CALL, CALL | other, OUTPUT, OUTPUT | other], tools=[TOOL])

    _, turn, *results = provider.request.json["messages"]
    assert (text_of(turn), [made["id"] for made in turn["tool_calls"]]) == ("Let me see.", ["c1", "c2"])
    assert [result["tool_call_id"] for result in results] == ["c1", "c2"]


@clause("RESP-25")
@each("extra", compatible={}, native={"options": {"num_ctx": 8192}})
def test_the_sdk_runs_a_tool_round(router, provider, extra):
    provider.script(calls("count", {"n": 3}), says("Three."))
    fields = {"model": MODEL, "tools": [TOOL], "extra_body": extra}

    with router.openai.responses.stream(input="hi", **fields) as stream:
        (made,) = stream.get_final_response().output
    given = [user("hi"), made, OUTPUT | {"call_id": made.call_id}]

    assert router.openai.responses.create(input=given, **fields).output_text == "Three."
    assert heard(provider.requests[-1]) == [("user", "hi"), ("assistant", ""), ("tool", "1 2 3")]


@clause("RESP-25")
def test_a_calls_signature_goes_back_to_the_provider(router, provider):
    signature = {"google": {"thought_signature": "c2ln"}}
    provider.script(calls("count", id="c1", extra={"extra_content": signature}), says("ok"))

    output = router.respond(MODEL, tools=[TOOL]).response["output"]
    router.respond(MODEL, [user("hi"), *output, OUTPUT], tools=[TOOL])

    assert provider.requests[-1].json["messages"][1]["tool_calls"][0].get("extra_content") == signature


@clause("RESP-25")
@each("strict", strict=True, lax=False)
def test_a_tool_keeps_its_strictness(router, provider, strict):
    provider.script(says("ok"))

    router.respond(MODEL, tools=[TOOL | {"strict": strict}])

    assert [tool["function"].get("strict", False) for tool in provider.request.json["tools"]] == [strict]


@clause("RESP-25")
def test_a_forced_function_is_spelled_as_in_chat(router, provider):
    provider.script(calls("count", {"n": 3}))

    router.respond(MODEL, tools=[TOOL], tool_choice={"type": "function", "name": "count"})

    assert provider.request.json["tool_choice"] == {"type": "function", "function": {"name": "count"}}
