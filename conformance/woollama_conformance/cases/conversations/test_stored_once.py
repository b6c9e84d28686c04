"""A configured store gets each turn once, and the router recalls what a chat message cannot say of it."""

import signal

from woollama_fixtures import Gate, Thought, call, says

from .. import clause, configured, each
from ..messages import user
from ..responses import MODEL, OUTPUT, TOOL
from . import create, invites_a_retry, items, shown, talk, texts, with_mcp_store, with_rest_store

pytestmark = configured(with_rest_store)

both = each("setup", rest=with_rest_store, mcp=with_mcp_store)


def with_retries(send):
    """Send a request as OpenAI's SDKs do: up to three times."""
    for _ in range(3):
        if not invites_a_retry(reply := send()):
            break
    return reply


@clause("STORE-16")
@both
def test_a_turn_whose_confirmation_is_lost_is_stored_once(router, provider, store):
    id = talk(router, "u1")
    store.unconfirmed.add("append")

    with_retries(lambda: router.respond(MODEL, "u2", conversation=id))

    assert list(map(texts, store.transcripts)) == [["u1", "a1", "u2", "a2"]]
    assert router.respond(MODEL, "u3", conversation=id).text == "a3"


@clause("STORE-16")
def test_added_items_whose_confirmation_is_lost_are_stored_once(router, store):
    id = talk(router, "u1")
    store.unconfirmed.add("append")

    with_retries(lambda: router.post(f"/v1/conversations/{id}/items", {"items": [user("u2")]}))

    assert list(map(texts, store.transcripts)) == [["u1", "a1", "u2"]]


@clause("STORE-16")
def test_a_chain_goes_on_when_the_store_writes_a_turn_and_then_fails(router, provider, store):
    first = router.respond(MODEL, "u1", store=True)
    store.unconfirmed.add("append")
    provider.script(says(gate := Gate(), "a2"))
    second = router.respond(MODEL, "u2", previous_response_id=first.id, wait=False)
    provider.wait_for_requests(2)
    store.failing["get"] = "breakdown"
    gate.open()
    assert not invites_a_retry(second), "an SDK does not send the turn again"
    store.failing.clear()

    router.respond(MODEL, "u3", previous_response_id=first.id)

    assert shown(provider) == ["u1", "a1", "u3"]


@clause("STORE-17")
def test_sigterm_waits_for_a_write(target, provider, store):
    router = target.start()
    first = router.respond(MODEL, "u1", store=True)
    store.operations.clear()
    gate = store.hold("append")
    writing = router.respond(MODEL, "u2", previous_response_id=first.id, wait=False)
    store.wait_for("append")
    # When this other request ends, the router has stopped waiting for the requests that it may drop.
    provider.script(says(Gate(), "a9"))
    dropped = router.respond(MODEL, "u9", store=False, wait=False)
    provider.wait_for_requests(3)

    router.process.send_signal(signal.SIGTERM)
    dropped.wait()
    gate.open()

    assert writing.text == "a2"
    assert list(map(texts, store.transcripts)) == [["u1", "a1", "u2", "a2"]]


@clause("CONV-30")
def test_an_answer_that_was_cut_short_is_listed_so(router, provider):
    provider.script(says("The dose is 1", finish="length"))
    id = router.respond(MODEL, "u1", store=True).conversation

    router.respond(MODEL, "u2", conversation=id)

    answers = [item.get("status") for item in items(router, id) if item["role"] == "assistant"]
    assert answers == ["incomplete", "completed"]


@clause("CONV-31")
def test_an_earlier_response_starts_a_branch(router, provider):
    first = router.respond(MODEL, "u1", store=True)
    second = router.respond(MODEL, "u2", previous_response_id=first.id)

    branch = router.respond(MODEL, "u3", previous_response_id=first.id)

    router.respond(MODEL, "u4", previous_response_id=branch.id)
    assert shown(provider) == ["u1", "a1", "u3", "a3", "u4"]
    router.respond(MODEL, "u5", previous_response_id=second.id)
    assert shown(provider) == ["u1", "a1", "u2", "a2", "u5"]


@clause("CONV-32")
def test_reasoning_goes_back_with_its_stored_call(router, provider, store):
    provider.script(says(Thought("Count first."), call("count", {"n": 3}, id="c1")), says("Three."))
    first = router.respond(router.model("chat"), "u1", tools=[TOOL], store=True)

    router.respond(router.model("chat"), [OUTPUT], tools=[TOOL], previous_response_id=first.id)

    assert "Count first." in provider.requests[-1].json["messages"][1].values()
    assert "Count first." not in str(store.transcripts), "the store gets no reasoning"


@clause("STORE-18")
@both
def test_a_turn_that_is_written_in_part_fails_for_good(router, provider, store):
    first = router.respond(MODEL, "u1", store=True)
    store.quirks.add("writes only the first message")

    second = router.respond(MODEL, "u2", previous_response_id=first.id)

    assert second.ending == "failure"
    assert not invites_a_retry(second), "an SDK does not send the input again"
    store.quirks.clear()
    router.respond(MODEL, "u3", previous_response_id=first.id)
    assert shown(provider) == ["u1", "a1", "u3"]


@clause("CONV-33")
@each(
    "made, result",
    custom=({"type": "custom_tool_call", "name": "patch", "input": "+é"}, "custom_tool_call_output"),
    in_a_namespace=(
        {"type": "function_call", "name": "f", "namespace": "crm", "arguments": "{}"},
        "function_call_output",
    ),
)
def test_a_stored_call_keeps_its_kind(router, made, result):
    given = [made | {"call_id": "c1"}, {"type": result, "call_id": "c1", "output": "done"}]

    listed = items(router, create(router, items=[user("u1"), *given]))[1:]

    assert [
        {name: item.get(name) for name in each} for item, each in zip(listed, given, strict=True)
    ] == given
