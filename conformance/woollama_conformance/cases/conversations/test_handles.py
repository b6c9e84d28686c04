import json

from woollama_fixtures import Gate, says

from .. import clause, configured, each
from ..messages import assistant, system, user
from ..responses import MODEL, text_of
from . import create, fetch, items, listed, new_key, shown, talk, texts, with_rest_store

pytestmark = configured(with_rest_store)


@clause("CONV-1")
def test_the_sdk_reads_a_conversation_and_its_items(router):
    id, sdk = talk(router, "u1"), router.openai.conversations

    assert sdk.retrieve(id).id == id
    assert [item.role for item in sdk.items.list(id, order="asc")] == ["user", "assistant"]
    assert sdk.delete(id).deleted is True


@clause("CONV-2")
def test_a_new_conversation_is_fetched_and_listed(router, provider):
    details = {"model": MODEL, "title": "Été", "metadata": {"topic": "tea"}}

    id = create(router, **details)

    fetched = fetch(router, id)
    expected = details | {"id": id, "backend": "store-backed", "status": "idle"}
    assert {name: fetched.get(name) for name in expected} == expected
    assert listed(router).count(id) == 1, "the conversation is listed once"
    assert not provider.requests, "nothing reaches the provider"


@clause("CONV-2")
def test_a_response_that_is_not_stored_makes_no_conversation(router, store):
    before = set(listed(router))

    assert router.respond(MODEL, "u1", store=False).text == "a1"
    assert len(set(listed(router)) - before) == 0, "no conversation is made"
    assert store.transcripts == []


@clause("CONV-4")
def test_creating_with_a_known_key_gives_the_same_conversation(router):
    key = new_key()

    ids = {
        create(router, key=key),
        create(router, key=key),
        router.respond(MODEL, "u1", key=key).conversation,
    }

    assert len(ids) == 1


@clause("CONV-4")
def test_first_turns_with_one_key_meet_in_one_conversation(router, provider, store):
    key = new_key()
    provider.script(says(gate := Gate(), "a0"))

    replies = [router.respond(MODEL, f"u{n}", key=key, wait=False) for n in range(5)]
    provider.wait_for_requests()
    # Making another request gives the other four time to arrive while the first is held.
    listed(router)
    gate.open()

    assert len({reply.conversation for reply in replies}) == 1
    assert list(map(len, store.transcripts)) == [10]


@clause("CONV-5")
def test_a_deleted_conversation_is_not_found(router):
    path = f"/v1/conversations/{(id := talk(router, 'u1'))}"

    assert router.delete(path).json["deleted"] is True

    afterwards = [router.get(path), router.get(f"{path}/items"), router.respond(MODEL, conversation=id)]
    assert [reply.status for reply in afterwards] == [404] * 3, "a fetch, its items and a turn all get 404"
    assert listed(router).count(id) == 0, "the conversation is no longer listed"


@clause("CONV-5")
def test_a_deleted_conversations_key_and_responses_lead_nowhere(router, provider):
    first = router.respond(MODEL, "u1", key=(key := new_key()))

    router.delete(f"/v1/conversations/{first.conversation}")

    assert router.respond(MODEL, "u2", previous_response_id=first.id).status in (400, 404)
    assert router.respond(MODEL, "u3", key=key).text == "a3"
    assert shown(provider) == ["u3"]


@clause("CONV-5")
def test_a_conversation_without_a_turn_is_deleted_and_no_other(router):
    gone, kept = create(router), create(router)

    router.delete(f"/v1/conversations/{gone}")

    assert listed(router).count(gone) == 0, "the deleted conversation is no longer listed"
    assert listed(router).count(kept) == 1, "the other conversation is still listed"


@clause("CONV-9")
def test_items_hold_every_turn(router):
    found = items(router, talk(router, "u1 é", "u2"))

    assert [(item["role"], item["content"][0]["type"], text_of(item)) for item in found] == [
        ("user", "input_text", "u1 é"),
        ("assistant", "output_text", "a1 é"),
        ("user", "input_text", "u2"),
        ("assistant", "output_text", "a2"),
    ]


@clause("CONV-9")
def test_a_system_message_is_listed_as_nobody_elses(router):
    id = create(router)
    router.respond(MODEL, [system("s1"), user("u1")], conversation=id)

    spoken = [text_of(item) for item in items(router, id) if item["role"] in ("user", "assistant")]

    assert spoken == ["u1", "a1"]


@clause("CONV-9")
def test_a_new_conversation_has_no_items(router):
    assert items(router, create(router)) == []


@clause("CONV-10")
def test_item_ids_outlast_a_turn_and_differ_for_equal_texts(router):
    id = talk(router, "u1")
    before = {item["id"] for item in items(router, id)}

    router.respond(MODEL, "u1", conversation=id)

    after = {item["id"] for item in items(router, id)}
    assert len(before & after) == 2, "the first two items keep their ids"
    assert len(after) == 4, "every item has an id of its own"


@clause("CONV-18")
def test_the_newest_item_comes_first_when_asked(router):
    assert texts(items(router, talk(router, "u1"), "order=desc")) == ["a1", "u1"]


@clause("CONV-18")
@each("order", asc=("asc", 1), desc=("desc", -1))
def test_the_sdk_pages_through_items(router, order):
    first = router.openai.conversations.items.list(talk(router, "u1", "u2"), limit=3, order=order[0])
    assert len(first.data) == 3
    assert first.has_more is True

    second = first.get_next_page()

    expected = ["u1", "a1", "u2", "a2"][:: order[1]]
    assert [item.content[0].text for item in first.data + second.data] == expected
    assert second.has_more is False


