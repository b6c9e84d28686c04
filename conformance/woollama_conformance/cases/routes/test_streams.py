"""How and when a stream travels."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from woollama_fixtures import Gate, Pause, Refusal, Thought, call, refuses, says

from ...routes import Route
from ...routes.properties import text_arrives
from ...target.holding import WatchedGate, paused
from .. import clause, needs, whole_and_streamed
from ..streams import FRAMINGS, QUIRKS
from . import CHAT_TO_CHAT, EACH_SIDE, on
from .prompts import WEATHER, asking

MARK = "~"
"""One character, so that no cut between deltas can hide it. No id or field name has it."""


def check_is_read(route, turn):
    """Require the whole answer. A finish reason that is as wrong in a plain stream belongs to CHAT-10."""
    trip = route.play(turn, stream=True)

    text_arrives(trip)
    finishes = list(trip.outcome.finishes)
    if finishes != [turn.finish]:
        usual = list(route.play(says(turn.text), stream=True).outcome.finishes)
        assert finishes == usual, "the stream has the finish reason that a plainly written one has"


@clause("CHAT-14")
@on(EACH_SIDE, "newline", lf="\n", crlf="\r\n")
def test_each_delta_arrives_before_the_next_is_written(route, provider, newline):
    first, second = Gate(), Gate()
    provider.script(says("a", first, "b", second, "c").styled(newline=newline))

    reply = route.send(stream=True, wait=False)
    reply.wait_for_text("a")
    first.open()
    reply.wait_for_text("ab")
    second.open()

    assert reply.result.text == "abc", "the client gets the whole text"


@clause("FIT-32")
@on(
    [route for route in EACH_SIDE if not route.may_relay],
    "turn",
    reasoning=says(Thought(MARK)),
    refusal=says(Refusal(MARK)),
)
@needs("woollama.config")
def test_reasoning_and_a_refusal_arrive_while_the_model_goes_on(route, provider, turn):
    provider.script(replace(turn, parts=[*turn.parts, gate := Gate(), *turn.parts]))

    arrives_before_the_gate(route.send(stream=True, wait=False), gate)


def with_a_gate_after(word, gate, response):
    """Let a stream wait after the first write that holds the word."""
    steps = list(response.body)
    place = next(at for at, step in enumerate(steps) if isinstance(step, bytes) and word in step) + 1
    return replace(response, body=[*steps[:place], gate, *steps[place:]])


@clause("FIT-32")
@on([Route("messages", "chat"), Route("chat", "messages"), Route("chat", "responses")])
@needs("woollama.config")
def test_arguments_arrive_while_the_model_goes_on(route, provider):
    """Ollama sends a call whole, and a Responses stream may leave out the deltas of arguments."""
    turn = says(call("weather", {"city": "Rome"}), call("weather", fragments=['{"city": "' + MARK, '"}']))
    gate = Gate()
    provider.script(lambda request: with_a_gate_after(MARK.encode(), gate, provider.render(turn, request)))

    arrives_before_the_gate(route.send(asking([WEATHER]), stream=True, wait=False), gate)


def arrives_before_the_gate(reply, gate):
    reply.wait_until("the first piece to reach the client", lambda: MARK.encode() in reply.received)
    has_arrived = MARK.encode() in reply.received
    gate.open()

    assert has_arrived, "the first piece arrives before the reply ends"
    assert reply.result.error is None, "the stream ends normally"


@pytest.fixture
def until_the_end(provider):
    """Give a gate that opens when the case is over.

    A gateway that has missed a disconnect can then finish its request, and need not be restarted.
    """
    yield (gate := Gate())
    gate.open()


@clause("CHAT-15")
@on(EACH_SIDE)
def test_a_disconnect_midway_reaches_the_provider(route, provider, until_the_end):
    provider.script(says("a", until_the_end))
    reply = route.send(stream=True, wait=False)
    reply.wait_for_text("a")

    reply.disconnect()

    provider.wait_for_disconnect()


@clause("CHAT-15")
@on(EACH_SIDE)
@whole_and_streamed
def test_a_disconnect_before_the_first_byte_reaches_the_provider(route, provider, until_the_end, stream):
    route.prove()
    # No gateway tries again after a 400, so nothing of this case can reach the next.
    provider.script(lambda request: replace(refuses(400, "too late")(request), before=[until_the_end]))
    reply = route.send(stream=stream, wait=False)
    provider.wait_for_requests()

    reply.disconnect()

    provider.wait_for_disconnect()


@clause("CHAT-16")
@on(EACH_SIDE, "turn", **FRAMINGS)
def test_any_legal_framing_is_read(route, turn):
    check_is_read(route, turn)


@clause("CHAT-21")
@on(EACH_SIDE, "turn", **QUIRKS)
def test_a_stream_with_a_quirk_is_read(route, turn):
    check_is_read(route, turn)


@clause("CHAT-17")
@on(EACH_SIDE)
@whole_and_streamed
def test_requests_run_side_by_side_and_are_not_crossed(route, router, provider, stream):
    route.prove()
    everyone_is_in, may_end = WatchedGate(provider.journal), WatchedGate(provider.journal)
    provider.always(lambda request: says("to ", everyone_is_in, request.prompt.messages[-1].text, may_end))

    replies = [route.send(name, stream=stream, wait=False) for name in "abcdefgh"]
    provider.journal.wait_for("8 request(s) to the provider", lambda: len(everyone_is_in.arrivals) >= 8)
    # The router finds all the texts at once, in streams that stay open. A shared buffer then mixes them.
    with paused(router):
        everyone_is_in.open()
        provider.journal.wait_for("the provider's texts", lambda: len(may_end.arrivals) >= 8)
    router.get("/")  # The router answers this after it has seen to the texts.
    may_end.open()

    own = [f"to {name}" for name in "abcdefgh"]
    assert [reply.result.text for reply in replies] == own, "each client gets the answer to its own request"
    if stream:
        assert [reply.text_so_far for reply in replies] == own, "each stream has the deltas of its own answer"


@clause("CHAT-17")
@on(CHAT_TO_CHAT)
def test_no_stream_is_cut_short_while_others_begin_and_end(route, provider):
    """160 streams catch, 99 times in 100, a race that spoils 3% of them."""
    route.prove()
    paced = [part for word in ("to ", "be ", "sent ", "to ") for part in (word, Pause(0.001))]
    provider.always(lambda request: says(*paced, request.prompt.messages[-1].text))

    def is_whole(number):
        result = route.send(str(number), stream=True).result
        return result.text == f"to be sent to {number}" and result.finishes == ["stop"]

    with ThreadPoolExecutor(4) as clients:
        if not all(clients.map(is_whole, range(160))):
            raise AssertionError("expected every stream to be whole, received a stream that is cut short")
