"""OpenAI's Conversations API, on a router that has no store configured."""

import signal

from woollama_fixtures import Gate, call, says
from woollama_fixtures.http import json_response

from .. import clause, each, needs, whole_and_streamed
from ..conversations import items, links_to_a_turn, new_key, texts
from ..messages import assistant, user
from . import COUNT, answering, output_of, shown

COMPACTION = {"type": "compaction", "id": "cmp_1", "encrypted_content": "c3VtbWFyeQ=="}


def create(router, *first_items):
    return router.post("/v1/conversations", {"items": list(first_items)}).json["id"]


def without_extras(value, model):
    """Drop the fields that `model` lacks, at every depth."""
    match value, model:
        case dict(), dict():
            return {name: without_extras(value.get(name), part) for name, part in model.items()}
        case list(), list() if len(value) == len(model):
            return list(map(without_extras, value, model))
    return value


def on_disk(sandbox, *words):
    """Give those of the words that some file of the state folder holds."""
    contents = b"".join(path.read_bytes() for path in sandbox.state_dir.rglob("*") if path.is_file())
    return [word for word in words if word.encode() in contents]


@clause("STATE-11")
@whole_and_streamed
def test_turns_and_added_items_make_one_history(ask, router, provider, stream):
    id = create(router, user("u0"))
    ask("u1", conversation=id, stream=stream)
    assert shown(provider) == ["u0", "u1"], "the first turn is shown the conversation's first items"
    router.openai.conversations.items.create(id, items=[user("u2"), assistant("a2")])

    reply = ask("u3", conversation={"id": id}, stream=stream)

    assert shown(provider) == ["u0", "u1", "a1", "u2", "a2", "u3"]
    assert reply.conversation == id, "the response names its conversation"


@clause("STATE-11")
def test_a_call_is_answered_on_the_next_turn(ask, router, provider):
    provider.script(says(call("count", {"n": 3})), says("Three."))
    first = ask("u1", conversation=(id := create(router)), tools=[COUNT])

    assert ask([output_of(first.calls[0].id)], conversation=id, tools=[COUNT]).text == "Three."
    assert provider.prompts[-1].texts == [("user", "u1"), ("assistant", ""), ("tool", "1 2 3")]


@clause("STATE-11")
@needs("provider.responses")
@whole_and_streamed
def test_a_conversation_runs_on_a_responses_provider(router, provider, stream):
    provider.always(answering)
    id = create(router, user("u0"))

    for text in "u1", "u2":
        reply = router.respond(router.model("responses"), text, conversation=id, stream=stream)

    assert shown(provider) == ["u0", "u1", "a1", "u2"]
    assert reply.conversation == id, "the response names its conversation"


@clause("STATE-12")
@each("finish, status", whole=("stop", "completed"), cut_short=("length", "incomplete"))
def test_an_answer_is_listed_as_it_was_given(ask, router, provider, finish, status):
    provider.script(says("a1", finish=finish))
    [given] = ask("u1", conversation=(id := create(router))).response["output"]

    listed = items(router, id)[-1]

    assert listed["id"] == given["id"], "the item has the id that it had in the response"
    assert listed["status"] == status


@clause("STATE-13")
def test_the_sdk_fetches_one_item(router):
    id = create(router, user("u0"), assistant("a0"))

    item = router.openai.conversations.items.retrieve(items(router, id)[1]["id"], conversation_id=id)

    assert item.content[0].text == "a0"
    assert router.get(f"/v1/conversations/{create(router)}/items/{item.id}").status == 404


@clause("STATE-14")
def test_the_sdk_takes_back_the_last_answer(ask, router, provider):
    ask("u1", conversation=(id := create(router)))

    router.openai.conversations.items.delete(items(router, id)[-1]["id"], conversation_id=id)

    ask("u2", conversation=id)
    assert shown(provider) == ["u1", "u2"]
    assert texts(items(router, id)) == ["u1", "u2", "a2"]


@clause("STATE-14")
def test_later_items_outlast_a_deleted_one(router):
    id = create(router, user("u0"), assistant("a0"), user("u1"))

    router.openai.conversations.items.delete(items(router, id)[1]["id"], conversation_id=id)

    assert texts(items(router, id)) == ["u0", "u1"], "only that item is gone"


@clause("STATE-15")
def test_what_was_stored_survives_a_kill(target, provider):
    provider.always(answering)
    router = target.start()
    model, id = router.model("chat"), create(router)
    router.respond(model, "u1", conversation=id)
    unasked = router.respond(model, "u2")
    stored = router.respond(model, "u3", previous_response_id=unasked.id, store=True)

    router.process.stop(signal.SIGKILL)
    router = target.start()

    router.respond(model, "u4", conversation=id)
    assert shown(provider) == ["u1", "a1", "u4"]
    router.respond(model, "u5", previous_response_id=stored.id)
    assert shown(provider) == ["u2", "a2", "u3", "a3", "u5"]


@clause("STATE-16")
def test_only_a_stored_response_reaches_the_disk(ask, sandbox):
    ask("medlar", previous_response_id=ask("quince", store=True).id)
    ask("loquat", store=False)

    assert on_disk(sandbox, "quince", "medlar", "loquat") == ["quince"]


@clause("STATE-17")
def test_what_is_deleted_leaves_the_disk(ask, router, sandbox):
    stored = ask("damson", store=True)
    ask("sloe", conversation=(id := create(router)))
    assert on_disk(sandbox, "damson", "sloe") == ["damson", "sloe"]

    router.delete(f"/v1/responses/{stored.id}")
    router.delete(f"/v1/conversations/{id}")

    assert on_disk(sandbox, "damson", "sloe") == []


