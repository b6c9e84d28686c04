from woollama_fixtures import STALL, Fault, Gate, Thought, json_response, says

from .. import clause, each, whole_and_streamed
from ..streams import CUTS, EARLY_ENDS, NONSENSE, SILENCE, TEXT, WHOLE_TEXT, framings, oddities, texts
from . import MODEL

# An error that is followed by `response.completed` is seen, and breaks only the clause on endings.
SEEN_TO_FAIL = ("failure", "failure and completed", "incomplete")


def why_incomplete(reply):
    return (reply.response.get("incomplete_details") or {}).get("reason")


@clause("RESP-1")
def test_a_whole_response(router, provider, golden):
    provider.script(says(*TEXT))

    assert router.respond(MODEL).transcript == golden


@clause("RESP-1")
def test_each_response_has_its_own_id(router, provider):
    provider.always(says("ok"))

    assert len({router.respond(MODEL).id for _ in range(2)}) == 2


@clause("RESP-1")
@whole_and_streamed
def test_an_empty_answer_is_an_answer(router, provider, stream):
    provider.script(says())

    reply = router.respond(MODEL, stream=stream)

    assert (reply.text, reply.ending) == ("", "completed")


@clause("RESP-2")
def test_events_are_named_for_their_type(router, provider):
    provider.script(says("a", "b"))

    reply = router.respond(MODEL, stream=True)

    assert reply.text == "ab"
    assert {event.name for event in reply.events} - {""} <= set(reply.kinds)


@clause("RESP-3")
def test_the_events_of_a_text_answer(router, provider, golden):
    provider.script(says("Hel", "lo."))

    assert router.respond(MODEL, stream=True).transcript == golden


@clause("RESP-4")
def test_sequence_numbers_rise(router, provider):
    provider.script(says(*"abcdefghijkl"))

    reply = router.respond(MODEL, stream=True)

    numbers = [event.json.get("sequence_number", 0) for event in reply.events if event.json]
    assert (reply.text, numbers) == ("abcdefghijkl", sorted(set(numbers)))


@clause("RESP-5")
def test_ids_hold_while_the_providers_change(router, provider):
    provider.script(says("a", "b").styled(fresh_ids=True))

    reply = router.respond(MODEL, stream=True)

    named = {event.json["item_id"] for event in reply.events if "item_id" in (event.json or ())}
    assert len(named | {item["id"] for item in reply.response["output"]}) == 1


@clause("RESP-6")
def test_a_failed_stream_is_not_also_completed(router, provider):
    provider.always(CUTS["close"])

    assert router.respond(MODEL, stream=True).ending == "failure"


@clause("RESP-7")
@texts
def test_text_arrives_character_for_character(router, provider, deltas):
    provider.script(says(*deltas))

    reply = router.respond(MODEL, stream=True)

    assert (reply.text, reply.text_so_far) == ("".join(deltas),) * 2


@clause("RESP-13")
@whole_and_streamed
def test_an_answer_cut_at_the_token_limit(router, provider, stream):
    provider.script(says("par", finish="length"))

    reply = router.respond(MODEL, stream=stream)

    assert (reply.ending, reply.text) == ("incomplete", "par")
    assert why_incomplete(reply) == "max_output_tokens"
    assert reply.kinds.count("response.completed") == 0


@clause("RESP-13")
@each(
    "fields, finish, reason",
    by_a_filter=({}, "content_filter", "content_filter"),
    on_ollamas_own_api=({"options": {"num_ctx": 8192}}, "length", "max_output_tokens"),
)
def test_a_cut_answer_says_why(router, provider, fields, finish, reason):
    provider.script(says("par", finish=finish))

    reply = router.respond(MODEL, **fields)

    assert (reply.ending, why_incomplete(reply)) == ("incomplete", reason)


@clause("RESP-14")
@each("answer", **CUTS, **EARLY_ENDS, **NONSENSE)
def test_a_broken_stream_is_seen_to_fail(router, provider, answer):
    provider.always(answer)

    assert router.respond(MODEL, stream=True).ending in SEEN_TO_FAIL


