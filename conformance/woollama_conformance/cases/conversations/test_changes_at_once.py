"""Two requests change one conversation at the same time. Neither change is lost, whichever comes first."""

from woollama_fixtures import Gate, says

from ...target import plain
from .. import clause, configured, each
from ..messages import user
from ..responses import MODEL
from . import create, fetch, items, listed, talk, texts, with_rest_store

in_each_backend = each("setup", database=plain, rest=with_rest_store)


def during_a_turn(router, provider, link, send):
    """Send a request while the model works on the turn u2. Return both replies when they are complete."""
    provider.script(says(gate := Gate(), "a2"))
    asked = len(provider.requests)
    turn = router.respond(MODEL, "u2", wait=False, **link)
    provider.wait_for_requests(asked + 1)
    other = send()
    create(router)  # A request that does not wait for the turn has time to finish during this one.
    gate.open()
    return turn.wait(), other.wait()


@clause("STATE-26")
@in_each_backend
def test_what_is_changed_during_a_turn_stays_changed(router, provider):
    link = {"conversation": (id := talk(router, "u1"))}
    path = f"/v1/conversations/{id}"

    during_a_turn(router, provider, link, lambda: router.post(path, {"title": "New"}, wait=False))
    assert fetch(router, id)["title"] == "New"

    added = {"items": [user("u3")]}
    during_a_turn(router, provider, link, lambda: router.post(f"{path}/items", added, wait=False))
    found = texts(items(router, id))[4:]
    assert found in (["u2", "a2", "u3"], ["u3", "u2", "a2"]), "the turn and the item are both kept"

    during_a_turn(router, provider, link, lambda: router.delete(path, wait=False))
    assert router.get(path).status == 404, "the turn does not bring a deleted conversation back"


@clause("CONV-36")
@in_each_backend
def test_two_turns_at_once_from_the_latest_response_become_branches(router, provider):
    link = {"previous_response_id": router.respond(MODEL, "u1", conversation=create(router)).id}

    replies = during_a_turn(router, provider, link, lambda: router.respond(MODEL, "u3", wait=False, **link))

    found = [texts(items(router, reply.conversation)) for reply in replies]
    assert found == [["u1", "a1", "u2", "a2"], ["u1", "a1", "u3", "a3"]]


@clause("STATE-26")
@configured(with_rest_store)
def test_a_deletion_ends_without_its_client_and_no_waiting_request_undoes_it(router, store):
    id, gate = talk(router, "u1"), store.hold("delete")
    deletion = router.delete(path := f"/v1/conversations/{id}", wait=False)
    store.wait_for("delete")

    deletion.disconnect()
    waiting = [
        router.respond(MODEL, "u2", conversation=id, wait=False),
        router.post(path, {"title": "New"}, wait=False),
        router.post(f"{path}/items", {"items": [user("u3")]}, wait=False),
    ]
    create(router)  # The others have time to find the conversation during this request.
    gate.open()

    assert [reply.status for reply in waiting] == [404] * 3
    assert id not in listed(router), "the conversation is no longer listed"
    assert store.transcripts == []
