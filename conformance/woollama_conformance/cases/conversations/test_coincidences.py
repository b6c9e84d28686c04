"""Stored state in which two things have one id or one text, or one thing is named in two ways."""

from woollama_fixtures import Gate, json_response, refuses, says

from ...target import plain
from .. import clause, configured, each, needs
from ..messages import assistant, user
from ..responses import MODEL, TOOL
from . import create, fetch, items, listed, new_key, shown, talk, texts, with_rest_store

pytestmark = configured(plain)

in_each_backend = each("setup", database=plain, rest=with_rest_store)


def reference(id):
    return {"type": "item_reference", "id": id}


def with_the_id(id, text):
    """Return the answer of a Responses provider that chooses its item's id."""
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": id, "role": "assistant", "status": "completed", "content": [part]}
    head = {"id": "resp_0", "object": "response", "created_at": 1, "model": "m", "status": "completed"}
    rest = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    return json_response(head | rest | {"output": [item]})


@clause("STATE-24")
@needs("provider.responses")
@each("store", memory=None, database=True)
def test_an_id_that_a_provider_used_twice_outlasts_its_first_response(router, provider, store):
    id, model = f"msg_twice_{store}", router.model("responses")
    provider.script(with_the_id(id, "a1"), with_the_id(id, "a2"))
    first, second = (router.respond(model, text, store=store).wait() for text in ("u1", "u2"))

    router.delete(f"/v1/responses/{first.id}")

    asked = [user("u3"), reference(second.response["output"][0]["id"]), user("u4")]
    assert router.respond(MODEL, asked, store=False).status == 200
    assert shown(provider) == ["u3", "a2", "u4"]


@clause("STATE-25")
@needs("provider.responses")
def test_answers_with_one_id_are_deleted_one_at_a_time(router, provider):
    provider.script(with_the_id("msg_again", "a1"), with_the_id("msg_again", "a2"))
    id = create(router, model=None)
    replies = [router.respond(router.model("responses"), text, conversation=id) for text in ("u1", "u2")]

    router.delete(f"/v1/conversations/{id}/items/{items(router, id)[-1]['id']}")

    assert texts(items(router, id)) == ["u1", "a1", "u2"]
    assert [texts(router.get(f"/v1/responses/{each.id}").json["output"]) for each in replies] == [["a1"], []]


@clause("STATE-26")
@each("side", the_original=0, the_branch=1)
def test_what_is_deleted_on_one_side_of_a_branch_stays_on_the_other(router, side):
    first = router.respond(MODEL, "u1", conversation=create(router))
    router.respond(MODEL, "u2", conversation=first.conversation)
    branch = router.respond(MODEL, "u2", previous_response_id=first.id)
    (changed, _), (other, kept) = [(each.conversation, each.id) for each in (first, branch)][:: 1 - 2 * side]

    for item in items(router, changed)[:2]:
        router.delete(f"/v1/conversations/{changed}/items/{item['id']}")
    assert texts(items(router, changed)) == ["u2", "a2"]
    router.delete(f"/v1/conversations/{changed}")

    assert texts(items(router, other)) == ["u1", "a1", "u2", "a2"]
    assert len(router.get(f"/v1/responses/{kept}").json["output"]) == 1, "its response keeps its answer"
    assert len(router.get(f"/v1/responses/{kept}/input_items").json["data"]) == 1, "and its input"


@clause("STATE-26")
def test_a_deleted_response_leaves_its_items_in_the_conversation(router, provider):
    id = create(router)
    first, second = (router.respond(MODEL, "u1", conversation=id).wait() for _ in range(2))

    assert router.delete(f"/v1/responses/{first.id}").status == 200
    router.delete(f"/v1/conversations/{id}/items/{items(router, id)[0]['id']}")

    assert texts(items(router, id)) == ["a1", "u1", "a1"]
    assert router.get(f"/v1/responses/{first.id}").status == 404, "the response does not come back"
    assert texts(router.get(f"/v1/responses/{second.id}/input_items").json["data"]) == ["u1"]


@clause("STATE-24")
@in_each_backend
def test_an_item_that_was_referred_to_is_kept_as_a_copy(router, provider):
    origin = router.respond(MODEL, "u1")
    twice = [user("u2"), reference(origin.response["output"][0]["id"])] * 2
    id = create(router, items=twice)
    router.post(f"/v1/conversations/{id}/items", {"items": twice})
    router.respond(MODEL, [*twice, user("u3")], conversation=id)
    chained = router.respond(MODEL, [*twice, user("u3")])

    router.delete(f"/v1/responses/{origin.id}")

    assert texts(found := items(router, id)) == [*["u2", "a1"] * 6, "u3", "a3"]
    assert len({item["id"] for item in found}) == len(found), "each copy has an id of its own"
    assert router.respond(MODEL, "u4", previous_response_id=chained.id).status == 200
    assert shown(provider) == ["u2", "a1", "u2", "a1", "u3", "a3", "u4"]


