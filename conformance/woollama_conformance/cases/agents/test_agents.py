import json
import re

from woollama_fixtures import CLOSE, END, INSIDE_CHARACTERS, STALL, Fault, Gate, Thought, call, says
from woollama_fixtures.agents import QUESTION, ManagedAgents, Retried

from ...target.pool import plain
from .. import clause, configured, each, whole_and_streamed
from ..conversations import create, fetch, items, listed, texts
from ..messages import user
from . import ANTHROPIC_KEY, MODEL, begin, with_agents

pytestmark = configured(with_agents)

COLOUR = {"question": "Which colour?", "options": ["red", "blue"]}
SIZE = {"question": "Which size?"}
PICTURE = {"type": "input_image", "image_url": "data:image/png;base64,QUJD"}


def asks(*questions):
    return says(*(call("ask_user", question) for question in questions))


@clause("AGENT-1")
def test_the_agent_answers(router, agents, golden):
    reply = begin(router, agents, says(Thought("hm"), "Hello, é日🙂."), "Say é.")

    assert agents.session.heard == [("", "Say é.")]
    assert agents.session.fields["agent"]["model"]["id"] == "claude-haiku-4-5"
    keys = {r.headers.get("x-api-key") or r.headers.get("authorization", "")[7:] for r in agents.requests}
    assert keys == {ANTHROPIC_KEY}
    assert reply.transcript == golden


@clause("AGENT-1")
def test_every_message_of_a_turn_is_in_the_reply(router, agents):
    assert begin(router, agents, says("One. ", Thought("hm"), "Two.")).text.split() == ["One.", "Two."]


@clause("AGENT-1")
def test_every_block_of_a_message_is_in_the_reply(router, agents):
    assert begin(router, agents, says("One.\nTwo.")).text.split() == ["One.", "Two."]


@clause("AGENT-1")
def test_a_short_name_becomes_a_model_id(router, agents):
    agents.script(says("a1"))

    router.respond("claude-agent/sonnet", store=True)

    assert agents.session.fields["agent"]["model"]["id"][:14] == "claude-sonnet-"


@clause("LOOP-1")
def test_a_recipe_on_anthropic_is_a_plain_chat_request(router, agents, provider):
    provider.script(says("ok"))

    assert router.chat("woollama/cloud").text == "ok"
    assert not agents.requests, "nothing reaches Managed Agents"
    assert provider.request.headers.get("authorization") == f"Bearer {ANTHROPIC_KEY}"


@clause("AGENT-2")
def test_first_turns_that_race_share_what_they_make(target):
    router, agents = target.start(), target.fake(ManagedAgents)
    router.post("/v1/conversations", {"model": MODEL})
    assert agents.requests == []
    agents.slowness = 0.05
    agents.script(*[says("ok")] * 4)

    replies = [
        router.respond(model, store=True, wait=False) for model in (*[MODEL] * 3, "claude-agent/other")
    ]

    assert [reply.wait(target.launch.time_to_start).text for reply in replies] == ["ok"] * 4
    made = {kind: len(getattr(agents, kind)) for kind in ("environments", "agents", "sessions")}
    assert made == {"environments": 1, "agents": 2, "sessions": 4}


@clause("AGENT-2")
def test_a_later_turn_sends_only_its_own_input_to_its_own_session(router, agents):
    first = begin(router, agents)
    begin(router, agents, says("a2"), "u2")
    agents.script(says("a3"))

    assert router.respond(MODEL, "u3", conversation=first.conversation).text == "a3"
    assert [[text for _, text in session.heard] for session in agents.sessions] == [["u1", "u3"], ["u2"]]


@clause("AGENT-2")
def test_an_agent_that_could_not_be_made_is_made_later(router, agents):
    agents.refuse("POST agents", 500, "E1")
    assert router.respond("claude-agent/late", store=True).ending == "failure"
    agents.refusals.clear()
    agents.script(says("ok"))

    assert router.respond("claude-agent/late", store=True).text == "ok"


@clause("AGENT-3")
def test_a_question_pauses_the_conversation(router, agents, golden):
    reply = begin(router, agents, says("Let me ask.", call("ask_user", COLOUR)))

    assert [tool.get("name") for tool in agents.session.fields["agent"]["tools"]] == ["ask_user"]
    action = reply.response.get("required_action") or {}
    assert action.get("type") == "ask_user"
    assert action.get("question") == COLOUR
    assert fetch(router, reply.conversation)["status"] == "awaiting_input"
    assert reply.transcript == golden