@clause("STATE-18")
def test_first_turns_with_one_key_are_all_kept(ask, router, provider):
    key = new_key()
    provider.script(says(gate := Gate(), "a0"))
    replies = [ask(f"u{n}", key=key, wait=False) for n in range(4)]
    replies[0].wait_until("a request to the provider", lambda: provider.requests)
    gate.open()

    assert len({reply.conversation for reply in replies}) == 1, "the turns meet in one conversation"
    assert [len(prompt.messages) for prompt in provider.prompts] == [1, 3, 5, 7]


@clause("STATE-18")
def test_turns_on_one_conversation_are_all_kept(ask, router, provider):
    id = create(router)
    provider.script(says(gate := Gate(), "a0"))
    replies = [ask(f"u{n}", conversation=id, wait=False) for n in range(4)]
    replies[0].wait_until("a request to the provider", lambda: provider.requests)
    gate.open()

    assert {reply.conversation for reply in replies} == {id}, "each turn succeeds"
    assert len(items(router, id)) == 8, "the conversation holds the input and the answer of each turn"


@clause("STATE-20")
@each("place, word", question=(0, "ugni"), answer=(1, "agni"))
def test_a_deleted_item_leaves_its_response_and_the_disk(ask, router, sandbox, place, word):
    ask("u0", conversation=(id := create(router)))
    reply = ask("ugni", conversation=id)
    ask("u2", conversation=id)

    router.delete(f"/v1/conversations/{id}/items/{items(router, id)[2 + place]['id']}")

    path = f"/v1/responses/{reply.id}"
    left = router.get(f"{path}/input_items").json["data"] + router.get(path).json["output"]
    assert texts(left) == [each for each in ("ugni", "agni") if each != word], "only that item is gone"
    assert on_disk(sandbox, word) == []
    router.delete(f"/v1/conversations/{id}")


@clause("STATE-21")
@needs("provider.responses")
@each(
    "route, answer",
    count=("input_tokens", {"object": "response.input_tokens", "input_tokens": 17}),
    compact=("compact", {"object": "response.compaction", "output": [COMPACTION]}),
)
def test_a_history_is_counted_or_compacted_by_its_provider(router, provider, route, answer):
    links = links_to_a_turn(router, provider, "u1", "a1", then="u2")
    provider.always(json_response(answer))

    for name, link in links.items():
        reply = router.post(f"/v1/responses/{route}", link)

        assert without_extras(reply.json, answer) == answer, "the client gets the provider's answer"
        sent = provider.requests[-1]
        assert sent.path.endswith(f"/responses/{route}"), "the provider is asked on that route"
        assert texts(sent.json["input"]) == ["u1", "a1", "u2"], f"it gets the history that {name} names"


@clause("STATE-22")
def test_a_response_that_is_in_use_outlasts_newer_ones(ask, router):
    used, root, referred = (ask("u1") for _ in range(3))
    tip = ask("u2", previous_response_id=root.id)
    reference = {"type": "item_reference", "id": referred.response["output"][0]["id"]}

    # Together these are more than the 64 MiB that the reference keeps in memory.
    for _ in range(9):
        assert ask("u2", metadata={"padding": "x" * (8 << 20)}).status in (200, 400, 413)
        assert router.get(f"/v1/responses/{used.id}").status == 200, "the response that is in use is kept"
        later = ask([reference, user("u3")], previous_response_id=tip.id, store=False)
        assert later.status == 200, "a whole chain is in use too, and so is an item that is referred to"


@clause("BODY-2")
@needs("client.responses", "responses.conversations")
def test_a_request_may_not_refer_to_more_than_64_mib(ask, router, provider):
    id = create(router)
    router.post(f"/v1/conversations/{id}/items", {"items": [user("u" * ((1 << 20) - 1000))]})
    reference = {"type": "item_reference", "id": items(router, id)[0]["id"]}

    refused = ask([reference] * 65, store=False)

    assert refused.status == 413, "65 copies are too many"
    assert provider.requests == [], "nothing reaches the provider"
    assert ask([reference], store=False).status == 200, "one copy is served"
    router.delete(f"/v1/conversations/{id}")


@clause("HARD-21")
@needs("client.responses", "responses.conversations")
def test_an_error_about_stored_state_names_its_parameter(ask, router):
    id = ask("u1").id
    replies = {
        "order": router.get(f"/v1/responses/{id}/input_items?order=up"),
        "limit": router.get(f"/v1/responses/{id}/input_items?limit=0"),
        "after": router.get(f"/v1/responses/{id}/input_items?after=msg_0"),
        "stream": router.get(f"/v1/responses/{id}?stream=true"),
        "response_id": router.post(f"/v1/responses/{id}/cancel"),
        "previous_response_id": ask("u2", previous_response_id="resp_0"),
        "input[0]": ask([{"type": "item_reference", "id": "msg_0"}]),
        "items": router.post(f"/v1/conversations/{create(router)}/items", {"items": []}),
        "item_id": router.get(f"/v1/conversations/{create(router)}/items/msg_0"),
        "metadata": router.post("/v1/conversations", {"metadata": {"a": "x" * (64 << 10)}}),
        "backend": router.post("/v1/conversations", {"backend": "unheard-of"}),
        "title": router.post("/v1/conversations", {"title": "t" * 4097}),
    }

    assert [reply.error.get("param") for reply in replies.values()] == list(replies)
    assert replies["previous_response_id"].error.get("code") == "previous_response_not_found"
    assert router.post("/v1/responses/resp_0/cancel").status == 404
