from woollama_fixtures import END, STALL, Fault, Gate, Thought, call, calls, json_response, refuses, says

from .. import clause, configured, each, whole_and_streamed
from ..messages import HI
from ..streams import CUTS, SILENCE, WHOLE_TEXT, broken_replies, framings, oddities, texts
from . import with_tools

pytestmark = configured(with_tools)

failures = each("answer", refused=refuses(500, "E1"), error_event=CUTS["error_event"])


@clause("LOOP-16")
def test_a_run_may_take_eight_requests(router, provider, toolbox):
    provider.script(*(calls("box.count_to", {"n": n}) for n in range(1, 8)), says("ok"))

    assert router.chat("woollama/counter").text == "ok"
    assert toolbox.calls == [("count_to", {"n": n}) for n in range(1, 8)]


@clause("LOOP-16")
@whole_and_streamed
def test_a_run_that_never_ends_is_a_failure(router, provider, stream):
    provider.script(*[calls("box.ping")] * 100)

    assert "failure" in router.chat("woollama/handy", stream=stream).ending
    assert len(provider.requests) in range(8, 101)


@clause("LOOP-17")
@each("fields", whole={}, streamed={"stream": True, "stream_options": {"include_usage": True}})
def test_usage_is_summed(router, provider, fields):
    provider.script(says(call("box.ping"), usage=(100, 20)), says("ok", usage=(7, 3)))

    assert router.chat("woollama/handy", **fields).usage == (107, 23, 130)


@clause("LOOP-18")
@each("finish", length="length", content_filter="content_filter")
@whole_and_streamed
def test_a_cut_answer_keeps_its_finish_reason(router, provider, finish, stream):
    provider.script(calls("box.ping"), says("par", finish=finish))

    reply = router.chat("woollama/handy", stream=stream)

    assert (reply.text, reply.finishes) == ("par", [finish])


@clause("LOOP-12")
@whole_and_streamed
def test_a_call_cut_at_the_token_limit_never_runs(router, provider, toolbox, stream):
    provider.script(says(call("box.echo", fragments=['{"path": "/ho']), finish="length"), says("ok"))

    router.chat("woollama/handy", stream=stream)

    assert (toolbox.calls, provider.requests != []) == ([], True)


@clause("LOOP-19")
@broken_replies
@whole_and_streamed
def test_a_broken_reply_is_seen_to_fail(router, provider, answer, stream):
    provider.always(answer)

    reply = router.chat("woollama/plain", stream=stream)

    assert reply.ending == "failure"


@clause("LOOP-19")
@failures
@whole_and_streamed
def test_a_failure_on_a_later_turn_is_seen(router, provider, answer, stream):
    provider.script(says("Let me see.", call("box.ping")))
    provider.always(answer)

    reply = router.chat("woollama/handy", stream=stream)

    assert (reply.ending, len(provider.requests) > 1) == ("failure", True)


@clause("LOOP-31")
@failures
@whole_and_streamed
def test_a_failure_on_a_later_turn_keeps_its_message(router, provider, answer, stream):
    provider.script(says("Let me see.", call("box.ping")))
    provider.always(answer)

    assert "E1" in router.chat("woollama/handy", stream=stream).failure


@clause("LOOP-19")
@each("body", no_choices={"id": "c"}, an_empty_list={"id": "c", "choices": []})
def test_a_reply_without_a_choice_is_a_failure(router, provider, body):
    provider.always(json_response(body))

    assert router.chat("woollama/plain").ending == "failure"


@clause("LOOP-19")
def test_an_event_that_is_not_json_is_a_failure(router, provider):
    provider.always(says("a", b'data: {"choices": [{"delta": {"content": "b\n\n', "c"))

    assert router.chat("woollama/plain", stream=True).ending == "failure"


@clause("LOOP-19")
@each("ending", clean_end=END, error_event=Fault("E1"))
def test_a_call_from_a_turn_that_then_fails_does_not_lead_to_success(router, provider, ending):
    provider.script(says(call("box.ping"), ending))
    provider.always(
        lambda request: says("ok") if request.json["messages"][-1]["role"] == "tool" else says(ending)
    )

    assert router.chat("woollama/handy", stream=True).ending == "failure"


