"""Each request that uses a store, when the store is at an unusual address or fails."""

import json
from dataclasses import replace

from woollama_fixtures import Response, json_response
from woollama_fixtures.store import Store

from ...target import Config
from .. import clause, configured, each
from ..messages import user
from ..responses import MODEL
from . import create, invites_a_retry, listed, new_key, talk, texts, with_mcp_store, with_rest_store

both = each("setup", rest=with_rest_store, mcp=with_mcp_store)
TOKEN = "store-canary-5d1e77a0"


def add(router, id, *said):
    return router.post(f"/v1/conversations/{id}/items", {"items": list(map(user, said))})


class StrictStore(Store):
    """Serves below a path, asks for a token and a content type, and confirms a write with no body."""

    def reset(self):
        super().reset()
        self.instead = None

    def respond(self, request):
        if not request.path.startswith("/api/threads/") or request.query != {"token": [TOKEN]}:
            return json_response({"detail": "wrong address"}, 403)
        if request.body and "json" not in request.headers.get("content-type", ""):
            return json_response({"detail": "not JSON"}, 415)
        if request.method == "GET":
            return super().respond(request)
        return self.instead or replace(super().respond(request), body=b"", status=202)


def with_a_strict_store(sandbox):
    return Config(store={"type": "http", "url": f"{sandbox.fake(StrictStore).url}/api/?token={TOKEN}"})


@clause("STORE-19")
@configured(with_a_strict_store)
def test_a_rest_store_is_asked_at_its_whole_address_and_only_a_2xx_is_a_success(router, sandbox):
    store, id = sandbox.fake(StrictStore), talk(router, "u1", "u2")
    assert list(map(texts, store.transcripts)) == [["u1", "a1", "u2", "a2"]]

    store.instead = Response(status=300)
    assert router.respond(MODEL, "u3", conversation=id).ending == "failure"
    store.instead = json_response({"detail": f"{TOKEN} has expired"}, 401)
    assert TOKEN not in router.respond(MODEL, "u3", conversation=id).failure, "the client gets no secret"

    store.instead = None
    assert router.delete(f"/v1/conversations/{id}").status == 200
    assert store.transcripts == []


@clause("STORE-7")
@configured(with_rest_store)
@each(
    "start", a_turn=lambda router: talk(router, "u1"), items=lambda router: create(router, items=[user("u1")])
)
def test_no_request_takes_a_lost_thread_for_an_empty_one(router, store, start):
    id = start(router)
    store.transcripts[0].clear()

    turn, listing = router.respond(MODEL, "u2", conversation=id), router.get(f"/v1/conversations/{id}/items")

    assert [reply.status // 100 for reply in (turn, listing, add(router, id, "u3"))] == [5] * 3
    assert store.transcripts == [], "nothing is written in its place"


@clause("CONV-39")
@configured(with_rest_store)
def test_an_empty_thread_of_another_router_takes_a_first_turn_after_a_failed_one(router, sandbox, store):
    id, path = create(router), sandbox.state_dir / "conversations.json"
    state = json.loads(path.read_bytes())
    next(each for each in state["convs"] if each["id"] == id)["native_id"] = id
    path.write_text(json.dumps(state))
    store.threads[id], store.failing["append"] = [], "refusal"
    assert router.respond(MODEL, "u1", conversation=id).ending == "failure"
    store.failing.clear()

    assert router.respond(MODEL, "u2", conversation=id).text == "a2"
    assert texts(store.threads[id]) == ["u2", "a2"]


@clause("CONV-39")
@configured(with_rest_store)
def test_first_items_that_the_store_did_not_take_leave_nothing(router, store):
    before, threads, key = listed(router), set(store.threads), new_key()

    for failing in {"create": "not_found"}, {"append": "not_found"}, {"append": "not_ok"}:
        store.failing = failing
        assert router.post("/v1/conversations", {"key": key, "items": [user("u1")]}).status // 100 == 5

    assert listed(router) == before
    assert set(store.threads) == threads, "no thread is left"


@clause("STORE-16")
@both
def test_a_write_that_may_have_happened_is_not_asked_for_again(router, store):
    id = talk(router, "u1")
    store.failing["append"] = "breakdown"
    replies = {"a turn with no answer": router.respond(MODEL, "u2", conversation=id).wait()}
    replies["items with no answer"] = add(router, id, "u2").wait()
    store.failing.clear()
    for quirk in "writes only the first message", "fails after an append":
        store.operations, store.quirks = [], {quirk}
        replies[quirk] = add(router, id, "u3", "u4").wait()

    assert [name for name, reply in replies.items() if invites_a_retry(reply)] == []
    assert replies["writes only the first message"].status >= 400, "a part of the items is no success"
