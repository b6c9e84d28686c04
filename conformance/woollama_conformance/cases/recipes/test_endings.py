"""How a run of several turns ends."""

from woollama_fixtures import END, Fault, Gate, call, calls, refuses, says

from .. import clause, configured, each, needs, whole_and_streamed
from ..messages import HI
from ..streams import CUTS, SILENCE
from . import with_tools

pytestmark = configured(with_tools)

failures = each("answer", refused=refuses(500, "E1"), error_event=CUTS["error_event"])


@clause("LOOP-16")
def test_a_run_may_take_eight_requests(router, provider, toolbox):
    provider.script(*(calls("box.count_to", {"n": n}) for n in range(1, 8)), says("ok"))

    assert router.chat("woollama/counter").text == "ok", "the client gets the model's text"
    assert toolbox.calls == [("count_to", {"n": n}) for n in range(1, 8)], "each call runs once"


@clause("LOOP-16")
@whole_and_streamed
def test_a_run_that_never_ends_is_a_failure(router, provider, stream):
    provider.script(*[calls("box.ping")] * 100)

    assert "failure" in router.chat("woollama/handy", stream=stream).ending, "the run ends in an error"
    assert len(provider.requests) in range(8, 101), "the run stops after 8 to 100 requests"


@clause("LOOP-17")
@each("fields", whole={}, streamed={"stream": True, "stream_options": {"include_usage": True}})
def test_usage_is_summed(router, provider, fields):
    provider.script(says(call("box.ping"), usage=(100, 20)), says("ok", usage=(7, 3)))

    assert router.chat("woollama/handy", **fields).usage == (107, 23, 130), (
        "the usage is the sum over both turns"
    )


@clause("CHAT-10")
@needs("recipes")
@each("finish", length="length", content_filter="content_filter")
@whole_and_streamed
def test_a_cut_answer_after_a_tool_call_keeps_its_finish_reason(router, provider, finish, stream):
    provider.script(calls("box.ping"), says("par", finish=finish))

    reply = router.chat("woollama/handy", stream=stream)

    assert reply.finishes == [finish], "the client learns why the last turn ended"
    assert reply.text == "par", "the client gets the text"


@clause("LOOP-12")
@whole_and_streamed
def test_a_call_cut_at_the_token_limit_never_runs(router, provider, toolbox, stream):
    provider.script(says(call("box.echo", fragments=['{"path": "/ho']), finish="length"), says("ok"))

    router.chat("woollama/handy", stream=stream)

    assert provider.requests != [], "the model is asked"
    assert toolbox.calls == [], "no tool runs"


@clause("LOOP-19")
@failures
@whole_and_streamed
def test_a_failure_on_a_later_turn_is_seen(router, provider, answer, stream):
    provider.script(says("Let me see.", call("box.ping")))
    provider.always(answer)

    reply = router.chat("woollama/handy", stream=stream)

    assert len(provider.requests) > 1, "the model is asked again after the call"
    assert reply.ending == "failure", "the run ends in an error"


@clause("LOOP-31")
@failures
@whole_and_streamed
def test_a_failure_on_a_later_turn_keeps_its_message(router, provider, answer, stream):
    provider.script(says("Let me see.", call("box.ping")))
    provider.always(answer)

    assert "E1" in router.chat("woollama/handy", stream=stream).failure, (
        "the error holds the provider's message"
    )


@clause("LOOP-19")
def test_an_event_that_is_not_json_is_a_failure(router, provider):
    provider.script(says("ok"))
    assert router.chat("woollama/plain").text == "ok", "a plain request is served first"
    provider.always(says("a", b'data: {"choices": [{"delta": {"content": "b\n\n', "c"))

    assert router.chat("woollama/plain", stream=True).ending == "failure", "the run ends in an error"


@clause("LOOP-19")
@each("ending", clean_end=END, error_event=Fault("E1"))
def test_a_call_from_a_turn_that_then_fails_does_not_lead_to_success(router, provider, ending):
    provider.script(says(call("box.ping"), ending))
    provider.always(
        lambda request: says("ok") if request.json["messages"][-1]["role"] == "tool" else says(ending)
    )

    assert router.chat("woollama/handy", stream=True).ending == "failure", "the run ends in an error"
    assert provider.requests != [], "the model is asked"


@clause("LOOP-20")
@whole_and_streamed
def test_the_routers_own_calls_stay_hidden(router, provider, stream):
    provider.script(calls("box.count_to", {"n": 1}), calls("box.ping"), says("Done."))

    reply = router.chat("woollama/handy", stream=stream)

    assert reply.calls == [], "the client sees none of the calls"
    assert reply.text == "Done.", "the client gets the answer"
    assert reply.finishes == ["stop"], "the reply finishes once"


@clause("LOOP-20")
def test_the_sdk_accepts_a_streamed_run(router, provider):
    provider.script(calls("box.ping"), says("Do", "ne."))

    with router.sdk() as sdk, sdk.chat.completions.stream(model="woollama/handy", messages=HI) as stream:
        choice = stream.get_final_completion().choices[0]

    assert choice.message.role == "assistant", "the message is the assistant's"
    assert choice.message.content == "Done.", "it holds the answer"
    assert choice.finish_reason == "stop", "the run finishes"


@clause("CHAT-14")
@needs("recipes")
def test_text_is_streamed_on_every_turn(router, provider):
    first, second = Gate(), Gate()
    provider.script(says("one", first, call("box.ping")), says("two", second, "three"))

    reply = router.chat("woollama/handy", stream=True, wait=False)
    reply.wait_for_text("one")
    first.open()
    reply.wait_for_text("two")
    second.open()

    assert "".join(reply.text.split()) == "onetwothree", "the client gets the model's text"


@clause("CHAT-15")
@needs("recipes")
def test_a_disconnect_during_a_later_turn_reaches_the_model(router, provider):
    provider.script(calls("box.ping"), SILENCE)
    reply = router.chat("woollama/handy", wait=False)
    provider.wait_for_requests(2)

    reply.disconnect()

    provider.wait_for_disconnect()


@clause("LOOP-30")
@whole_and_streamed
def test_a_calls_signature_goes_back_to_the_provider(router, provider, stream):
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    provider.script(calls("box.ping", extra=signed), says("ok"))

    assert router.chat("woollama/handy", stream=stream).text == "ok", "the client gets the model's text"
    made = provider.requests[1].json["messages"][-2]["tool_calls"][0]
    assert made.get("extra_content") == signed["extra_content"], "the provider gets the signature back"
