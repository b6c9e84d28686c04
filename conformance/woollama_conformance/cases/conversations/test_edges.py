"""Conversations at the limits that the reference's manual states, and with a state file that changes."""

import json
import re

import pytest

from woollama_fixtures import json_response, says

from ...target import plain
from .. import clause, configured, needs
from ..messages import user
from ..responses import MODEL, TOOL
from . import create, items, new_key, talk, texts, with_rest_store

pytestmark = configured(with_rest_store)

HOSTED_CALL = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}}
MORE_TOOLS = {"type": "additional_tools", "role": "developer", "tools": [TOOL]}


@pytest.fixture
def state_file(router, sandbox):
    """Give conversations.json, and put its content back after the case."""
    create(router)
    path = sandbox.state_dir / "conversations.json"
    before = path.read_bytes()
    yield path
    path.write_bytes(before)


def add(router, id, *given):
    return router.post(f"/v1/conversations/{id}/items", {"items": given})


@clause("CONV-37")
def test_a_state_file_that_is_emptied_or_moved_away_holds_no_conversation(router, state_file):
    def in_the_file():
        """Leave out what earlier cases put in the router's own database, which is another file."""
        found = router.get("/v1/conversations").json["data"]
        return [each["id"] for each in found if each.get("backend") != "sqlite"]

    state_file.write_text("\n")
    assert in_the_file() == []
    assert [create(router)] == in_the_file()

    state_file.unlink()

    assert in_the_file() == []


@clause("CONV-37")
def test_a_state_file_that_is_damaged_during_a_first_turn_leaves_no_thread(router, store, state_file):
    gate = store.hold("append")
    reply = router.respond(MODEL, "u1", store=True, wait=False)
    store.wait_for("append")

    state_file.write_text(damaged := '{"convs":\n[\n?\n]}')
    gate.open()

    assert reply.status == 500
    assert "conversations.json" in reply.error["message"], "the error names the file"
    assert re.search(r"(?<![\w/-])3\b", reply.error["message"]), "it names line 3, where the damage is"
    assert store.transcripts == [], "the thread, which nobody could find, is deleted"
    assert state_file.read_text() == damaged, "the file is left as it is"


@clause("CONV-27")
def test_metadata_and_a_title_may_reach_their_limits(router):
    def status(**fields):
        reply = router.post("/v1/conversations", {"model": MODEL, **fields})
        if reply.status == 201:
            router.delete(f"/v1/conversations/{reply.json['id']}")
        return reply.status

    size = (64 << 10) - len('{"a":""}')
    deep = [json.loads('{"a":' * levels + "1" + "}" * levels) for levels in (16, 17)]

    assert [status(metadata={"a": "x" * length}) for length in (size, size + 1)] == [201, 400]
    assert [status(metadata=metadata) for metadata in deep] == [201, 400]
    assert [status(title="t" * length) for length in (4096, 4097)] == [201, 400]


@clause("CONV-27")
def test_a_limit_is_a_positive_number(router):
    path = f"/v1/conversations/{talk(router, 'u1')}/items?limit="

    statuses = [router.get(path + limit).status for limit in ("1", "100", "", "-1", "1.5", "1x")]

    assert statuses == [200, 200, 400, 400, 400, 400]


@clause("CONV-25")
def test_items_that_a_store_cannot_hold_are_refused(router):
    id = talk(router, "u1")

    replies = [
        add(router, id, item) for item in (MORE_TOOLS, {"type": "compaction", "encrypted_content": "c2ln"})
    ]

    assert [(reply.status, reply.names("items")) for reply in replies] == [(400, True)] * 2
    assert texts(items(router, id)) == ["u1", "a1"]


@clause("CONV-20")
@configured(plain)
def test_the_routers_own_database_holds_items_that_only_responses_has(router):
    id = create(router, model=None)
    given = [user("u1"), HOSTED_CALL, {"type": "compaction", "encrypted_content": "c2ln"}]

    assert add(router, id, *given).status == 200

    assert [item["type"] for item in items(router, id)] == ["message", "web_search_call", "compaction"]


@clause("STATE-21")
@configured(plain)
@needs("provider.responses")
def test_a_conversation_is_counted_by_its_key_and_with_its_own_model(router, provider):
    id = router.respond(router.model("responses"), "u1", key=(key := new_key())).conversation
    provider.script(json_response({"object": "response.input_tokens", "input_tokens": 17}))

    reply = router.post("/v1/responses/input_tokens", {"key": key, "input": "u2"})

    assert reply.json.get("input_tokens") == 17
    assert texts(provider.requests[-1].json["input"]) == ["u1", "a1", "u2"]
    assert texts(items(router, id)) == ["u1", "a1"], "counting adds nothing"


