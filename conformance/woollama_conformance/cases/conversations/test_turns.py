from woollama_fixtures import CLOSE, STALL, Gate, call, refuses, says

from ...target.pool import plain
from .. import clause, configured, each
from ..messages import PICTURE, user
from ..responses import CALL, LOOK, MODEL, OUTPUT, TOOL, heard
from . import create, fetch, items, listed, new_key, shown, talk, texts, with_rest_store

pytestmark = configured(with_rest_store)

REFUSED = (400, 404, 409, 422, 501)


@clause("CONV-3")
@each(
    "link",
    conversation=lambda last, key: {"conversation": last.conversation},
    previous_response=lambda last, key: {"previous_response_id": last.id},
    key=lambda last, key: {"key": key},
)
def test_a_turn_is_shown_the_history(router, provider, link):
    first = last = router.respond(MODEL, "u1", key=(key := new_key()))

    for text in "u2", "u3":
        last = router.respond(MODEL, text, **link(last, key))

    assert shown(provider) == ["u1", "a1", "u2", "a2", "u3"]
    assert [role for role, _ in heard(provider.requests[-1])] == ["user", "assistant"] * 2 + ["user"]
    assert last.text == "a3"
    assert last.conversation == first.conversation, "the turns are in one conversation"


@clause("CONV-3")
def test_each_stored_response_starts_a_history_of_its_own(router, provider):
    first, _ = (router.respond(MODEL, text, store=True) for text in ("u1", "u2"))

    router.respond(MODEL, "u3", conversation=first.conversation)

    assert shown(provider) == ["u1", "a1", "u3"]


@clause("CONV-3")
def test_every_message_of_a_turn_is_kept(router, provider):
    id = router.respond(MODEL, [user("u0"), user("u1")], store=True).conversation

    router.respond(MODEL, "u2", conversation=id)

    assert shown(provider) == ["u0", "u1", "a1", "u2"]


@clause("CONV-3")
def test_a_stored_turn_keeps_its_context_size(router, provider):
    reply = router.respond(MODEL, "u2", conversation=talk(router, "u1"), options={"num_ctx": 8192})

    if not reply.refuses("num_ctx", "options"):
        assert provider.requests[-1].path == "/api/chat"
        assert shown(provider) == ["u1", "a1", "u2"]


@clause("CONV-6")
def test_a_conversation_given_as_an_object_is_continued_or_refused(router, provider):
    reply = router.respond(MODEL, "u2", conversation={"id": talk(router, "u1")})

    if not reply.refuses("conversation"):
        assert reply.text == "a2"
        assert shown(provider) == ["u1", "a1", "u2"]


@clause("CONV-6")
def test_an_earlier_response_branches_or_is_refused(router, provider):
    first = router.respond(MODEL, "u1", store=True)
    assert router.respond(MODEL, "u2", previous_response_id=first.id).text == "a2"

    if router.respond(MODEL, "u3", previous_response_id=first.id).status not in REFUSED:
        assert shown(provider) == ["u1", "a1", "u3"]


@clause("CONV-6")
def test_a_response_of_another_conversation_is_refused(router):
    other = router.respond(MODEL, "u1", store=True)

    reply = router.respond(MODEL, "u3", conversation=talk(router, "u2"), previous_response_id=other.id)

    assert reply.status in REFUSED


@clause("CONV-6")
@each("link", conversation={"conversation": "conv_0"}, previous_response={"previous_response_id": "resp_0"})
def test_an_unknown_history_is_refused(router, provider, link):
    talk(router, "u0")
    assert router.respond(MODEL, **link).status in (400, 404)
    assert len(provider.requests) == 1, "the model is not asked again"


@clause("CONV-6")
def test_a_response_stored_by_default_is_continued_or_refused(router, provider):
    first = router.respond(MODEL, "u1")

    if router.respond(MODEL, "u2", previous_response_id=first.id).status not in REFUSED:
        assert shown(provider) == ["u1", "a1", "u2"]


@clause("CONV-7")
def test_a_second_turn_waits_for_the_first_and_others_do_not(router, provider):
    id = create(router)
    provider.script(says(gate := Gate(), "a1"))
    first = router.respond(MODEL, "u1", conversation=id, wait=False)
    provider.wait_for_requests()
    second = router.respond(MODEL, "u2", conversation=id, wait=False)

    talk(router, "u8", "u9")
    gate.open()

    assert [first.text, second.text] == ["a1", "a2"]
    assert shown(provider) == ["u1", "a1", "u2"]


