"""Streams in the words of the chat dialect."""

from codecs import BOM_UTF8

from woollama_fixtures import Response, call, says
from woollama_fixtures.http import SSE

from .. import clause, each
from ..messages import HI, assistant
from ..streams import DONE, event


@clause("WIRE-2")
def test_a_stream_is_server_sent_events(router, provider):
    provider.script(says("a", "é"))

    reply = router.chat(router.model(), stream=True)

    assert "text/event-stream" in reply.headers.get("content-type", ""), "the type is that of an event stream"
    assert reply.text == "aé", "the client gets the model's text"


@clause("CHAT-2")
def test_a_stream(router, provider, golden):
    provider.script(says("Hello, ", "world."))

    reply = router.chat(router.model(), stream=True, stream_options={"include_usage": True})

    assert reply.transcript_of_answer == golden


@clause("CHAT-2")
def test_the_sdk_puts_a_stream_together(router, provider):
    provider.script(says("a", "b", call("f", fragments=['{"x":', "1}"])))

    with router.sdk() as sdk, sdk.chat.completions.stream(model=router.model(), messages=HI) as stream:
        message = stream.get_final_completion().choices[0].message

    assert message.content == "ab", "the client gets the model's text"
    assert [call.function.arguments.replace(" ", "") for call in message.tool_calls] == ['{"x":1}'], (
        "the SDK joins the call's arguments"
    )


@clause("CHAT-3")
@each("finish", stop="stop", length="length")
def test_a_stream_finishes_once(router, provider, finish):
    provider.script(says("a", "b", finish=finish))

    assert router.chat(router.model(), stream=True).finishes == [finish], "the stream has one finish reason"


@clause("CHAT-4")
def test_a_stream_ends_in_done(router, provider):
    provider.script(says("a"))

    assert [event.data for event in router.chat(router.model(), stream=True).events[-1:]] == ["[DONE]"], (
        "it is the last event"
    )


@clause("CHAT-5")
def test_a_stream_has_one_id(router, provider):
    provider.script(says("a", "b"))

    reply = router.chat(router.model(), stream=True, stream_options={"include_usage": True})

    assert len({chunk.get("id") for chunk in reply.chunks}) == 1, "all chunks have one id"


@clause("CHAT-16")
def test_text_in_the_event_after_a_byte_order_mark_is_not_lost(router, provider):
    chunk = event({"delta": assistant("a"), "finish_reason": "stop"})
    provider.script(Response([BOM_UTF8 + chunk + DONE], headers=SSE))

    assert router.chat(router.model(), stream=True).text == "a", "the client gets the model's text"
