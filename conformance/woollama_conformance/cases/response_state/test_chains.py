"""Responses that name the one before them."""

from woollama_fixtures import Gate, Thought, call, says
from woollama_fixtures.prompts import Reasoning, ToolCall

from .. import clause, each, needs, whole_and_streamed
from ..conversations import texts
from ..messages import assistant, user
from . import COUNT, SIGNATURE, output_of, shown

stored_or_unset = each("store", unset={}, stored={"store": True})
NOT_FOUND = (400, 404)


@clause("STATE-1")
@stored_or_unset
@whole_and_streamed
def test_a_chain_shows_the_model_every_turn(ask, provider, store, stream):
    last = ask([user("u0"), user("u1")], stream=stream, **store)

    for text in "u2", "u3":
        last = ask(text, previous_response_id=last.id, stream=stream, **store)

    assert shown(provider) == ["u0", "u1", "a1", "u2", "a2", "u3"]
    assert last.text == "a3"


@clause("STATE-1")
def test_instructions_are_not_part_of_the_history(ask, provider):
    first = ask("u1", instructions="s1")

    ask("u2", previous_response_id=first.id, instructions="s2")

    assert shown(provider) == ["s2", "u1", "a1", "u2"]


@clause("STATE-1")
def test_a_request_that_is_not_stored_can_continue_one_that_is(ask, provider):
    ask("u2", previous_response_id=ask("u1").id, store=False)

    assert shown(provider) == ["u1", "a1", "u2"]


@clause("STATE-2")
@stored_or_unset
def test_two_branches_do_not_see_each_other(ask, provider, store):
    root = ask("u1", **store)
    left, right = (ask(text, previous_response_id=root.id, **store) for text in ("u2", "u3"))

    ask("u4", previous_response_id=left.id, **store)
    assert shown(provider) == ["u1", "a1", "u2", "a2", "u4"]
    ask("u5", previous_response_id=right.id, **store)
    assert shown(provider) == ["u1", "a1", "u3", "a3", "u5"]


@clause("STATE-2")
def test_two_turns_at_once_from_one_response_stay_apart(ask, provider):
    root = ask("u1")
    provider.script(says(gate := Gate(), "a2"))
    slow = ask("u2", previous_response_id=root.id, wait=False)
    provider.wait_for_requests(2)
    quick = ask("u3", previous_response_id=root.id, wait=False)
    gate.open()

    assert [slow.text, quick.text] == ["a2", "a3"]
    ask("u4", previous_response_id=slow.id)
    assert shown(provider) == ["u1", "a1", "u2", "a2", "u4"]


@clause("STATE-3")
@stored_or_unset
def test_an_earlier_answer_is_sent_by_reference(ask, provider, store):
    [item] = ask("u1", **store).response["output"]

    ask([user("u1"), {"type": "item_reference", "id": item["id"]}, user("u2")], **store)

    assert provider.prompts[-1].texts == [("user", "u1"), ("assistant", "a1"), ("user", "u2")]


@clause("STATE-4")
@stored_or_unset
@whole_and_streamed
def test_the_sdk_fetches_a_response(ask, router, store, stream):
    reply = ask("u1 é", metadata={"topic": "tea"}, stream=stream, **store)

    fetched = router.openai.responses.retrieve(reply.id)

    assert fetched.id == reply.id, "it has the same id"
    assert fetched.output_text == "a1 é"
    assert fetched.status == "completed"
    assert fetched.metadata == {"topic": "tea"}
    tokens = fetched.usage and fetched.usage.total_tokens
    assert tokens == reply.response["usage"]["total_tokens"], "it has the same usage"


@clause("STATE-5")
def test_the_sdk_pages_through_a_responses_input(ask, router):
    id = ask([user("u0"), assistant("a0"), user("u1")]).id

    pages = router.openai.responses.input_items.list(id, limit=2)

    assert [item.content[0].text for item in pages] == ["u1", "a0", "u0"]
    assert texts(router.get(f"/v1/responses/{id}/input_items?order=asc").json["data"]) == ["u0", "a0", "u1"]