@clause("CONV-7")
def test_a_burst_of_turns_loses_none(router, provider):
    id = create(router)

    replies = [router.respond(MODEL, f"u{n}", conversation=id, wait=False) for n in range(6)]

    assert [reply.text for reply in replies] == [f"a{n}" for n in range(6)]
    assert [len(heard(request)) for request in provider.requests] == [1, 3, 5, 7, 9, 11]


@clause("CONV-8")
@each("answer", refused=refuses(400, "E1"), cut=says("par", CLOSE))
def test_a_failed_turn_leaves_no_trace(router, provider, answer):
    id = talk(router, "u1")
    provider.always(lambda request: answer if heard(request)[-1][1] == "u2" else says("a3"))
    assert router.respond(MODEL, "u2", conversation=id).ending == "failure"

    assert router.respond(MODEL, "u3", conversation=id).text == "a3"
    assert shown(provider) == ["u1", "a1", "u3"]


@clause("CONV-8")
def test_half_of_a_streamed_answer_is_not_kept(router, provider):
    id = talk(router, "u1")
    provider.always(lambda request: says("par", CLOSE) if heard(request)[-1][1] == "u2" else says("a3"))
    router.respond(MODEL, "u2", conversation=id, stream=True)

    assert router.respond(MODEL, "u3", conversation=id).text == "a3"
    assert shown(provider) == ["u1", "a1", "u3"]


@clause("CONV-8")
def test_a_conversation_goes_on_after_its_client_hung_up(router, provider):
    id = talk(router, "u1")
    provider.script(says(gate := Gate(), "a2"))
    left = router.respond(MODEL, "u2", conversation=id, wait=False)
    provider.wait_for_requests(2)

    left.disconnect()
    gate.open()

    assert router.respond(MODEL, "u3", conversation=id).text == "a3"
    assert shown(provider) in (["u1", "a1", "u3"], ["u1", "a1", "u2", "a2", "u3"])


@clause("CONV-17")
def test_a_failed_first_turn_leaves_no_conversation(router, provider):
    provider.always(refuses(400, "E1"))
    before = set(listed(router))

    assert router.respond(MODEL, "u1", store=True).ending == "failure"
    assert len(set(listed(router)) - before) == 0


@clause("CONV-11")
@configured(plain)
def test_without_a_store_a_stored_turn_is_remembered_or_refused(router, provider):
    assert router.respond(MODEL, "u0", store=False).text == "a0", "the route works"
    first = router.respond(MODEL, "u1", store=True)

    if first.status not in REFUSED:
        router.respond(MODEL, "u2", previous_response_id=first.id)
        assert shown(provider) == ["u1", "a1", "u2"]


@clause("CONV-11")
def test_a_turn_that_must_not_be_stored_is_not_or_is_refused(router, provider, store):
    first = router.respond(MODEL, "u1", store=True)

    if not router.respond(MODEL, "u2", previous_response_id=first.id, store=False).refuses("store"):
        assert shown(provider) == ["u1", "a1", "u2"]
        assert list(map(texts, store.transcripts)) == [["u1", "a1"]]


@clause("CONV-11")
def test_another_model_is_used_or_refused_or_owned_up_to(router, provider):
    reply = router.respond("ollama/other", "u2", conversation=talk(router, "u1"))

    if not reply.refuses("model"):
        assert reply.response["model"].removeprefix("ollama/") == provider.requests[-1].json["model"]


@clause("CONV-11")
def test_a_streamed_turn_is_kept_or_refused(router):
    id = create(router)

    if not router.respond(MODEL, "u1", conversation=id, stream=True).refuses("stream"):
        assert texts(items(router, id)) == ["u1", "a1"]


@clause("CONV-21")
def test_a_streamed_turn_arrives_live_and_can_be_continued(router, provider):
    provider.script(says("a", gate := Gate(), "1"))
    first = router.respond(MODEL, "u1", store=True, stream=True, wait=False)
    first.wait_for_text("a")
    gate.open()

    second = router.respond(MODEL, "u2", previous_response_id=first.id, stream=True)

    assert second.conversation == first.conversation, "the turns are in one conversation"
    assert shown(provider) == ["u1", "a1", "u2"]


@clause("CONV-21")
def test_a_stream_that_the_store_cannot_keep_fails(router, store):
    first = router.respond(MODEL, "u1", store=True)
    store.failing["append"] = "refusal"
    assert router.respond(MODEL, "u2", previous_response_id=first.id, stream=True).ending == "failure"

    store.failing.clear()

    assert router.respond(MODEL, "u3", previous_response_id=first.id).text == "a3"
    assert texts(items(router, first.conversation)) == ["u1", "a1", "u3", "a3"]