@clause("AGENT-3")
def test_the_next_input_is_the_answer_and_the_one_after_is_not(router, agents):
    id = begin(router, agents, asks(COLOUR)).conversation
    agents.script(says("a2"), says("a3"))

    answered = router.respond(MODEL, "blue", conversation=id)

    assert answered.ending == "completed"
    assert answered.text == "a2"
    assert fetch(router, id)["status"] == "idle"
    router.respond(MODEL, "u3", conversation=id)
    calls = agents.session.ids(QUESTION)
    heard = [("answer" if call in calls else "message", text) for call, text in agents.session.heard[1:]]
    assert heard == [("answer", "blue"), ("message", "u3")]


@clause("AGENT-6")
def test_a_turn_is_not_completed_while_a_second_question_is_open(router, agents):
    id = begin(router, agents, asks(COLOUR, SIZE)).conversation
    agents.script(says("a2"))

    reply = router.respond(MODEL, "blue", conversation=id)
    if reply.ending == "requires_action":
        reply = router.respond(MODEL, "big", conversation=id)

    assert len(agents.session.questions) == 0, "no question is left open"
    assert reply.text == "a2"


@clause("AGENT-4")
@each("page_size", one_page=1000, many_pages=1)
def test_items_are_the_logs_messages(router, agents, page_size):
    id = begin(router, agents).conversation
    agents.script(says(Thought("hm"), "a2"))
    router.respond(MODEL, "u2", conversation=id)
    agents.page_size = page_size

    found = items(router, id)

    assert texts(found) == ["u1", "a1", "u2", "a2"]
    assert [item["role"] for item in found] == ["user", "assistant"] * 2


@clause("AGENT-5")
def test_a_conversation_from_creation_to_deletion(router, agents):
    details = {"title": "Été", "metadata": {"topic": "tea"}}
    id = create(router, model=MODEL, **details)
    assert items(router, id) == []
    agents.script(says("a1"))

    assert router.respond(MODEL, conversation=id).text == "a1"
    fetched, expected = fetch(router, id), details | {"backend": "managed-agents"}
    assert {name: fetched.get(name) for name in expected} == expected
    assert listed(router).count(id) == 1
    assert router.delete(f"/v1/conversations/{id}").json["deleted"] is True
    assert agents.session.deleted, "the session is deleted too"
    assert router.get(f"/v1/conversations/{id}").status == 404
    assert listed(router).count(id) == 0, "the conversation is no longer listed"


@clause("AGENT-5")
def test_a_session_that_is_already_gone_does_not_block_deletion(router, agents):
    id = begin(router, agents).conversation
    agents.session.deleted = True

    router.delete(f"/v1/conversations/{id}")

    assert router.get(f"/v1/conversations/{id}").status == 404


@clause("AGENT-6")
@each("route", session="POST sessions", send="POST events", stream="GET stream")
def test_a_refused_call_is_a_failure(router, agents, route):
    agents.refuse(route, 400, "E1")

    assert begin(router, agents, says(STALL)).ending == "failure"
    assert agents.requests, "the router asks the service"


@clause("AGENT-6")
@each(
    "turn",
    an_error=says("par", Fault("E1")),
    terminated=says("par", finish="terminated"),
    out_of_budget=says("par", finish="budget_reached"),
)
def test_a_turn_that_the_service_gives_up_is_not_completed(router, agents, turn):
    assert begin(router, agents, turn).ending in ("failure", "incomplete")
    assert agents.session.heard == [("", "u1")]


@clause("AGENT-6")
@each("cut", cleanly=END, abruptly=CLOSE)
def test_a_cut_stream_fails_or_is_made_whole(router, agents, cut):
    reply = begin(router, agents, says("One. ", cut, "Two."))

    assert agents.session.heard == [("", "u1")]
    if not reply.failed:
        assert reply.text.split() == ["One.", "Two."]


@clause("AGENT-6")
def test_a_log_that_cannot_be_read_is_not_an_empty_one(router, agents):
    id = begin(router, agents).conversation
    agents.refuse("GET events", 500, "E1")

    reply = router.get(f"/v1/conversations/{id}/items?order=asc")

    if reply.status < 400:
        assert texts(reply.json["data"]) == ["u1", "a1"]


@clause("AGENT-6")
def test_a_session_that_cannot_be_deleted_keeps_its_conversation(router, agents):
    id = begin(router, agents).conversation
    agents.refuse("DELETE sessions", 500, "E1")

    assert router.delete(f"/v1/conversations/{id}").status >= 400, "the deletion fails"
    assert listed(router).count(id) == 1, "the conversation is still listed"


@clause("AGENT-6")
@configured(plain)
def test_without_a_key_nothing_is_sent(router, sandbox, provider):
    provider.script(says("ok"))
    assert router.respond("ollama/m").text == "ok", "the route works"

    reply = router.respond(MODEL, store=True, wait=False).wait(sandbox.launch.time_to_start)

    assert reply.ending == "failure"
    assert not sandbox.outside.requests, "nothing leaves the machine"