@clause("CONV-38")
@in_each_backend
def test_keys_that_look_alike_name_different_conversations(router):
    first = create(router, key=(key := new_key()))
    others = [first, key.upper(), f"{key} ", key.replace("é", "e\u0301"), key[:-1], f"{key[:-1]}%"]

    ids = [first, *(create(router, key=each) for each in others), *(create(router, key="") for _ in range(2))]

    assert len(set(ids)) == len(ids)
    create(router, key=f"{first}0")
    assert router.get(f"/v1/conversations/{first}0").status == 404, "a key is no id"


@clause("CONV-38")
@in_each_backend
def test_a_key_beside_another_link_is_ignored(router, provider):
    keyed = router.respond(MODEL, "u0", key=(key := new_key())).conversation
    turn, lone = router.respond(MODEL, "u1", conversation=create(router)), router.respond(MODEL, "u1")
    links = [{"conversation": turn.conversation}, *({"previous_response_id": e.id} for e in (turn, lone))]

    for link in links:
        router.respond(MODEL, "u2", key=key, **link).wait()
        assert shown(provider) == ["u1", "a1", "u2"]

    assert texts(items(router, keyed)) == ["u0", "a0"], "the key's own conversation is as it was"


@clause("CONV-38")
@in_each_backend
def test_a_second_creation_under_a_key_changes_nothing(router):
    details = {"key": new_key(), "model": MODEL, "title": "First", "metadata": {"a": "1"}}
    others = {"model": "ollama/other", "title": "Second", "metadata": {"b": "2"}}

    replies = [router.post("/v1/conversations", body).wait() for body in (details, details | others)]

    assert [reply.status for reply in replies] == [201, 200]
    for found in replies[1].json, fetch(router, replies[0].json["id"]):
        assert {name: found.get(name) for name in details} == details


@clause("CONV-39")
@in_each_backend
def test_a_turn_that_is_not_kept_leaves_no_conversation_and_names_none(router):
    first = router.respond(MODEL, "u1", conversation=create(router))
    router.respond(MODEL, "u2", conversation=first.conversation)
    before, key = listed(router), new_key()

    for link in {"previous_response_id": first.id}, {"key": key}:
        assert router.respond(MODEL, "u3", store=False, **link).response.get("conversation") is None
    for mistake in {"model": "nobody/m"}, {"items": [user("u1"), {"role": "nobody", "content": "x"}]}:
        assert router.post("/v1/conversations", {"key": key, **mistake}).status == 400

    assert listed(router) == before


@clause("CONV-39")
@in_each_backend
def test_a_conversation_has_the_model_of_its_last_kept_turn(router, provider):
    first = router.respond(MODEL, "u1", key=(key := new_key()))
    router.respond("ollama/kept", "u2", key=key)
    router.respond("ollama/unkept", "u3", key=key, store=False)
    provider.script(refuses(400, "E1"))
    assert router.respond("ollama/failed", "u3", key=key).status == 400
    branch = router.respond("ollama/branch", "u3", previous_response_id=first.id)

    for link in {"key": key}, {"conversation": branch.conversation}, {"previous_response_id": first.id}:
        assert router.respond(None, "u4", **link).status == 200

    assert [request.json["model"] for request in provider.requests[-3:]] == ["kept", "branch", "kept"]
    assert fetch(router, branch.conversation).get("key") is None, "the key stays with the original"


@clause("CONV-20")
@in_each_backend
def test_an_update_changes_just_what_it_names(router):
    expected = {"title": "Tea", "metadata": {"a": "1"}, "key": new_key(), "model": MODEL}
    id = create(router, **expected)
    first = router.respond(MODEL, "u1", conversation=id)

    for change in (
        {},
        {"title": ""},
        {"metadata": {}},
        {"title": "Tea", "metadata": {"a": ""}},
        {"title": None},
    ):
        router.post(f"/v1/conversations/{id}", change)
        found, expected = fetch(router, id), expected | change
        assert {name: found.get(name) for name in expected} == expected

    assert router.post(f"/v1/conversations/{id}", {"metadata": None}).json["metadata"] == {}
    assert router.respond(MODEL, "u2", previous_response_id=first.id).conversation == id