@clause("CONV-18")
def test_a_page_with_no_parameters_has_a_documented_size_and_order(router):
    said = [f"{who}{number}" for number in range(11) for who in "ua"]

    page = router.get(f"/v1/conversations/{talk(router, *said[::2])}/items").json

    usual = [(said, False), (said[::-1][:20], True)]
    assert (texts(page["data"]), page.get("has_more")) in usual, "it has all items, or OpenAI's newest 20"


@clause("CONV-11")
def test_items_given_at_creation_are_kept_or_refused(router, provider):
    made = router.post("/v1/conversations", {"model": MODEL, "items": [{"type": "message", **user("u0")}]})

    if not made.refuses("items"):
        router.respond(MODEL, "u1", conversation=made.json["id"])
        assert shown(provider) == ["u0", "u1"]


@clause("CONV-19")
@each(
    "body",
    not_json=b"{",
    not_an_object=b"[]",
    a_number_as_model=b'{"model": 7}',
    a_number_as_metadata=b'{"model": "ollama/m", "metadata": 7}',
)
def test_a_bad_creation_is_the_clients_fault(router, body):
    create(router)
    reply = router.post("/v1/conversations", content=body)
    if reply.status < 300:  # Left in place, it would spoil the list for whichever case comes next.
        router.delete(f"/v1/conversations/{reply.json['id']}")

    assert reply.status in range(400, 500)


@clause("CONV-19")
def test_a_number_is_not_a_conversation(router, provider):
    create(router)
    assert router.respond(MODEL, conversation=7).status in range(400, 500)
    assert provider.requests == []


@clause("CONV-20")
def test_the_sdk_creates_a_conversation_without_a_model(router, provider):
    sdk = router.openai
    id = sdk.conversations.create().id

    for text in "u1", "u2":
        response = sdk.responses.create(model=MODEL, input=text, conversation=id)

    assert response.conversation.id == id, "the response names its conversation"
    assert shown(provider) == ["u1", "a1", "u2"]


@clause("CONV-20")
def test_the_sdk_seeds_and_extends_a_conversation(router, provider):
    sdk = router.openai.conversations
    id = sdk.create(items=[user("u0")]).id

    added = sdk.items.create(id, items=[assistant("a0"), user("u1")])

    assert [item.id for item in added.data] == [item["id"] for item in items(router, id)[1:]]
    assert router.respond(MODEL, [], conversation=id).text == "a1"
    assert shown(provider) == ["u0", "a0", "u1"]


@clause("CONV-20")
def test_the_sdk_replaces_metadata(router):
    id = create(router, title="Tea", metadata={"a": "1"})

    router.openai.conversations.update(id, metadata={"b": "2"})

    fetched = fetch(router, id)
    assert fetched["metadata"] == {"b": "2"}
    assert fetched["title"] == "Tea"


@clause("CONV-27")
@each("metadata", large={"a": "x" * 100_000}, deep={"a": json.loads("[" * 50 + "]" * 50)})
def test_metadata_that_would_burden_the_state_file_is_refused(router, metadata):
    paths = ("/v1/conversations", f"/v1/conversations/{create(router)}")

    for path in paths:
        assert router.post(path, {"metadata": metadata}).rejects("metadata"), "`metadata` is refused by name"


@clause("CONV-27")
@each("query", limit="limit=0", order="order=up", after="after=msg_unknown")
def test_a_bad_page_is_refused_by_name(router, query):
    reply = router.get(f"/v1/conversations/{create(router)}/items?{query}")

    assert reply.status in range(400, 500)
    assert query.partition("=")[0] in str(reply.error)


@clause("CONV-20")
def test_a_new_title_leaves_the_metadata_alone(router):
    path = f"/v1/conversations/{create(router, metadata={'a': '1'})}"

    router.post(path, {"title": "Tea"})

    assert [router.get(path).json[name] for name in ("metadata", "title")] == [{"a": "1"}, "Tea"]


@clause("CONV-25")
def test_a_turn_with_no_input_or_no_model_is_refused(router, provider):
    modelless = router.post("/v1/conversations", {}).json["id"]

    assert router.post("/v1/responses", {"model": MODEL}).rejects("input"), "a missing `input` is refused"
    assert router.respond(MODEL, []).rejects("input"), "an empty `input` is refused"
    assert router.respond(MODEL, [], store=True).rejects("input"), "an empty stored `input` is refused"
    assert router.respond(None, conversation=modelless).rejects("model"), "a missing `model` is refused"
    assert not provider.requests, "nothing reaches the provider"


@clause("CONV-25")
def test_another_backend_is_refused(router):
    assert router.post("/v1/conversations", {"model": MODEL, "backend": "attic"}).rejects("backend"), (
        "the request is refused by name"
    )
    assert router.respond("claude-code/haiku", conversation=create(router)).rejects("model"), (
        "the request is refused by name"
    )


@clause("CONV-25")
def test_items_beside_a_known_key_are_kept_or_refused(router):
    id = create(router, key=(key := new_key()))

    reply = router.post("/v1/conversations", {"model": MODEL, "key": key, "items": [user("u0")]})

    assert texts(items(router, id)) == ([] if reply.refuses("items") else ["u0"])


@clause("CONV-20")
def test_a_conversation_is_created_without_a_body(router):
    id = router.post("/v1/conversations").json["id"]

    assert listed(router).count(id) == 1


@clause("HARD-21")
def test_a_bad_link_is_the_errors_param(router):
    first = router.respond(MODEL, "u1", store=True)
    router.respond(MODEL, "u2", previous_response_id=first.id)

    assert router.respond(MODEL, conversation="conv_0").error.get("param") == "conversation"
    if (branch := router.respond(MODEL, "u3", previous_response_id=first.id)).failed:
        assert branch.error.get("param") == "previous_response_id"
