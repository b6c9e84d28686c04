"""What a response says of the router's state, and what of that state a provider gets."""

from woollama_fixtures import Thought, json_response, says

from .. import clause, each, needing, needs, whole_and_streamed
from ..conversations import create, items, listed, new_key, texts
from ..messages import user
from . import answering

on_each_provider = each("kind", chat="chat", responses=needing("responses", "provider.responses"))
LINKS = {"conversation", "previous_response_id", "key"}


@clause("STATE-28")
@on_each_provider
@whole_and_streamed
def test_a_response_says_where_it_is_kept_and_what_it_continues(router, provider, kind, stream):
    provider.always(answering)
    model = router.model(kind)
    id = create(router, model=model, key=(key := new_key()))
    lone, turn = router.respond(model, "u1").id, router.respond(model, "u1", key=key).id
    expected = [
        ({"previous_response_id": lone}, True, None),
        ({"previous_response_id": lone, "store": False}, False, None),
        ({"previous_response_id": turn, "conversation": id}, True, {"id": id}),
        ({"key": key, "store": False}, False, {"id": id}),
    ]

    for fields, *kept in expected:
        response = router.respond(model, "u2", stream=stream, **fields).response

        told = [response.get(name) for name in ("store", "conversation", "previous_response_id")]
        assert told == [*kept, fields.get("previous_response_id")]
        assert router.get(f"/v1/responses/{response['id']}").status == (200 if kept[0] else 404)
        assert LINKS & provider.requests[-1].json.keys() == set(), "the provider gets no id of the router's"


@clause("STATE-21")
@needs("provider.responses")
@each("route", count="input_tokens", compact="compact")
def test_every_kind_of_history_is_counted_and_compacted_and_stays_as_it_is(ask, router, provider, route):
    chain = ask("u2", previous_response_id=ask("u1").id).id
    id = create(router, model=None)
    earlier = ask("u1", conversation=id).id
    router.respond(model := router.model("responses"), "u2", conversation=id).wait()
    name, before, whole = provider.requests[-1].json["model"], listed(router), ["u1", "a1", "u2", "a2", "u3"]
    provider.always(json_response({"input_tokens": 17, "output": []}))
    histories = [
        ({"previous_response_id": chain, "model": model}, whole),
        ({"previous_response_id": earlier, "model": model}, ["u1", "a1", "u3"]),
        ({"conversation": {"id": id}}, whole),
        ({"key": new_key(), "model": model}, ["u3"]),
    ]

    for link, history in histories:
        assert router.post(f"/v1/responses/{route}", {"input": "u3", **link}).status == 200
        sent = provider.requests[-1].json
        assert (sent.get("model"), texts(sent["input"]), LINKS & sent.keys()) == (name, history, set())

    assert listed(router) == before, "no conversation is made"
    for link in {"conversation": "conv_0"}, {"previous_response_id": "resp_0"}:
        assert router.post(f"/v1/responses/{route}", {"model": model, "input": "u3", **link}).status == 404


@clause("STATE-24")
def test_a_deleted_item_cannot_be_referred_to_but_its_neighbours_can(ask, router, provider):
    provider.script(says(Thought("t1"), "a1"))
    ask("u1", conversation=(id := create(router, model=None)))
    ids = [item["id"] for item in items(router, id)]

    def statuses():
        return [ask([{"type": "item_reference", "id": each}, user("u2")]).status for each in ids]

    assert router.delete(f"/v1/conversations/{id}/items/{ids[1]}").json.get("id") == id
    assert statuses() == [200, 404, 200]
    assert router.delete(f"/v1/conversations/{id}/items/{ids[1]}").status == 404
    assert router.delete(f"/v1/conversations/{id}").json.get("id") == id
    assert statuses() == [404] * 3


@clause("CONV-25")
def test_a_change_that_cannot_be_made_is_refused_and_makes_nothing(ask, router):
    path, lone = f"/v1/conversations/{(id := create(router))}", ask("u1").id
    before = router.get("/v1/conversations").json
    replies = [
        ("model", router.post(path, {"title": "New", "model": "ollama/other"})),
        ("key", router.post(path, {"key": new_key()})),
        ("previous_response_id", ask("u2", conversation=id, previous_response_id=lone)),
        ("model", router.post("/v1/conversations", {"model": "claude-code/haiku", "backend": "sqlite"})),
        ("model", router.post("/v1/conversations", {"model": "ollama/m", "backend": "managed-agents"})),
        ("items", router.post("/v1/conversations", {"model": "claude-code/haiku", "items": [user("u1")]})),
    ]

    assert [(reply.status, reply.names(field)) for field, reply in replies] == [(400, True)] * len(replies)
    assert router.get("/v1/conversations").json == before