@clause("CONV-7")
@needs("extras.responses")
@in_each_backend
def test_a_branch_does_not_hold_up_its_original(router, provider):
    first = router.respond(MODEL, "u1", conversation=(id := create(router)))
    router.respond(MODEL, "u2", conversation=id)
    provider.script(says(gate := Gate(), "a3"))
    branch = router.respond(MODEL, "u3", previous_response_id=first.id, wait=False)
    provider.wait_for_requests(3)

    assert fetch(router, id)["status"] == "idle"
    assert router.respond(MODEL, "u4", conversation=id).text == "a4"

    gate.open()
    assert texts(items(router, branch.conversation)) == ["u1", "a1", "u3", "a3"]


@clause("CONV-36")
@configured(with_rest_store)
def test_a_chain_brings_its_history_into_the_store(router, store):
    first = router.respond(MODEL, "u1")
    second = router.respond(MODEL, "u1", previous_response_id=first.id)

    stored = router.respond(MODEL, "u2", previous_response_id=second.id, store=True)

    assert list(map(texts, store.transcripts)) == [["u1", "a1", "u1", "a1", "u2", "a2"]]
    assert texts(router.get(f"/v1/responses/{stored.id}/input_items").json["data"]) == ["u2"]


@clause("CONV-34")
@configured(with_rest_store)
def test_conversations_of_two_backends_are_listed_in_one_order(router):
    ids = [create(router, backend=backend) for backend in ["sqlite", "store-backed"] * 3]

    for id in ids[:2]:
        router.respond(MODEL, "u1", conversation=id)

    assert listed(router)[-len(ids) :] == ids


@clause("STORE-4")
@needs("extras.responses")
@configured(with_rest_store)
def test_an_equal_earlier_turn_does_not_pass_for_one_that_the_store_refused(router, store):
    id = talk(router, "u1")
    store.failing["append"] = "refusal"

    turn = router.respond(MODEL, "u1", conversation=id)
    added = router.post(f"/v1/conversations/{id}/items", {"items": [user("u1"), assistant("a1")]})

    assert [turn.status // 100, added.status // 100] == [5, 5], "both fail"


@clause("CONV-39")
@configured(with_rest_store)
def test_a_turn_that_the_store_refused_changes_nothing(router, provider, store):
    first = router.respond(MODEL, "u1", store=True)
    before, threads = fetch(router, first.conversation), set(store.threads)
    store.failing["append"] = "refusal"
    provider.script(says("a2", finish="length"))

    for link in {"conversation": first.conversation}, {"store": True}:
        assert router.respond("ollama/other", "u2", **link).status == 502

    store.failing.clear()
    assert fetch(router, first.conversation) == before
    assert set(store.threads) == threads, "the thread of a first turn is deleted again"
    store.transcripts[0] += [user("u3"), assistant("a3")]
    assert {item["status"] for item in items(router, first.conversation)} == {"completed"}, (
        "what another program stores in its place is not marked as cut short"
    )


@clause("CONV-33")
@configured(with_rest_store)
def test_calls_of_every_kind_may_share_one_id_in_a_store(router):
    function = {"type": "function_call", "name": "f", "arguments": "{}"}
    output = {"type": "function_call_output", "output": "done"}
    rounds = [
        [
            {"type": "custom_tool_call", "name": "f", "input": "+"},
            output | {"type": "custom_tool_call_output"},
        ],
        [function, output],
        [function | {"namespace": "crm"}, output],
        [
            {"type": "tool_search_call", "execution": "client", "arguments": {"query": "f"}},
            {"type": "tool_search_output", "execution": "client", "tools": [TOOL]},
        ],
        [function, output],
    ]
    given = [{"namespace": None} | item | {"call_id": "c1"} for each in rounds for item in each]
    id = create(router, items=[user("u1"), *given[:4]])

    router.post(f"/v1/conversations/{id}/items", {"items": given[4:]})

    found = zip(items(router, id)[1:], given, strict=True)
    assert [{name: item.get(name) for name in sent} for item, sent in found] == given


@clause("CONV-33")
@configured(with_rest_store)
def test_tools_keep_their_places_among_a_stores_messages(router):
    def tools(name):
        return {"type": "additional_tools", "role": "developer", "tools": [TOOL | {"name": name}]}

    id = create(router, items=[tools("a"), tools("b"), user("u1"), user("u2"), tools("c"), user("u3")])
    router.post(f"/v1/conversations/{id}/items", {"items": [tools("d"), user("u4"), tools("e")]})

    found = [item["tools"][0]["name"] if "tools" in item else texts([item])[0] for item in items(router, id)]

    assert found[:7] == ["a", "b", "u1", "u2", "c", "u3", "d"]
    assert sorted(found[7:]) == ["e", "u4"], "tools that come last are kept too"
