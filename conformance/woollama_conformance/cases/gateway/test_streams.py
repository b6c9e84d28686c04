from codecs import BOM_UTF8

from woollama_fixtures import STALL, Gate, Response, call, says
from woollama_fixtures.http import SSE

from .. import clause, whole_and_streamed
from ..messages import HI, assistant
from ..streams import DONE, SILENCE, WHOLE_TEXT, event, framings, oddities


@clause("WIRE-2")
def test_a_stream_is_server_sent_events(router, provider):
    provider.script(says("a", "é"))

    reply = router.chat("fake/m", stream=True)

    assert "text/event-stream" in reply.headers.get("content-type", "")
    assert reply.text == "aé"


@clause("CHAT-2")
def test_a_stream(router, provider, golden):
    provider.script(says("Hello, ", "world."))

    assert router.chat("fake/m", stream=True, stream_options={"include_usage": True}).transcript == golden


@clause("CHAT-2")
def test_the_sdk_puts_a_stream_together(router, provider):
    provider.script(says("a", "b", call("f", fragments=['{"x":', "1}"])))

    with router.openai.chat.completions.stream(model="fake/m", messages=HI) as stream:
        message = stream.get_final_completion().choices[0].message

    assert message.content == "ab"
    assert [call.function.arguments.replace(" ", "") for call in message.tool_calls] == ['{"x":1}']


@clause("CHAT-3")
def test_a_stream_finishes_once(router, provider):
    provider.script(says("a", "b"))

    assert router.chat("fake/m", stream=True).finishes == ["stop"]


@clause("CHAT-4")
def test_a_stream_ends_in_done(router, provider):
    provider.script(says("a"))

    assert [event.data for event in router.chat("fake/m", stream=True).events[-1:]] == ["[DONE]"]


@clause("CHAT-5")
def test_a_stream_has_one_id(router, provider):
    provider.script(says("a", "b"))

    reply = router.chat("fake/m", stream=True, stream_options={"include_usage": True})

    assert len({chunk.get("id") for chunk in reply.chunks}) == 1


@clause("CHAT-9")
def test_a_long_stream_loses_nothing(router, provider):
    deltas = [f"{number} " for number in range(300)]
    provider.script(says(*deltas).styled(merged=True))

    assert router.chat("fake/m", stream=True).text == "".join(deltas)


@clause("CHAT-14")
def test_each_delta_arrives_before_the_next_is_written(router, provider):
    first, second = Gate(), Gate()
    provider.script(says("a", first, "b", second, "c"))

    reply = router.chat("fake/m", stream=True, wait=False)
    reply.wait_for_text("a")
    first.open()
    reply.wait_for_text("ab")
    second.open()

    assert reply.text == "abc"


@clause("CHAT-14")
def test_a_stream_with_crlf_line_ends_is_not_held_back(router, provider):
    rest = Gate()
    provider.script(says("a", rest, "b").styled(newline="\r\n"))

    reply = router.chat("fake/m", stream=True, wait=False)
    reply.wait_for_text("a")
    rest.open()

    assert reply.text == "ab"


@clause("CHAT-15")
def test_a_hang_up_midway_reaches_the_provider(router, provider):
    provider.script(says("a", STALL))
    reply = router.chat("fake/m", stream=True, wait=False)
    reply.wait_for_text("a")

    reply.hang_up()

    provider.wait_for_hang_up()


@clause("CHAT-15")
@whole_and_streamed
def test_a_hang_up_before_the_first_byte_reaches_the_provider(router, provider, stream):
    provider.script(SILENCE)
    reply = router.chat("fake/m", stream=stream, wait=False)
    provider.wait_for_requests()

    reply.hang_up()

    provider.wait_for_hang_up()


@clause("CHAT-16")
@framings
def test_any_legal_framing_is_read(router, provider, turn):
    provider.script(turn)

    reply = router.chat("fake/m", stream=True)

    assert (reply.text, reply.finishes) == (WHOLE_TEXT, ["stop"])


@clause("CHAT-16")
def test_text_in_the_event_after_a_byte_order_mark_is_not_lost(router, provider):
    chunk = event({"delta": assistant("a"), "finish_reason": "stop"})
    provider.script(Response([BOM_UTF8 + chunk + DONE], headers=SSE))

    assert router.chat("fake/m", stream=True).text == "a"


@clause("CHAT-21")
@oddities
def test_an_odd_stream_is_read(router, provider, turn):
    provider.script(turn)

    reply = router.chat("fake/m", stream=True)

    assert (reply.text, reply.finishes) == (WHOLE_TEXT, ["stop"])


@clause("CHAT-17")
@whole_and_streamed
def test_requests_run_side_by_side_and_are_not_crossed(router, provider, stream):
    everyone_is_in = Gate()
    provider.always(lambda request: says("to ", everyone_is_in, request.json["messages"][0]["content"]))

    replies = [router.chat("fake/m", name, stream=stream, wait=False) for name in "abcdefgh"]
    provider.wait_for_requests(8)
    everyone_is_in.open()

    assert [reply.text for reply in replies] == [f"to {name}" for name in "abcdefgh"]