@clause("LOOP-20")
@whole_and_streamed
def test_the_routers_own_calls_stay_hidden(router, provider, stream):
    provider.script(calls("box.count_to", {"n": 1}), calls("box.ping"), says("Done."))

    reply = router.chat("woollama/handy", stream=stream)

    assert (reply.text, reply.calls, reply.finishes) == ("Done.", [], ["stop"])


@clause("LOOP-20")
def test_the_sdk_accepts_a_streamed_run(router, provider):
    provider.script(calls("box.ping"), says("Do", "ne."))

    with router.openai.chat.completions.stream(model="woollama/handy", messages=HI) as stream:
        choice = stream.get_final_completion().choices[0]

    assert (choice.message.role, choice.message.content) == ("assistant", "Done.")
    assert choice.finish_reason == "stop"


@clause("LOOP-21")
@framings
def test_any_legal_framing_is_read(router, provider, turn):
    provider.script(turn)

    reply = router.chat("woollama/plain", stream=True)

    assert (reply.text, reply.finishes) == (WHOLE_TEXT, ["stop"])


@clause("LOOP-21")
@texts
def test_text_arrives_character_for_character(router, provider, deltas):
    provider.script(says(*deltas))

    assert router.chat("woollama/plain", stream=True).text == "".join(deltas)


@clause("LOOP-29")
@oddities
def test_an_odd_stream_is_read(router, provider, turn):
    provider.script(turn)

    reply = router.chat("woollama/plain", stream=True, stream_options={"include_usage": True})

    assert (reply.text, reply.finishes) == (WHOLE_TEXT, ["stop"])


@clause("LOOP-22")
def test_text_is_streamed_on_every_turn(router, provider):
    first, second = Gate(), Gate()
    provider.script(says("one", first, call("box.ping")), says("two", second, "three"))

    reply = router.chat("woollama/handy", stream=True, wait=False)
    reply.wait_for_text("one")
    first.open()
    reply.wait_for_text("two")
    second.open()

    assert "".join(reply.text.split()) == "onetwothree"


@clause("LOOP-23")
def test_a_hang_up_midway_reaches_the_model(router, provider):
    provider.script(says("a", STALL))
    reply = router.chat("woollama/plain", stream=True, wait=False)
    reply.wait_for_text("a")

    reply.hang_up()

    provider.wait_for_hang_up()


@clause("LOOP-23")
def test_a_hang_up_during_a_later_turn_reaches_the_model(router, provider):
    provider.script(calls("box.ping"), SILENCE)
    reply = router.chat("woollama/handy", wait=False)
    provider.wait_for_requests(2)

    reply.hang_up()

    provider.wait_for_hang_up()


@clause("LOOP-28")
@whole_and_streamed
def test_a_refusal_keeps_its_status_and_message(router, provider, stream):
    provider.always(refuses(429, "E1"))

    reply = router.chat("woollama/plain", stream=stream)

    assert reply.status == 429
    assert "E1" in reply.error["message"]


@clause("LOOP-30")
@each("key", reasoning="reasoning", reasoning_content="reasoning_content")
@whole_and_streamed
def test_reasoning_reaches_the_client(router, provider, key, stream):
    provider.script(says(Thought("r1", key), Thought("r2", key), "ok"))

    reply = router.chat("woollama/plain", stream=stream)

    assert (reply.reasoning, reply.text) == ("r1r2", "ok")


@clause("LOOP-30")
@whole_and_streamed
def test_a_calls_signature_goes_back_to_the_provider(router, provider, stream):
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    provider.script(calls("box.ping", extra=signed), says("ok"))

    assert router.chat("woollama/handy", stream=stream).text == "ok"
    made = provider.requests[1].json["messages"][-2]["tool_calls"][0]
    assert made.get("extra_content") == signed["extra_content"]
