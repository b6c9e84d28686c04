"""One history with every kind of turn, in each place where a router can keep it.

The cases compare the router with itself: a turn that is taken again must be shown what it was shown at first.
"""

from woollama_fixtures import Refusal, Thought, call, says

from ...target import plain
from .. import clause, configured, each, needing
from ..messages import user
from ..responses import LOOK, OUTPUT, TOOL
from . import create, items, new_key, texts, with_mcp_store, with_rest_store

TURNS = [
    (
        [{"role": "developer", "content": "s1"}, LOOK],
        says(
            Thought("t1", signature="c2ln"),
            "a1",
            call("count", {"n": 1}, id="c1"),
            call("count", {"n": 2}, id="c2"),
        ),
    ),
    ([OUTPUT, OUTPUT | {"call_id": "c2"}], says(Thought("t2"), "a2", finish="length")),
    ([user("u3"), user("u4")], says(Thought("t3"), call("count", {"n": 3}, id="c3"))),
    ([OUTPUT | {"call_id": "c3"}], says("a4")),
    ([user("u5")], says("a5")),
]
"""The input and the answer of each turn. No turn has as many items as it has chat messages."""
BY_KEY = {"key": "replaced by a new key"}
NOT_FOUND = (400, 404)

in_each_place = each(
    "setup, start",
    memory=(plain, {}),
    database=(plain, {"store": True}),
    conversation=(plain, BY_KEY),
    rest=(with_rest_store, {"store": True}),
    mcp=(with_mcp_store, {"store": True}),
)
on_each_provider = each("kind", chat="chat", responses=needing("responses", "provider.responses"))


def take_turns(router, provider, model, start, turns=TURNS):
    """Take the turns one after another. Give each reply with the messages that its model was shown."""
    link, taken = {"key": new_key()} if "key" in start else {}, []
    for given, answer in turns:
        provider.script(answer)
        reply = router.respond(model, given, tools=[TOOL], **start | link)
        taken.append((reply, provider.prompts[-1].messages))
        link = {"key": None, "previous_response_id": reply.id}
    return taken


def without_ids(listed):
    return [{name: value for name, value in item.items() if name != "id"} for item in listed]


@clause("CONV-36")
@in_each_place
@on_each_provider
def test_a_turn_that_is_taken_again_is_shown_the_same_history(router, provider, start, kind):
    model = router.model(kind)
    replies, shown = zip(*take_turns(router, provider, model, start), strict=True)
    store = {"store": True} if start else {}

    for number in 1, 2, 3:
        link = {"previous_response_id": replies[number - 1].id}
        for later in number, number + 1:
            provider.script(TURNS[later][1])
            again = router.respond(model, TURNS[later][0], tools=[TOOL], **store, **link)
            link = {"previous_response_id": again.id}

            assert provider.prompts[-1].messages == shown[later]


@clause("CONV-36")
@each("setup", conversation=plain, rest=with_rest_store)
def test_a_branch_lists_the_items_that_it_shares(router, provider):
    model = router.model("chat")
    replies = [reply for reply, _ in take_turns(router, provider, model, BY_KEY)]
    original = items(router, replies[0].conversation)
    provider.script(TURNS[3][1])

    branch = router.respond(model, TURNS[3][0], previous_response_id=replies[2].id)

    assert without_ids(items(router, branch.conversation)) == without_ids(original[:-2])
    assert items(router, replies[0].conversation) == original, "the first conversation is as it was"
    cut_short = [item["content"][0]["text"] for item in original if item["status"] == "incomplete"]
    assert cut_short == ["a2"]


