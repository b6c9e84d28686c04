"""Whole replies in the words of the chat dialect."""

from woollama_fixtures import call, says

from .. import clause, whole_and_streamed
from ..messages import HI, assistant
from ..streams import completion


@clause("WIRE-1")
def test_a_whole_reply_is_json(router, provider):
    provider.script(says("é"))

    reply = router.chat(router.model())

    assert reply.text == "é", "the client gets the model's text"
    assert "application/json" in reply.headers.get("content-type", ""), "the type is JSON"


@clause("CHAT-1")
def test_a_completion(router, provider, golden):
    provider.script(says("Hello, ", "world."))

    assert router.chat(router.model()).transcript_of_answer == golden


@clause("CHAT-1")
def test_a_request_that_leaves_out_stream_gets_a_whole_reply(router, provider):
    provider.script(says("ok"))

    # Some clients send a null instead of leaving a field out.
    assert router.chat(router.model(), stream=None).json["choices"][0]["message"]["content"] == "ok", (
        "the client gets the model's text"
    )


@clause("CHAT-1")
def test_the_sdk_accepts_a_completion(router, provider):
    provider.script(says("ok"))

    with router.sdk() as sdk:
        reply = sdk.chat.completions.create(model=router.model(), messages=HI)

    assert reply.choices[0].message.content == "ok", "the client gets the model's text"


@clause("CHAT-12")
@whole_and_streamed
def test_tool_calls_reach_the_client(router, provider, stream):
    first = call("weather", fragments=['{"city"', ': "Malmö"}'], id="call_a")
    provider.script(says("Checking.", first, call("clock", {}, id="call_b")))

    reply = router.chat(router.model(), stream=stream)

    assert reply.calls == [("call_a", "weather", {"city": "Malmö"}), ("call_b", "clock", {})], (
        "the client gets both calls"
    )
    assert reply.text == "Checking.", "the client gets the text before the calls"


@clause("CHAT-19")
@whole_and_streamed
def test_an_answer_of_a_megabyte_in_one_piece_arrives(router, provider, stream):
    provider.script(says("é" * (1 << 19)))

    assert router.chat(router.model(), stream=stream).text.count("é") == 1 << 19, (
        "the client gets the model's text"
    )


@clause("CHAT-20")
def test_every_choice_arrives(router, provider):
    provider.script(completion(*({"message": assistant(text)} for text in "ab")))

    reply = router.chat(router.model(), n=2)

    if not reply.refuses("n"):
        choices = {choice["index"]: choice["message"]["content"] for choice in reply.json["choices"]}
        assert choices == {0: "a", 1: "b"}, "the client gets both choices, each under its index"


@clause("CHAT-24")
def test_log_probabilities_arrive(router, provider):
    tokens = [{"token": "a", "logprob": -0.25, "bytes": [97], "top_logprobs": []}]
    provider.script(completion({"message": assistant("a"), "logprobs": {"content": tokens}}))

    reply = router.chat(router.model(), logprobs=True)

    if not reply.refuses("logprobs"):
        received = (reply.json["choices"][0].get("logprobs") or {}).get("content")
        assert received == tokens, "the client gets the provider's log probabilities"
