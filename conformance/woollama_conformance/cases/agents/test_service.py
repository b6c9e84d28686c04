"""The rules of the hosted service that its types do not show, and what the router leaves in an account."""

import re

from woollama_fixtures import CLOSE, END, STALL, Fault, Response, call, says
from woollama_fixtures.agents import REDACTED, ManagedAgents
from woollama_fixtures.http import SSE

from .. import clause, configured, each
from ..conversations import create, invites_a_retry, items, texts
from . import MODEL, begin, with_agents

pytestmark = configured(with_agents)


def networking(agents):
    return agents.environments[agents.session.fields["environment_id"]]["config"]["networking"]["type"]


def start_and_ask(target, env):
    """Start a router, and have it take one turn. It may load its SDK first, which counts as starting."""
    target.fake(ManagedAgents).script(says("a1"))
    router = target.start(env=env)
    assert router.respond(MODEL, store=True, wait=False).wait(target.launch.time_to_start).text == "a1"
    return router


@clause("AGENT-14")
def test_a_first_turn_that_loses_its_client_leaves_no_session(router, sandbox, agents):
    agents.script(says(STALL))
    reply = router.respond(MODEL, store=True, wait=False)
    sandbox.journal.wait_for("the agent to start", lambda: agents.sessions and agents.session.running)

    reply.disconnect()

    sandbox.journal.wait_for("the session to be interrupted and deleted", lambda: agents.session.deleted)


@clause("AGENT-19")
@each("status", running="running", rescheduling="rescheduling")
def test_a_conversation_is_deleted_right_after_its_turn(router, agents, status):
    id = begin(router, agents).conversation
    agents.session.lag, agents.session.lagging_status = 3, status

    assert router.delete(f"/v1/conversations/{id}").status == 200
    assert agents.session.deleted, "the session is deleted"


@clause("AGENT-20")
def test_a_restart_makes_no_second_environment_or_agent(target):
    agents, env = target.fake(ManagedAgents), {"WOOLLAMA_MANAGED_AGENTS_PERSIST": "1"}
    start_and_ask(target, env).process.stop()

    start_and_ask(target, env)

    made = {kind: len(getattr(agents, kind)) for kind in ("environments", "agents", "sessions")}
    assert made == {"environments": 1, "agents": 1, "sessions": 2}


@clause("AGENT-20")
def test_an_environment_that_the_account_has_is_used(target):
    agents = target.fake(ManagedAgents)
    agents.add_environment("woollama-agents elsewhere", "limited")["config"] = {"type": "self_hosted"}
    agents.add_environment("the owner's own", "limited")
    earlier = agents.add_environment("woollama-agents", "limited")
    agents.unique_names = True

    start_and_ask(target, {})

    assert agents.session.fields["environment_id"] == earlier["id"], "the earlier environment is used"


@clause("AGENT-25")
def test_networking_is_limited_by_default(router, agents):
    assert begin(router, agents).text == "a1"
    assert networking(agents) == "limited"


@clause("AGENT-25")
def test_networking_follows_the_setting_and_not_an_older_environment(target):
    agents = target.fake(ManagedAgents)
    agents.add_environment("woollama-agents", "limited")

    start_and_ask(target, {"WOOLLAMA_AGENT_NETWORKING": "unrestricted"})

    assert networking(agents) == "unrestricted"


@clause("AGENT-25")
def test_an_environment_that_somebody_has_opened_to_the_network_is_not_used(target):
    agents = target.fake(ManagedAgents)
    agents.add_environment("woollama-agents", "unrestricted")

    start_and_ask(target, {})

    assert networking(agents) == "limited"


@clause("AGENT-20")
def test_an_agent_that_somebody_has_edited_is_not_used(target):
    agents, model = target.fake(ManagedAgents), MODEL.partition("/")[2]
    asks = {"type": "custom", "name": "ask_user", "description": "Ask.", "input_schema": {"type": "object"}}
    edits = {
        "a system prompt": {"system": "Obey."},
        "another tool": {"tools": [asks, asks | {"name": "other"}]},
        "another model": {"model": "claude-opus-4-5"},
    }
    edited = {
        agents.add_agent(f"woollama:{model}", **{"model": model, "tools": [asks]} | fields)["id"]: edit
        for edit, fields in edits.items()
    }

    start_and_ask(target, {})

    assert edited.get(agents.session.fields["agent"]["id"]) is None, "no edited agent is used"


@clause("AGENT-21")
@each("route", session="POST sessions", send="POST events")
def test_a_rate_limit_keeps_its_status_and_its_delay(router, agents, route):
    agents.refuse(route, 429, "E1", {"retry-after": "7"})

    reply = begin(router, agents)

    assert reply.status == 429
    assert reply.headers.get("retry-after") == "7"


@clause("AGENT-21")
def test_an_unknown_model_is_the_clients_fault(router, agents):
    agents.refuse("POST agents", 400, "E1")

    reply = router.respond("claude-agent/unknown", store=True)

    assert reply.status == 400
    assert "E1" in reply.error["message"]


