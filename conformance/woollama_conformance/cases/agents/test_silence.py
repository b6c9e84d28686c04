"""A service that takes a request and says nothing."""

from dataclasses import replace

from woollama_fixtures import STALL, Response, says

from .. import clause, configured, each
from . import MODEL, begin, with_agents

SILENCE = Response(before=[STALL])


def with_little_patience(sandbox):
    config = with_agents(sandbox)
    return replace(config, env={**config.env, "WOOLLAMA_BACKEND_TIMEOUT_SECS": "1"})


pytestmark = configured(with_little_patience)


@clause("AGENT-29")
@each("route", agent="POST agents", session="POST sessions")
def test_silence_before_a_session_exists_is_a_timeout(router, agents, route):
    agents.refusals[route] = SILENCE

    assert router.respond("claude-agent/claude-unused", store=True).status == 504


@clause("AGENT-29")
@each("route", stream="GET stream", input="POST events", answer=None)
def test_silence_during_a_turn_ends_it(router, agents, route):
    id = begin(router, agents).conversation
    agents.script(says(STALL))
    if route:
        agents.refusals[route] = SILENCE

    assert router.respond(MODEL, "u2", conversation=id).status in (504, 424)


@clause("AGENT-29")
def test_items_that_never_come_are_a_timeout(router, agents):
    id = begin(router, agents).conversation
    agents.refusals["GET events"] = SILENCE

    assert router.get(f"/v1/conversations/{id}/items").status == 504


@clause("AGENT-29")
def test_a_deletion_that_is_never_confirmed_is_a_timeout(router, agents):
    id = begin(router, agents).conversation
    agents.refusals["DELETE sessions"] = SILENCE

    assert router.delete(f"/v1/conversations/{id}").status == 504