@clause("CONV-28")
def test_instructions_last_for_one_turn(router, provider):
    id = talk(router, "u1")

    router.respond(MODEL, "u2", conversation=id, instructions="s")
    assert shown(provider) == ["s", "u1", "a1", "u2"]

    router.respond(MODEL, "u3", conversation=id)
    assert shown(provider) == ["u1", "a1", "u2", "a2", "u3"]


@clause("CONV-24")
def test_an_abandoned_stream_is_busy_and_then_forgotten(router, provider):
    id = talk(router, "u1")
    provider.script(says("par", STALL))
    left = router.respond(MODEL, "u2", conversation=id, stream=True, wait=False)
    left.wait_for_text("par")
    assert fetch(router, id)["status"] == "busy"

    left.disconnect()

    assert router.respond(MODEL, "u3", conversation=id).text == "a3"
    assert shown(provider) == ["u1", "a1", "u3"]
    assert fetch(router, id)["status"] == "idle"


@clause("CONV-22")
def test_a_call_is_answered_on_the_next_turn(router, provider):
    provider.script(says("Let me see.", call("count", {"n": 3}, id="c1")), says("Three."))
    first = router.respond(router.model("chat"), "u1", tools=[TOOL], store=True)

    router.respond(router.model("chat"), [OUTPUT], tools=[TOOL], previous_response_id=first.id)

    _, turn, result = provider.requests[-1].json["messages"]
    assert turn["tool_calls"][0]["id"] == "c1"
    assert result["tool_call_id"] == "c1"
    kinds = [item.type for item in router.openai.conversations.items.list(first.conversation, order="asc")]
    assert kinds == ["message", "message", "function_call", "function_call_output", "message"]


@clause("CONV-29")
def test_what_backends_refuse_does_not_spoil_a_history(router, provider):
    provider.script(says(finish="length"), says(call("count", fragments=["{oops"], id="c1")))
    id = router.respond(router.model("chat"), "u1", store=True).conversation
    router.respond(router.model("chat"), "u2", tools=[TOOL], conversation=id)

    router.respond(router.model("chat"), [OUTPUT], tools=[TOOL], conversation=id)

    assert [role for role, _ in heard(provider.requests[-1])] == ["user", "user", "assistant", "tool"]
    assert provider.requests[-1].json["messages"][2]["tool_calls"][0]["function"]["arguments"] == "{}"


@clause("CONV-22")
def test_an_image_stays_in_the_history(router, provider):
    id = router.respond(router.model("chat"), [LOOK], store=True).conversation

    assert router.respond(router.model("chat"), "u2", conversation=id).text == "a2"
    assert provider.requests[-1].json["messages"][0]["content"][1]["image_url"]["url"] == PICTURE
    assert items(router, id)[0]["content"][1]["image_url"] == PICTURE


@clause("CONV-26")
def test_a_key_is_free_for_a_turn_that_waits_behind_its_deletion(router, provider, store):
    id, gate = router.respond(MODEL, "u1", key=(key := new_key())).conversation, store.hold("delete")
    router.delete(f"/v1/conversations/{id}", wait=False)
    store.wait_for("delete")

    waiting = router.respond(MODEL, "u2", key=key, wait=False)
    talk(router, "u9")  # Time for that turn to find the old conversation.
    gate.open()

    assert waiting.text == "a2"
    assert waiting.conversation != id, "the turn starts a new conversation"
    assert shown(provider) == ["u2"]


@clause("CONV-27")
def test_items_that_were_refused_are_not_kept(router):
    id = create(router)

    reply = router.post(f"/v1/conversations/{id}/items?limit=0", {"items": [user("u1")]})

    assert texts(items(router, id)) == (["u1"] if reply.status == 200 else [])


@clause("CONV-25")
def test_an_empty_list_of_items_is_refused(router):
    assert router.post(f"/v1/conversations/{create(router)}/items", {"items": []}).rejects("items"), (
        "the request is refused by name"
    )


@clause("CONV-22")
def test_a_turn_that_only_calls_is_listed_as_its_call(router, provider):
    provider.script(says(call("count", {"n": 3})))

    id = router.respond(MODEL, "u1", store=True, tools=[TOOL]).conversation

    assert [item["type"] for item in items(router, id)] == ["message", "function_call"]


@clause("CONV-22")
def test_a_call_and_its_output_are_listed_under_one_id(router):
    id = create(router, items=[CALL, OUTPUT])

    listed = [
        {key: item.get(key) for key in sent}
        for item, sent in zip(items(router, id), (CALL, OUTPUT), strict=False)
    ]

    assert listed == [CALL, OUTPUT]
