"""What the model answers reaches the client."""

from woollama_fixtures import Refusal, Thought, call, says

from ...routes.properties import (
    calls_arrive,
    finish_arrives,
    reasoning_arrives,
    refusal_arrives,
    text_arrives,
    usage_arrives,
)
from .. import clause, whole_and_streamed
from ..streams import TEXTS
from . import EACH_SIDE, EVERY_ROUTE, on
from .prompts import WEATHER, asking

COUNTED = says("ok", usage=(701, 302))
FRAGMENTED = [
    call("weather", fragments=['{"city"', f': "{city}"}}'], id=f"call_{number}")
    for number, city in enumerate(["Malmö", "Oslo"])
]


@clause("CHAT-9")
@on(EACH_SIDE, "turn", **{name: says(*deltas) for name, deltas in TEXTS.items()})
def test_text_arrives_character_for_character(route, turn):
    text_arrives(route.play(turn, stream=True))


@clause("CHAT-9")
@on(EVERY_ROUTE)
@whole_and_streamed
def test_text_of_every_kind_arrives(route, stream):
    deltas = [delta for deltas in TEXTS.values() for delta in deltas]

    text_arrives(route.play(says(" ", *deltas, "\n"), stream=stream))


@clause("CHAT-9")
@on(EVERY_ROUTE)
@whole_and_streamed
def test_an_empty_answer_is_an_answer(route, stream):
    trip = route.play(says(usage=None if route.route.provider == "ollama" else (7, 0)), stream=stream)

    text_arrives(trip)
    finish_arrives(trip)


@clause("CHAT-9")
@on(EACH_SIDE)
def test_a_long_stream_loses_nothing(route):
    deltas = [f"{number} " for number in range(300)]

    text_arrives(route.play(says(*deltas).styled(merged=True), stream=True))


@clause("CHAT-10")
@on(
    EVERY_ROUTE,
    "turn",
    length=says("par", finish="length"),
    content_filter=says("par", finish="content_filter"),
)
@whole_and_streamed
def test_the_finish_reason_is_kept(route, turn, stream):
    trip = route.play(turn, stream=stream)

    finish_arrives(trip)
    text_arrives(trip)


@clause("CHAT-10")
@on(EACH_SIDE)
def test_a_complete_stream_says_that_it_is_complete(route):
    finish_arrives(route.play(says("ok"), stream=True))


@clause("CHAT-11")
@on(EVERY_ROUTE, about=["usage"])
@whole_and_streamed
def test_the_providers_usage_is_reported(route, stream):
    route.ask_for_usage()

    usage_arrives(route.play(COUNTED, stream=stream))


@clause("CHAT-11")
@on(EACH_SIDE, about=["usage", "chat_quirks"])
def test_usage_on_the_finish_chunk_is_reported(route):
    trip = route.play(COUNTED.styled(crowded_finish=True), stream=True)

    usage_arrives(trip)
    text_arrives(trip)


@clause("CHAT-12")
@on(EVERY_ROUTE, about=["calls"])
@whole_and_streamed
def test_calls_reach_the_client(route, stream):
    trip = route.play(says("Checking.", *FRAGMENTED), asking([WEATHER]), stream=stream)

    calls_arrive(trip)
    text_arrives(trip)
    finish_arrives(trip)


@clause("CHAT-12")
@on(EACH_SIDE, about=["calls", "chat_quirks"])
def test_interleaved_calls_stay_apart(route):
    calls_arrive(route.play(says(*FRAGMENTED).styled(interleaved=True), asking([WEATHER]), stream=True))


@clause("CHAT-13")
@on(
    EVERY_ROUTE,
    "turn",
    reasoning=says(Thought("r1"), Thought("r2"), "ok"),
    reasoning_content=says(Thought("r1", "reasoning_content"), Thought("r2", "reasoning_content"), "ok"),
)
@whole_and_streamed
def test_reasoning_reaches_the_client(route, turn, stream):
    reasoning_arrives(route.play(turn, stream=stream))


@clause("CHAT-23")
@on(EVERY_ROUTE, about=["refusal"])
@whole_and_streamed
def test_a_models_refusal_is_not_an_answer(route, stream):
    refusal_arrives(route.play(says(Refusal("I will "), Refusal("not.")), stream=stream))