@clause("RESP-14")
@each("answer", close=CUTS["close"], no_choices=json_response({"id": "c", "choices": []}), **NONSENSE)
def test_a_broken_whole_reply_is_seen_to_fail(router, provider, answer):
    provider.always(answer)

    assert router.respond(MODEL).ending == "failure"


@clause("RESP-28")
@each("fields", compatible={}, native={"options": {"num_ctx": 8192}})
def test_a_failure_midway_is_the_last_event(router, provider, fields):
    provider.always(says("par", Fault("E1")))

    reply = router.respond(MODEL, stream=True, **fields)

    assert (reply.kinds[-1:], reply.text_so_far) == (["response.failed"], "par")
    assert "E1" in reply.failure


@clause("RESP-15")
@framings
def test_any_legal_framing_is_read(router, provider, turn):
    provider.script(turn)

    reply = router.respond(MODEL, stream=True)

    assert (reply.text, reply.ending) == (WHOLE_TEXT, "completed")


@clause("RESP-16")
@oddities
def test_an_odd_stream_is_read(router, provider, turn):
    provider.script(turn)

    reply = router.respond(MODEL, stream=True)

    assert (reply.text, reply.ending) == (WHOLE_TEXT, "completed")


@clause("RESP-17")
def test_text_is_not_held_back(router, provider):
    provider.script(says("one", gate := Gate(), "two"))

    reply = router.respond(MODEL, stream=True, wait=False)
    reply.wait_for_text("one")
    gate.open()

    assert reply.text == "onetwo"


@clause("RESP-18")
def test_a_hang_up_midway_reaches_the_model(router, provider):
    provider.script(says("a", STALL))
    reply = router.respond(MODEL, stream=True, wait=False)
    reply.wait_for_text("a")

    reply.hang_up()

    provider.wait_for_hang_up()


@clause("RESP-18")
@whole_and_streamed
def test_a_hang_up_before_the_first_byte_reaches_the_model(router, provider, stream):
    provider.script(SILENCE)
    reply = router.respond(MODEL, stream=stream, wait=False)
    provider.wait_for_requests()

    reply.hang_up()

    provider.wait_for_hang_up()


@clause("RESP-21")
@whole_and_streamed
def test_usage_is_reported(router, provider, stream):
    provider.script(says("ok", usage=(7, 3)))

    assert router.respond(MODEL, stream=stream).usage == (7, 3, 10)


@clause("RESP-23")
def test_the_sdk_reads_a_whole_response(router, provider):
    provider.script(says("ok"))

    response = router.openai.responses.create(model=MODEL, input="hi")

    assert (response.status, response.output_text) == ("completed", "ok")


@clause("RESP-23")
def test_the_sdks_stream_helper_reads_a_response(router, provider):
    provider.script(says("o", "k"))

    with router.openai.responses.stream(model=MODEL, input="hi") as stream:
        assert stream.get_final_response().output_text == "ok"


@clause("RESP-26")
@whole_and_streamed
def test_reasoning_is_an_item_of_its_own(router, provider, stream):
    provider.script(says(Thought("r1"), Thought("r2"), "ok"))

    reply = router.respond(MODEL, stream=stream)

    assert (reply.reasoning, reply.text) == ("r1r2", "ok")


@clause("RESP-26")
def test_a_models_refusal_is_not_an_answer(router, provider):
    provider.script(says(Thought("I will ", "refusal"), Thought("not.", "refusal")))

    reply = router.respond(MODEL, stream=True)

    assert (reply.refusal, reply.text) == ("I will not.", "")


@clause("RESP-29")
def test_the_sdks_snapshot_is_the_text_so_far(router, provider):
    provider.script(says("o", "k"))

    with router.openai.responses.stream(model=MODEL, input="hi") as stream:
        snapshots = [event.snapshot for event in stream if event.type == "response.output_text.delta"]

    assert snapshots[-1:] == ["ok"]


@clause("RESP-29")
def test_a_response_that_has_begun_is_in_progress(router, provider):
    provider.script(says("ok"))

    first = router.respond(MODEL, stream=True).events[0].json

    assert first["response"].get("status") == "in_progress"