@clause("STATE-27")
@configured(plain)
@needs("provider.responses")
def test_no_kind_of_item_takes_the_routers_id_to_the_provider(router, provider):
    given = [
        user("u1"),
        {"type": "function_call", "call_id": "c1", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": "r1"},
        {"type": "custom_tool_call", "call_id": "c2", "name": "g", "input": "+"},
        {"type": "custom_tool_call_output", "call_id": "c2", "output": "r2"},
        {"type": "compaction", "encrypted_content": "c2ln"},
        {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": False},
    ]
    add(router, id := create(router, model=None), *given)
    provider.script(says("ok"))

    assert router.respond(router.model("responses"), "u2", conversation=id).text == "ok"

    sent = provider.requests[-1].json["input"]
    assert len(sent) == len(given) + 1, "the provider gets the whole history"
    assert [item.get("type") for item in sent if item.get("id")] == [], "no item has an id"


@clause("STATE-25")
@configured(plain)
def test_the_input_of_a_lone_response_has_ids_of_its_own(router):
    given = [user(f"u{at}") | {"id": id} for at, id in enumerate(["msg_own", "msg_own", ""])]
    id = router.respond(router.model("chat"), given).id

    ids = [item["id"] for item in router.get(f"/v1/responses/{id}/input_items?order=asc").json["data"]]

    assert ids[0] == "msg_own", "the first keeps the client's id"
    assert len(set(ids) - {""}) == 3


@clause("CONV-20")
def test_a_conversation_may_stay_in_the_database_though_a_store_is_configured(router, store):
    id = create(router, backend="sqlite")

    answers = [router.respond(MODEL, text, conversation=id).text for text in ("u1", "u2")]

    assert answers == ["a1", "a2"]
    assert texts(items(router, id)) == ["u1", "a1", "u2", "a2"]
    assert store.operations == [], "the store is not asked"


@clause("CONV-25")
def test_a_stored_conversation_cannot_go_to_an_executor_or_lose_an_item(router):
    id = talk(router, "u1")

    moved = router.respond("claude-code/haiku", "u2", conversation=id)
    deleted = router.delete(f"/v1/conversations/{id}/items/{items(router, id)[0]['id']}")
    unknown = router.get(f"/v1/conversations/{id}/items/msg_0")

    assert (moved.status, moved.names("model")) == (400, True)
    assert deleted.status == 501
    assert (unknown.status, unknown.names("item_id")) == (404, True)
    assert texts(items(router, id)) == ["u1", "a1"]


@clause("CONV-25")
@configured(plain)
@needs("woollama.config")
def test_a_conversation_whose_store_is_no_longer_configured_is_refused_and_kept(router, sandbox, provider):
    id, path = create(router, model="claude-code/haiku"), sandbox.state_dir / "conversations.json"
    state = json.loads(before := path.read_bytes())
    [record] = (each for each in state["convs"] if each["id"] == id)
    record.update(backend="store-backed", model=MODEL, native_id="thread", response_ids=["resp_1"])
    path.write_text(json.dumps(state))
    try:
        replies = [
            router.respond(MODEL, "u2", previous_response_id="resp_1"),
            router.get(f"/v1/conversations/{id}/items"),
            add(router, id, user("u2")),
            router.delete(f"/v1/conversations/{id}"),
        ]

        assert [reply.status >= 400 for reply in replies] == [True] * 4, "each request is refused"
        assert router.get(f"/v1/conversations/{id}").status == 200, "the conversation waits for its store"
        assert provider.requests == []
    finally:
        path.write_bytes(before)
        router.delete(f"/v1/conversations/{id}")


@clause("STATE-17")
def test_what_the_router_noted_of_a_stores_conversation_is_deleted_with_it(router, sandbox):
    def holders():
        return [path.name for path in sandbox.state_dir.iterdir() if b"bullace" in path.read_bytes()]

    id = create(
        router, title="bullace", items=[MORE_TOOLS | {"tools": [TOOL | {"name": "bullace"}]}, user("u1")]
    )
    assert holders() != []

    router.delete(f"/v1/conversations/{id}")

    assert holders() == []