@clause("PAGE-1")
def test_each_parameter_of_a_page_has_its_default(ask, router):
    said = [f"u{number}" for number in range(25)]
    path = f"/v1/responses/{ask(list(map(user, said))).id}/input_items"
    newest = router.get(f"{path}?limit=1&order=desc").json["data"][0]["id"]
    pages = {
        "": (said[::-1][:20], True),
        "order=asc": (said[:20], True),
        "limit=25": (said[::-1], False),
        f"after={newest}": (said[::-1][1:21], True),
    }

    for query, expected in pages.items():
        page = router.get(f"{path}?{query}").json
        assert (texts(page["data"]), page.get("has_more")) == expected, (
            "a page holds the newest 20 by default"
        )


@clause("STATE-6")
@stored_or_unset
def test_a_deleted_response_is_gone_and_no_other(ask, router, store):
    gone, kept = ask("u1", **store), ask("u2", **store)
    reference = {"type": "item_reference", "id": gone.response["output"][0]["id"]}

    router.openai.responses.delete(gone.id)

    assert router.get(f"/v1/responses/{gone.id}").status == 404
    assert ask("u3", previous_response_id=gone.id).status in NOT_FOUND
    assert ask([reference, user("u3")]).status in NOT_FOUND
    assert router.get(f"/v1/responses/{kept.id}").status == 200


@clause("STATE-7")
def test_a_response_that_must_not_be_stored_is_not(ask, router):
    assert router.get(f"/v1/responses/{ask('u1').id}").status == 200, "other responses are kept"

    reply = ask("u1", store=False)

    assert router.get(f"/v1/responses/{reply.id}").status == 404
    assert ask("u2", previous_response_id=reply.id).status in NOT_FOUND


@clause("STATE-8")
def test_a_chain_with_a_deleted_link_is_whole_or_refused(ask, router, provider):
    first = ask("u1")
    second = ask("u2", previous_response_id=first.id)
    assert router.delete(f"/v1/responses/{first.id}").status == 200

    if ask("u3", previous_response_id=second.id).status not in NOT_FOUND:
        assert shown(provider) == ["u1", "a1", "u2", "a2", "u3"]


@clause("STATE-9")
@whole_and_streamed
def test_a_chained_call_keeps_its_reasoning_and_signature(ask, provider, stream):
    signed = call("count", {"n": 3}, id="c1", extra={"extra_content": SIGNATURE})
    provider.script(says(Thought("Count first.", "reasoning_content"), signed), says("Three."))
    first = ask("u1", tools=[COUNT], stream=stream)

    ask([output_of(first.calls[0].id)], tools=[COUNT], previous_response_id=first.id)

    turn = provider.requests[-1].json["messages"][1]
    assert turn.get("reasoning_content") == "Count first."
    assert turn["tool_calls"][0].get("extra_content") == SIGNATURE


@clause("STATE-10")
def test_text_after_an_unanswered_call_goes_on_or_names_the_call(ask, provider):
    provider.script(says(call("count", {"n": 3}, id="c1")))
    first = ask("u1", tools=[COUNT])

    reply = ask("u2", tools=[COUNT], previous_response_id=first.id)

    if reply.status in range(400, 500):
        assert first.calls[0].id in reply.error["message"], "the error names the call that is owed an output"
    else:
        assert reply.text == "a2"


@clause("STATE-19")
@needs("provider.responses")
@whole_and_streamed
def test_a_chain_crosses_to_a_responses_provider_and_back(ask, router, provider, stream):
    first = ask("u1")

    second = router.respond(router.model("responses"), "u2", previous_response_id=first.id, stream=stream)
    assert shown(provider) == ["u1", "a1", "u2"]

    ask("u3", previous_response_id=second.id)
    assert shown(provider) == ["u1", "a1", "u2", "a2", "u3"]


@clause("STATE-9")
@needs("provider.responses")
@whole_and_streamed
def test_a_responses_provider_gets_its_encrypted_reasoning_back(router, provider, stream):
    provider.script(says(Thought("hm", signature="c2ln"), call("count", {"n": 3}, id="c1")), says("Three."))
    model = router.model("responses")
    first = router.respond(model, "u1", tools=[COUNT], stream=stream)

    router.respond(model, [output_of("c1")], tools=[COUNT], previous_response_id=first.id)

    assert provider.prompts[-1].messages[1].parts == [
        Reasoning("hm", "c2ln"),
        ToolCall("c1", "count", {"n": 3}),
    ]
