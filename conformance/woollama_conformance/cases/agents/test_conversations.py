"""A managed agent's conversation, when it is paused, when it is asked for too much, and when a step fails."""

import json

from woollama_fixtures import RESET, Gate, Response, call, json_response, says

from .. import clause, configured, each, needs, whole_and_streamed
from ..conversations import create, invites_a_retry, items, texts
from ..messages import user
from . import MODEL, begin, with_agents

pytestmark = [configured(with_agents), needs("extras.executors")]

COLOUR, SIZE = {"question": "Which colour?"}, {"question": "Which size?"}
ASKING = says(call("ask_user", COLOUR))


@clause("AGENT-31")
@whole_and_streamed
def test_two_questions_are_shown_and_answered_in_turn(router, agents, stream):
    agents.script(says(call("ask_user", COLOUR), call("ask_user", SIZE)), says("a1"))
    replies = [router.respond(MODEL, "u1", store=True, stream=stream)]

    for answer in "blue", "big":
        replies.append(router.respond(MODEL, answer, previous_response_id=replies[-1].id, stream=stream))

    assert [reply.ending for reply in replies] == ["requires_action", "requires_action", "completed"]
    asked = [(reply.response.get("required_action") or {}).get("question") for reply in replies]
    assert asked == [COLOUR, SIZE, None]
    first, second = agents.session.ids("agent.custom_tool_use")
    assert agents.session.heard[1:] == [(first, "blue"), (second, "big")]
    assert replies[0].usage == (7, 3, 10), "a turn that pauses is counted too"
    assert router.get(f"/v1/responses/{replies[0].id}").json["status"] == "requires_action"
    found = items(router, id := replies[0].conversation)
    assert texts([item for item in found if item["role"] == "user"]) == ["u1", "blue", "big"]
    fetched = [router.get(f"/v1/conversations/{id}/items/{item['id']}").json for item in found]
    assert fetched == found, "each item has an id of its own, which stays the same"


@clause("CONV-25")
@needs("extras.responses")
def test_what_an_agent_cannot_do_is_refused_and_leaves_its_question_open(router, sandbox, agents):
    first = begin(router, agents, ASKING)
    path = f"/v1/conversations/{(id := first.conversation)}"
    settings = {"temperature": 0, "top_p": 0.5, "max_output_tokens": 20, "store": False}
    replies = {
        name: router.respond(MODEL, conversation=id, **{name: value}) for name, value in settings.items()
    }
    replies["model"] = router.respond("claude-agent/other", conversation=id)
    replies["items"] = router.post(f"{path}/items", {"items": [user("u2")]})

    assert [name for name, reply in replies.items() if reply.status == 400 and reply.names(name)] == [
        *replies
    ]
    assert router.delete(f"{path}/items/{items(router, id)[0]['id']}").status == 501
    assert router.delete(f"/v1/responses/{first.id}").status == 400, "the session would still hold the turn"
    agents.refuse("POST events", 429, "E1")
    assert router.respond(MODEL, "red", conversation=id).status == 429
    assert router.post(path, {"title": "New"}).json["status"] == "awaiting_input"
    state = json.loads((sandbox.state_dir / "conversations.json").read_bytes())
    assert [each["status"] for each in state["convs"] if each["id"] == id] == ["awaiting_input"]
    agents.refusals.clear()
    agents.script(says("a2"))
    assert router.respond(MODEL, "blue", conversation=id).text == "a2"


@clause("AGENT-14")
@each("is_first", first=True, later=False)
def test_a_turn_that_cannot_be_saved_loses_its_session_only_if_it_made_it(router, sandbox, agents, is_first):
    id = create(router, model=MODEL) if is_first else begin(router, agents).conversation
    agents.script(says("a2", gate := Gate()))
    reply = router.respond(MODEL, "u2", conversation=id, stream=True, wait=False)
    reply.wait_for_text("a2")
    before = (path := sandbox.state_dir / "conversations.json").read_bytes()

    path.write_text("?")
    try:
        gate.open()
        assert reply.ending == "failure"
    finally:
        path.write_bytes(before)

    assert agents.session.deleted is is_first


@clause("AGENT-22")
@each("failure", an_error=json_response({"error": {"message": "E1"}}, 503), a_reset=Response(before=[RESET]))
def test_an_input_that_may_have_arrived_is_sent_once(router, agents, failure):
    id = begin(router, agents).conversation
    agents.refusals["POST events"] = failure

    reply = router.respond(MODEL, "a second input", conversation=id)

    assert reply.ending == "failure"
    assert not invites_a_retry(reply), "an SDK does not send the input again"
    assert sum(b"a second input" in request.body for request in agents.requests) == 1


@clause("AGENT-21")
def test_a_rate_limit_is_passed_on_from_every_request(router, agents):
    path = f"/v1/conversations/{(id := begin(router, agents).conversation)}"
    for route in "GET stream", "GET events", "DELETE sessions":
        agents.refuse(route, 429, "E1", {"retry-after": "7"})

    replies = [router.respond(MODEL, conversation=id), router.get(f"{path}/items"), router.delete(path)]

    assert [(reply.status, reply.headers.get("retry-after")) for reply in replies] == [(429, "7")] * 3


@clause("AGENT-20")
def test_the_routers_agent_is_found_on_a_later_page_and_the_owners_is_left_alone(router, agents):
    agents.script(says("a1"), says("a2"))
    owners = agents.add_agent("mine", "claude-paged", tools=[{"type": "custom", "name": "ask_user"}])
    agents.page_size = max(len(agents.agents) - 1, 1)

    for _ in range(2):
        assert router.respond("claude-agent/claude-paged", store=True).ending == "completed"

    first, second = (session.fields["agent"]["id"] for session in agents.sessions)
    assert first != owners["id"], "the owner's agent is not used"
    assert second == first, "the router's agent is used again"


@clause("AGENT-8")
@needs("extras.responses")
def test_a_chain_brings_its_history_to_an_agent_or_is_refused(router, provider, agents):
    provider.script(says("text2"))
    agents.script(says("ok"))
    first = router.respond("ollama/m", "text1")

    reply = router.respond(MODEL, "text3", previous_response_id=first.id, store=True)

    if not reply.refuses("previous_response_id", "model"):
        [(_, heard)] = agents.session.heard
        assert [word for word in heard.split() if "text" in word] == ["text1", "text2", "text3"]
