import json

import pytest

from woollama_fixtures import call, calls, says

from .. import clause, each
from ..messages import user
from ..responses import MODEL, text_of
from . import create, fetch, items, shown, talk, texts, with_mcp_store, with_rest_store

mcp_only = each("setup", mcp=with_mcp_store)
rest_only = each("setup", rest=with_rest_store)
both = each("setup", rest=with_rest_store, mcp=with_mcp_store)
SERVER_ERROR = range(500, 600)


@clause("STORE-1")
@both
def test_every_message_of_a_turn_is_stored(router, store):
    router.respond(MODEL, [user("first"), user("u1")], conversation=create(router))

    assert [list(map(text_of, thread)) for thread in store.transcripts] == [["first", "u1", "a1"]]


@clause("STORE-1")
@both
def test_a_conversations_whole_life(router, provider, store):
    id = talk(router, "u1 é\n", "u2")

    assert shown(provider) == ["u1 é\n", "a1 é\n", "u2"]
    assert [[(message["role"], text_of(message)) for message in thread] for thread in store.transcripts] == [
        [("user", "u1 é\n"), ("assistant", "a1 é\n"), ("user", "u2"), ("assistant", "a2")]
    ]
    assert len(items(router, id)) == 4

    router.delete(f"/v1/conversations/{id}")

    assert store.transcripts == []
    assert router.get(f"/v1/conversations/{id}").status == 404


@clause("STORE-2")
@both
def test_an_edit_in_the_store_is_seen(router, provider, store):
    id = talk(router, "u1")
    assert texts(items(router, id)) == ["u1", "a1"]
    store.transcripts[0][1]["content"] = "edited"

    router.respond(MODEL, "u2", conversation=id)

    assert shown(provider) == ["u1", "edited", "u2"]


@clause("STORE-3")
@both
def test_a_slow_store_delays_the_reply(router, provider, store):
    gate = store.hold("append")
    first = router.respond(MODEL, "u1", store=True, wait=False)
    store.wait_for("append")

    # These requests let time pass, and one of them waits for the disk. A reply that did not wait for the
    # store would arrive before them.
    create(router)
    assert router.respond(MODEL, "u9", store=False).text == "a9"
    assert first.received.strip() == b""
    gate.open()

    router.respond(MODEL, "u2", previous_response_id=first.id)
    assert shown(provider) == ["u1", "a1", "u2"]


@clause("STORE-4")
@both
@pytest.mark.parametrize(
    ("operation", "failure"),
    [
        *[("get", failure) for failure in ("refusal", "breakdown", "not_json", "wrong_shape")],
        *[("append", failure) for failure in ("refusal", "breakdown")],
    ],
)
def test_a_turn_fails_with_its_store_and_the_next_one_works(router, provider, store, operation, failure):
    id = talk(router, "u1")
    store.failing[operation] = failure
    status = router.respond(MODEL, "u2", conversation=id).status
    # A write that got no answer may still happen. SDKs repeat a request after a 5xx, but not after a 424.
    if (operation, failure, status) != ("append", "breakdown", 424):
        assert status in SERVER_ERROR

    store.failing.clear()

    assert router.respond(MODEL, "u3", conversation=id).text == "a3"
    assert shown(provider) == ["u1", "a1", "u3"]


@clause("STORE-4")
@both
def test_a_first_turn_fails_when_no_thread_can_be_made(router, store):
    talk(router, "u0")
    store.failing["create"] = "refusal"

    assert router.respond(MODEL, "u1", store=True).status in SERVER_ERROR


@clause("STORE-4")
@both
def test_items_fail_with_the_store(router, store):
    id = talk(router, "u1")
    store.failing["get"] = "refusal"

    assert router.get(f"/v1/conversations/{id}/items").status in SERVER_ERROR


@clause("STORE-5")
@both
def test_a_refused_deletion_can_be_tried_again(router, store):
    path = f"/v1/conversations/{talk(router, 'u1')}"
    store.failing["delete"] = "refusal"
    assert router.delete(path).status in SERVER_ERROR

    store.failing.clear()

    assert router.delete(path).json["deleted"] is True
    assert store.transcripts == []


@clause("STORE-6")
@mcp_only
def test_a_recipes_answer_alone_is_stored(router, provider, store):
    provider.script(calls("box.count_to", {"n": 3}), says("a1"))
    id = router.respond("woollama/counter", "u1", store=True).conversation

    router.respond("woollama/counter", "u2", conversation=id)

    assert shown(provider) == ["Be brief.", "u1", "a1", "u2"]
    assert list(map(texts, store.transcripts)) == [["u1", "a1", "u2", "a2"]]


@clause("STORE-6")
@mcp_only
def test_what_a_recipe_says_before_a_tool_is_stored_only_if_it_was_the_reply(router, provider, store):
    provider.script(says("Let me see.", call("box.count_to", {"n": 3})), says("a1"))

    reply = router.respond("woollama/counter", "u1", store=True)

    assert list(map(texts, store.transcripts)) == [["u1", reply.text]]