@clause("STATE-24")
@in_each_place
def test_an_item_can_be_referred_to_until_it_is_deleted(router, provider, start):
    model = router.model("chat")
    turns = [("u1", says(Thought("t1"), "a1")), ("u2", says("a2"))]
    (first, _), (second, _) = take_turns(router, provider, model, start, turns)
    references = [
        {"type": "item_reference", "id": each.response["output"][-1]["id"]} for each in (second, first)
    ]
    asked = [user("u3"), references[0], user("u4"), references[1], user("u5"), references[0], user("u6")]

    router.respond(model, asked, store=False)
    assert [text for _, text in provider.prompts[-1].texts] == ["u3", "a2", "u4", "a1", "u5", "a2", "u6"]

    conversation = first.response.get("conversation")
    router.delete(f"/v1/conversations/{conversation['id']}" if conversation else f"/v1/responses/{first.id}")
    assert router.respond(model, asked, store=False).status in NOT_FOUND
    assert router.get(f"/v1/responses/{first.id}").status in NOT_FOUND


@clause("STATE-24")
@each("setup", database=plain)
def test_a_response_that_a_later_one_made_durable_can_be_deleted(router, provider):
    model = router.model("chat")
    first = router.respond(model, "u1")
    second = router.respond(model, "u2", previous_response_id=first.id, store=True)
    reference = {"type": "item_reference", "id": first.response["output"][0]["id"]}
    assert router.respond(model, [user("u3"), reference, user("u4")]).text == "a4"

    router.delete(f"/v1/responses/{first.id}")

    assert router.get(f"/v1/responses/{first.id}").status in NOT_FOUND
    assert router.respond(model, [user("u3"), reference, user("u4")]).status in NOT_FOUND
    assert router.get(f"/v1/responses/{second.id}").status == 200, "the later response is still there"


@clause("STATE-25")
@each("setup", database=plain)
def test_items_that_bring_the_same_id_are_told_apart(router):
    twice = [user("u1") | {"id": "msg_own"}, user("u2") | {"id": "msg_own"}]
    id = create(router, model=router.model("chat"), items=twice)

    reply = router.respond(router.model("chat"), [*twice, user("u3") | {"id": ""}], conversation=id)

    ids = [item["id"] for item in items(router, id)]
    assert len(set(ids) - {""}) == 6, "each item of the conversation has an id of its own"
    assert ids[0] == "msg_own", "the first keeps the client's id"
    given = router.get(f"/v1/responses/{reply.id}/input_items?order=asc").json["data"]
    assert [item["id"] for item in given] == ids[2:5], "the response lists its input under the same ids"


@clause("CONV-40")
@each("setup", conversation=plain, rest=with_rest_store)
def test_a_conversation_shows_the_model_all_that_a_chain_does(router, provider):
    text, image = LOOK["content"][0], LOOK["content"][1] | {"detail": "low"}
    file = {"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,QUJD"}
    more = {"type": "additional_tools", "role": "developer", "tools": [TOOL | {"name": "added"}]}
    turns = [
        ([more, user([text, image, file, text])], says(call("count", {"n": 1}, id="c1"))),
        ([OUTPUT | {"output": [text, image]}], says(Refusal("No."))),
        ([{"role": "developer", "content": "s1"}, user(" u3\n")], says(" a3\n")),
        ([user("u4")], says("a4")),
    ]
    prompts = []

    for start in {}, BY_KEY:
        take_turns(router, provider, router.model("chat"), start, turns)
        prompts.append(provider.prompts[-1])

    assert prompts[1].messages == prompts[0].messages
    assert [len(prompt.functions) for prompt in prompts] == [2, 2], "an added tool is still offered"


@clause("CONV-41")
@configured(with_mcp_store)
@each("backend", store="store-backed", database="sqlite")
def test_only_the_answer_of_a_streamed_recipe_joins_the_conversation(router, provider, backend):
    provider.script(says("Let me see.", call("box.count_to", {"n": 3})), says("a1"))
    id = create(router, model="woollama/counter", backend=backend)

    reply = router.respond(None, "u1", conversation=id, stream=True)

    assert texts(items(router, id)) == ["u1", "a1"]
    fetched = router.get(f"/v1/responses/{reply.id}").json
    assert fetched["output"] == reply.response["output"], "the response is as its client received it"
