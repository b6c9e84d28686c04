"""A client leaves while its request waits, or while others wait for it, in each queue that a router has."""

import time
from typing import NamedTuple

from woollama_fixtures import says
from woollama_fixtures.claude import Claude

from ...target.holding import WatchedGate
from .. import clause, configured, each, needing
from ..responses import MODEL
from . import new_key
from .test_takeover import with_an_earlier_state

pytestmark = configured(with_an_earlier_state)

CLAUDE = "claude-code/haiku"
TIME_TO_NOTICE = 0.1
"""Nothing shows when a router has queued a request, or has noticed that its client is gone."""


class Queue(NamedTuple):
    model: str
    is_one_conversation: bool
    """If not, the requests wait only because the config allows one copy of the CLI."""


@clause("HARD-19")
@each(
    "queue",
    of_a_conversation=needing(Queue(MODEL, True), "responses.state"),
    of_a_conversation_with_claude=needing(Queue(CLAUDE, True), "responses.state", "extras.executors"),
    for_a_copy_of_claude=needing(Queue(CLAUDE, False), "responses.state", "extras.executors"),
)
@each("leaving", the_one_that_runs=0, the_next=1, the_last=2)
def test_a_client_that_leaves_a_queue_takes_no_place_with_it(router, sandbox, provider, queue, leaving):
    link = {"key": new_key()} if queue.is_one_conversation else {"store": True}
    model, gate = provider if queue.model == MODEL else sandbox.fake(Claude), WatchedGate(sandbox.journal)
    model.always(says(gate, "ok"))
    replies = [router.respond(queue.model, wait=False, **link)]
    sandbox.journal.wait_for("the first request to reach the model", lambda: gate.arrivals)
    for _ in range(2):
        replies.append(router.respond(queue.model, wait=False, **link))
        time.sleep(TIME_TO_NOTICE)

    replies.pop(leaving).disconnect()
    time.sleep(TIME_TO_NOTICE)
    gate.open()

    # A router may refuse a turn of a busy conversation, where this one lets it wait.
    assert {reply.text for reply in replies if reply.status != 409} <= {"ok"}, "the others are served"
    assert router.respond(queue.model, **link).text == "ok", "a later request is served"