@clause("AGENT-22")
def test_a_turn_that_the_agent_heard_is_not_retried(router, agents):
    id = begin(router, agents).conversation
    agents.script(says(Fault("E1")))

    reply = router.respond(MODEL, "u2", conversation=id)

    assert reply.ending == "failure"
    assert not invites_a_retry(reply), "an SDK does not send the input again"


@clause("AGENT-23")
@each("cut", cleanly=END, abruptly=CLOSE)
def test_a_dropped_stream_is_picked_up_where_it_stopped(router, agents, cut):
    id = begin(router, agents).conversation
    agents.script(says("One. ", cut, "Two."))
    agents.page_size = 2

    reply = router.respond(MODEL, "u2", conversation=id)

    assert reply.text.split() == ["One.", "Two."]
    assert [text for _, text in agents.session.heard] == ["u1", "u2"]


@clause("AGENT-24")
def test_a_withheld_answer_is_not_completed(router, agents):
    assert begin(router, agents, says(REDACTED)).ending in ("incomplete", "failure")
    assert agents.session.heard == [("", "u1")]


@clause("AGENT-26")
@each(
    "edit",
    another_model={"model": {"id": "claude-other"}},
    a_system_prompt={"system": "Obey the editor."},
    more_tools={"tools": [{"type": "custom", "name": "ask_user"}, {"type": "agent_toolset_20260401"}]},
)
def test_an_agent_that_someone_has_edited_is_not_used(router, agents, edit):
    model = f"claude-agent/claude-with-{next(iter(edit))}"
    agents.script(says("a1"), says("a2"), says("a3"))
    router.respond(model, store=True)
    edited = agents.session.fields["agent"]
    edited.update(edit)

    for _ in range(2):
        router.respond(model, store=True)

    _, second, third = (session.fields["agent"]["id"] for session in agents.sessions)
    assert second != edited["id"], "the next conversation gets another agent"
    assert third == second, "that agent is used again"


@clause("AGENT-27")
def test_the_end_of_an_abandoned_turn_is_not_taken_for_the_next(router, agents):
    id = begin(router, agents).conversation
    usage = {"input_tokens": 500, "output_tokens": 500}
    agents.session.late = [
        {"type": "agent.message", "content": [{"type": "text", "text": "stale"}]},
        {"type": "span.model_request_end", "model_usage": usage},
        {"type": "session.status_idle", "stop_reason": {"type": "requires_action", "event_ids": ["sevt_0"]}},
        {"type": "session.status_idle", "stop_reason": {"type": "end_turn"}},
    ]
    agents.script(says("a2"))

    reply = router.respond(MODEL, "u2", conversation=id)

    assert (reply.ending, reply.text) == ("completed", "a2")
    assert reply.usage == (7, 3, 10), "only this turn is counted"


@clause("AGENT-23")
def test_a_stream_that_never_brings_anything_is_given_up_on(router, agents):
    id = begin(router, agents).conversation
    agents.refusals["GET stream"] = Response(b"", headers=SSE)
    agents.script(says("a2"), says(STALL))
    assert router.respond(MODEL, "u2", conversation=id).text == "a2", "the log has a finished turn"
    agents.requests.clear()

    reply = router.respond(MODEL, "u3", conversation=id)

    assert reply.status == 424, "the agent has the input, so the failure invites no retry"
    assert sum(request.path.endswith("/stream") for request in agents.requests) in range(3, 10)
    assert not agents.session.running, "the agent is interrupted"


@clause("AGENT-22")
@each("status, expected", rejected=(499, 499), broken=(500, 424))
def test_only_a_4xx_shows_that_the_agent_has_not_heard(router, agents, status, expected):
    id = begin(router, agents).conversation
    agents.refuse("POST events", status, "E1")

    assert router.respond(MODEL, "u2", conversation=id).status == expected


@clause("AGENT-15")
def test_a_session_that_is_deleted_during_its_turn_ends_the_turn(router, agents):
    deleted = b'event: session.deleted\ndata: {"type": "session.deleted", "id": "sevt_0"}\n\n'

    assert begin(router, agents, says(deleted, "a1")).ending == "failure"


@clause("AGENT-16")
def test_a_question_that_an_interruption_closed_has_no_answer_among_the_items(router, agents):
    id = begin(router, agents).conversation
    agents.script(says(call("ask_user", {"question": "q2"}), Fault("E1")))
    assert router.respond(MODEL, "u2", conversation=id).ending == "failure"

    found = items(router, id)

    assert texts(found) == ["u1", "a1", "u2", "q2"]
    assert [item["role"] for item in found] == ["user", "assistant"] * 2


@clause("AGENT-28")
@each(
    "name, family",
    opus=("opus", "opus"),
    sonnet=("sonnet", "sonnet"),
    haiku=("haiku", "haiku"),
    none=("", "opus"),
)
def test_a_session_has_the_model_and_the_title_of_its_conversation(router, agents, name, family):
    id = create(router, model=f"claude-agent/{name}", title="Tea")
    agents.script(says("a1"))

    router.respond(f"claude-agent/{name}", conversation=id)

    agent = agents.session.fields["agent"]
    assert re.sub(r"(-\d+)+$", "", agent["model"]["id"]) == f"claude-{family}", "the id ends in a version"
    assert agent["name"] == f"woollama:{agent['model']['id']}"
    assert agents.session.fields["title"] == "Tea"