@clause("STORE-10")
@rest_only
def test_a_configured_providers_model_is_stored(router, provider):
    id = create(router, model="fake/m")

    answers = [router.respond("fake/m", text, conversation=id).text for text in ("u1", "u2")]

    assert answers == ["a1", "a2"]
    assert shown(provider) == ["u1", "a1", "u2"]


@clause("STORE-7")
@rest_only
def test_a_lost_thread_is_not_an_empty_history(router, provider, store):
    id = talk(router, "u1")
    store.transcripts[0].clear()

    assert router.respond(MODEL, "u2", conversation=id).ending == "failure"
    assert len(provider.requests) == 1, "the model is not asked without the history"


@clause("STORE-11")
@rest_only
def test_a_stores_own_fields_stay_there(router, provider, store):
    id = talk(router, "u1")
    store.transcripts[0][0]["stored_at"] = 7

    # A chat provider is asked, since a request to Ollama's own API has no place for such a field.
    assert router.respond("fake/m", "u2", conversation=id).text == "a2"
    assert provider.requests[-1].json["messages"][0] == user("u1")


@clause("STORE-8")
@mcp_only
def test_a_thread_may_come_as_structured_content(router, provider, toolbox):
    id = talk(router, "u1")
    toolbox.script("store.get_thread", {"content": [], "structuredContent": {"result": [user("u0")]}})

    router.respond(MODEL, "u2", conversation=id)

    assert shown(provider) == ["u0", "u2"]


@clause("STORE-13")
@mcp_only
@each(
    "tool, answer",
    not_ok=("append_turn", '{"ok": false}'),
    an_error=("append_turn", '{"error": "E1"}'),
    no_id=("create_thread", "null"),
    an_empty_id=("create_thread", '""'),
)
def test_a_store_that_fails_in_a_plain_result_fails_the_turn(router, toolbox, tool, answer):
    talk(router, "u0")
    toolbox.script(f"store.{tool}", answer)

    assert router.respond(MODEL, "u1", store=True).status in SERVER_ERROR


@clause("STORE-14")
@rest_only
def test_a_hang_up_during_a_write_hides_nothing_from_the_next_turn(router, provider, store):
    id, other = talk(router, "u1"), talk(router, "u9")
    store.operations.clear()
    gate = store.hold("append")
    abandoned = router.respond(MODEL, "u2", conversation=id, wait=False)
    store.wait_for("append")

    abandoned.disconnect()
    following = router.respond(MODEL, "u3", conversation=id, wait=False)
    # These requests let time pass, in which a router that does not wait for the write would go ahead.
    for _ in range(5):
        items(router, other)
    gate.open()

    assert following.text == "a3"
    assert [*shown(provider), "a3"] == texts(items(router, id))


@clause("STORE-9")
@rest_only
def test_a_thread_that_is_already_gone_can_be_deleted(router, store):
    path = f"/v1/conversations/{talk(router, 'u1')}"
    store.failing["delete"] = "not_found"

    assert router.delete(path).status == 200
    assert router.get(path).status == 404


@clause("STORE-15")
@rest_only
def test_a_thread_id_stays_one_segment_of_the_path(target, store):
    record = {"id": "conv_1", "backend": "store-backed", "model": MODEL, "created_at": 1, "updated_at": 1}
    state = {"convs": [record | {"native_id": "x/../other"}], "resp_to_conv": {}}
    (target.state_dir / "conversations.json").write_text(json.dumps(state))
    store.threads["other"] = [user("u1")]
    router = target.start()

    assert fetch(router, "conv_1").get("backend") == "store-backed"
    assert b'"u1"' not in router.get("/v1/conversations/conv_1/items").body, "no other thread is read"
    router.respond(MODEL, "u2", conversation="conv_1").wait()
    router.delete("/v1/conversations/conv_1")

    assert store.threads["other"] == [user("u1")]


@clause("STORE-12")
@rest_only
def test_a_part_that_another_program_stored_is_listed(router, store):
    id = talk(router, "u1")
    store.transcripts[0][0]["content"] = [{"type": "input_file", "file_id": "file_1"}]

    [part] = items(router, id)[0]["content"]

    assert part.get("type") == "input_file", "the part is listed as a file"
    assert part.get("file_id") == "file_1", "the file keeps its id"


@clause("STORE-8")
@mcp_only
def test_an_answer_may_have_several_blocks_or_none(router, provider, toolbox):
    id, thread = talk(router, "u1"), json.dumps([user("u0")])
    halves = [{"type": "text", "text": half} for half in (thread[:4], thread[4:])]
    toolbox.script("store.get_thread", {"content": halves})
    toolbox.script("store.append_turn", {"content": []})

    assert router.respond(MODEL, "u2", conversation=id).text == "a2"
    assert shown(provider) == ["u0", "u2"]
