"""Turns of a managed agent in which one kind of event comes more than once."""

import json

from woollama_fixtures import STALL, Refusal, Response, call, says
from woollama_fixtures.agents import REDACTED
from woollama_fixtures.http import SSE

from .. import clause, configured, each, needs
from . import MODEL, begin, with_agents

pytestmark = [configured(with_agents), needs("extras.executors")]


@clause("AGENT-30")
def test_equal_messages_and_several_requests_to_the_model_all_count(router, agents):
    usage = {"input_tokens": 100, "output_tokens": 20}
    event = {"type": "span.model_request_end", "id": "sevt_0", "model_usage": usage}
    earlier_request = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()

    reply = begin(router, agents, says("Yes.", earlier_request, "Yes.", "Yes."))

    assert reply.text.split() == ["Yes."] * 3, "the messages are all there, and do not run together"
    assert reply.usage == (107, 23, 130)


@clause("AGENT-24")
@each(
    "parts",
    a_first_message=[REDACTED, "Yes."],
    a_last_block=[f"Yes.\n{REDACTED}"],
    a_refusal=["Yes.", Refusal("No.")],
)
def test_a_withheld_part_counts_wherever_it_is_and_for_its_own_turn(router, agents, parts):
    id = begin(router, agents).conversation
    agents.script(says(*parts), says("a3"))

    assert router.respond(MODEL, "u2", conversation=id).ending in ("incomplete", "failure")
    assert router.respond(MODEL, "u3", conversation=id).ending == "completed"


@clause("AGENT-30")
def test_a_question_that_is_asked_again_is_answered_again(router, agents):
    asking = says(call("ask_user", {"question": "Sure?"}))
    id = begin(router, agents, asking).conversation
    agents.script(asking, says("a3"))

    endings = [router.respond(MODEL, "Yes.", conversation=id).ending for _ in range(2)]

    assert endings == ["requires_action", "completed"]
    assert [question for question, _ in agents.session.heard[1:]] == agents.session.ids(
        "agent.custom_tool_use"
    )


class DroppingStream:
    """Ends at once each time that it is opened. Meanwhile the session logs its next event."""

    def __init__(self, session, events):
        self._session, self._events = session, list(events)

    def __iter__(self):
        if self._session.running and self._events:
            self._session.log.append(self._events.pop(0) | {"id": f"sevt_{len(self._events)}"})
        return iter([b"\n"])


@clause("AGENT-23")
def test_a_stream_may_drop_any_number_of_times_while_the_turn_gets_on(router, agents):
    id = begin(router, agents).conversation
    events = [{"type": "agent.message", "content": [{"type": "text", "text": "More."}]}] * 8
    events += [{"type": "session.status_idle", "stop_reason": {"type": "end_turn"}}]
    agents.refusals["GET stream"] = Response(DroppingStream(agents.session, events), headers=SSE)
    agents.script(says(STALL))

    assert router.respond(MODEL, "u2", conversation=id).text.split() == ["More."] * 8