@clause("AGENT-7")
@each("style", crlf={"newline": "\r\n"}, split_characters={"cut": INSIDE_CHARACTERS})
def test_any_framing_is_read(router, agents, style):
    assert begin(router, agents, says("é日🙂").styled(**style)).text == "é日🙂"


@clause("AGENT-11")
def test_an_error_that_the_service_retries_does_not_end_the_turn(router, agents):
    assert begin(router, agents, says(Retried("E1"), "a1")).text == "a1"


@clause("AGENT-8")
@each(
    "field, fields, traces",
    two_messages=("input", {"input": [user("text1"), user("text2")]}, ["text1", "text2"]),
    an_image=("image", {"input": [user([PICTURE])]}, ["QUJD"]),
    instructions=("instructions", {"instructions": "text1"}, ["text1"]),
    tools=("tools", {"tools": [{"type": "function", "name": "text1", "parameters": {}}]}, ["text1"]),
)
def test_what_the_client_sends_arrives_or_is_refused(router, agents, field, fields, traces):
    agents.script(says("a1"))

    if not router.respond(MODEL, store=True, **fields).refuses(field):
        sent = json.dumps([request.json for request in agents.requests if request.body])
        assert sorted(set(re.findall(r"text\d|QUJD", sent))) == traces


@clause("AGENT-9")
def test_a_quick_answer_is_not_missed(router, agents):
    agents.replays = False

    assert begin(router, agents).text == "a1"


@clause("AGENT-10")
def test_a_turn_streams_and_reports_usage(router, agents, golden):
    agents.script(says("Hello.", gate := Gate()))

    reply = router.respond(MODEL, store=True, stream=True, wait=False)
    reply.wait_for_text("Hello.")
    gate.open()

    assert reply.usage == (7, 3, 10)
    assert reply.transcript == golden


@clause("AGENT-12")
@whole_and_streamed
def test_a_hang_up_stops_the_agent(router, sandbox, agents, stream):
    id = begin(router, agents).conversation
    agents.script(says("par", STALL) if stream else says(STALL), says("a3"))
    reply = router.respond(MODEL, "u2", conversation=id, stream=stream, wait=False)
    sandbox.journal.wait_for("the agent to start", lambda: agents.session.running)

    reply.disconnect()

    sandbox.journal.wait_for("the agent to be interrupted", lambda: not agents.session.running)
    assert router.respond(MODEL, "u3", conversation=id).text == "a3"


@clause("AGENT-13")
def test_a_failure_after_an_answer_does_not_leave_the_question_open(router, agents):
    id = begin(router, agents, asks(COLOUR)).conversation
    agents.script(says(Fault("E1")), says("a3"))

    assert router.respond(MODEL, "blue", conversation=id).ending == "failure"
    assert router.respond(MODEL, "u3", conversation=id).text == "a3"


@clause("AGENT-14")
def test_a_failed_first_turn_leaves_no_session(router, sandbox, agents):
    assert begin(router, agents, says(Fault("E1"))).ending == "failure"

    sandbox.journal.wait_for("the session to be deleted", lambda: agents.session.deleted)


@clause("AGENT-15")
def test_an_error_keeps_its_message_and_loses_the_key(router, agents):
    agents.refuse("POST sessions", 401, f"E1: {ANTHROPIC_KEY} is not valid")

    assert re.findall(f"E1|{ANTHROPIC_KEY}", begin(router, agents).failure) == ["E1"]


@clause("AGENT-16")
def test_items_hold_images_and_questions(router, agents):
    linked = PICTURE | {"image_url": "https://images.invalid/a.png"}
    id = begin(router, agents, asks(SIZE), [user([PICTURE, linked])]).conversation

    shown, *rest = items(router, id)

    assert [part.get("image_url") for part in shown["content"]] == [PICTURE["image_url"], linked["image_url"]]
    assert SIZE["question"] in json.dumps(rest)


@clause("AGENT-17")
def test_a_turn_needs_no_echo_of_what_was_sent(router, agents):
    agents.echoes = False

    assert begin(router, agents).text == "a1"


@clause("AGENT-15")
def test_a_failed_clean_up_does_not_hide_the_turns_error(router, agents):
    agents.refuse("DELETE sessions", 500, "E2")

    assert re.findall(r"E\d", begin(router, agents, says(Fault("E1"))).failure)[:1] == ["E1"]


@clause("AGENT-18")
def test_the_agent_may_offer_options_with_its_question(router, agents):
    begin(router, agents)

    [tool] = agents.session.fields["agent"]["tools"]

    kinds = {name: schema.get("type") for name, schema in tool["input_schema"]["properties"].items()}
    assert kinds.get("question") == "string"
    assert kinds.get("options") == "array"
    assert tool["input_schema"]["properties"]["options"].get("items") == {"type": "string"}
    assert (tool["input_schema"].get("type"), tool["input_schema"].get("required")) == (
        "object",
        ["question"],
    )
