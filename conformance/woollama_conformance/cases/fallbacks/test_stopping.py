"""When a gateway makes no further attempt. Retries and fallbacks owe the same here."""

from contextlib import suppress

from woollama_fixtures import CLOSE, Fault, Gate, Response, refuses, says
from woollama_fixtures.journal import Overdue

from .. import clause, configured, each, needing, whole_and_streamed
from ..routes import EACH_CLIENT, on
from . import aim, with_fallbacks

pytestmark = configured(with_fallbacks)

MOST_ATTEMPTS = 12
"""Three attempts are configured. A gateway's own HTTP client may add a few to each."""

each_kind = each("chain", fallbacks=needing("first", "fallbacks"), retries=needing("retried", "retries"))


@clause("FALL-3")
@each_kind
@whole_and_streamed
def test_the_clients_mistake_is_not_tried_again(route, router, provider, chain, stream):
    aim(route, router, chain)
    route.prove()
    provider.always(refuses(400, "the prompt is malformed"))

    outcome = route.send(stream=stream).result

    assert len(provider.requests) == 1, "one attempt is made"
    assert outcome.status == 400, "the client gets the provider's refusal"


@clause("FALL-4")
@on(EACH_CLIENT, "ending", close=CLOSE, error_event=Fault("E1"))
@each_kind
def test_two_answers_are_never_spliced(route, router, provider, chain, ending):
    aim(route, router, chain)
    provider.script(says("The first", gate := Gate(), ending))
    provider.always(says("Another answer."))
    reply = route.send(stream=True, wait=False)
    reply.wait_for_text("The first")

    gate.open()

    assert reply.wait().text_so_far == "The first", "the client gets the words of one answer only"
    assert reply.result.failed or not reply.result.finishes, "the broken answer does not look finished"


@clause("FALL-7")
@each_kind
@whole_and_streamed
def test_the_attempts_end(route, router, provider, chain, stream):
    aim(route, router, chain)
    # A gateway that would try for ever meets a success at last, so that the case need not wait for a timeout.
    provider.script(*[refuses(503, "down")] * MOST_ATTEMPTS)
    provider.always(says("too late"))

    outcome = route.send(stream=stream).result

    assert len(provider.requests) in range(2, MOST_ATTEMPTS + 1), "there are several attempts, but not many"
    assert outcome.failed, "the client gets an error"


@clause("FALL-8")
@each_kind
@whole_and_streamed
def test_the_client_learns_why_all_failed(route, router, provider, chain, stream):
    aim(route, router, chain)
    provider.always(refuses(503, "E1 is down"))

    outcome = route.send(stream=stream).result

    assert "E1 is down" in (outcome.error or ""), "the error holds what the provider said"
    assert outcome.status in range(500, 600), "the status blames the server"


@clause("FALL-9")
@each_kind
@whole_and_streamed
def test_a_disconnect_ends_the_attempts(route, router, provider, chain, stream):
    aim(route, router, chain)
    provider.script(Response(b'{"error": {"message": "down"}}', 503, before=[gate := Gate()]))
    provider.always(says("for nobody"))
    reply = route.send(stream=stream, wait=False)
    provider.wait_for_requests(1)

    reply.disconnect()
    with suppress(Overdue):
        provider.journal.wait_for("the gateway to notice", lambda: provider.requests[0].disconnected, 1)
    gate.open()
    # A gateway that has not dropped the first attempt may pause before the next.
    seconds = 0.05 if provider.requests[0].disconnected else 2
    with suppress(Overdue):
        provider.journal.wait_for("another attempt", lambda: len(provider.requests) > 1, seconds)

    assert len(provider.requests) == 1, "no model is asked for a client that has left"
