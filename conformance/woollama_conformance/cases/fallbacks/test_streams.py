"""A stream from a model of a chain is like any other, whether the first model or a fallback gives it."""

from woollama_fixtures import CLOSE, STALL, Gate, Thought, call, refuses, says

from .. import clause, configured, each, needs
from ..routes import EACH_CLIENT, on
from . import aim, answer_by_model, models_asked, with_fallbacks

pytestmark = [configured(with_fallbacks), needs("fallbacks", "extras.hardening")]

each_place = each("place", the_first="first", a_fallback="second")


@clause("FALL-9")
@on(EACH_CLIENT)
@each_place
def test_a_disconnect_reaches_the_model_that_answers(route, router, provider, place):
    aim(route, router, "first")
    answer_by_model(provider, refuses(503, "down"), **{place: says("par", STALL)})
    reply = route.send(stream=True, wait=False)
    reply.wait_for_text("par")
    answering = provider.requests[-1]

    reply.disconnect()

    provider.journal.wait_for("the router to disconnect from that model", lambda: answering.disconnected)


@clause("FALL-14")
@on(EACH_CLIENT)
def test_a_fallbacks_stream_has_its_ending_and_its_usage(route, router, provider):
    aim(route, router, "first")
    route.ask_for_usage()
    answer_by_model(provider, refuses(503, "down"), second=says("par", finish="length", usage=(11, 5)))

    outcome = route.send(stream=True).result

    assert list(outcome.finishes) == ["length"], "the client learns why the answer ended"
    assert outcome.usage == (11, 5, 16), "the client gets the fallback's counts"


@clause("FALL-14")
@on(EACH_CLIENT)
@each("part", reasoning=Thought("Begun"), a_call=call("f", fragments=['{"Begun']))
def test_reasoning_or_a_call_is_part_of_a_reply_too(route, router, provider, part):
    aim(route, router, "first")
    answer_by_model(provider, says("Another answer."), first=says(part, gate := Gate(), CLOSE))
    reply = route.send(stream=True, wait=False)
    reply.wait_until("the first model's words", lambda: b"Begun" in reply.received)

    gate.open()

    assert reply.result.failed, "the client sees the failure"
    assert models_asked(provider) == ["first"], "no other model is asked"
