from woollama_fixtures import Thought, call, says

from .. import clause, each, whole_and_streamed
from ..messages import HI, assistant
from ..streams import completion, texts


@clause("WIRE-1")
def test_a_whole_reply_is_json(router, provider):
    provider.script(says("é"))

    reply = router.chat("fake/m")

    assert reply.text == "é"
    assert "application/json" in reply.headers.get("content-type", "")


@clause("CHAT-1")
def test_a_completion(router, provider, golden):
    provider.script(says("Hello, ", "world."))

    assert router.chat("fake/m").transcript == golden


@clause("CHAT-1")
def test_a_request_that_leaves_out_stream_gets_a_whole_reply(router, provider):
    provider.script(says("ok"))

    # As a null, which is how some clients leave a field out.
    assert router.chat("fake/m", stream=None).json["choices"][0]["message"]["content"] == "ok"


@clause("CHAT-1")
def test_the_sdk_accepts_a_completion(router, provider):
    provider.script(says("ok"))

    reply = router.openai.chat.completions.create(model="fake/m", messages=HI)

    assert reply.choices[0].message.content == "ok"


@clause("CHAT-9")
@texts
@whole_and_streamed
def test_text_arrives_character_for_character(router, provider, deltas, stream):
    provider.script(says(*deltas))

    assert router.chat("fake/m", stream=stream).text == "".join(deltas)


@clause("CHAT-9")
@whole_and_streamed
def test_an_empty_answer_is_an_answer(router, provider, stream):
    provider.script(says())

    reply = router.chat("fake/m", stream=stream)

    assert (reply.text, reply.finish) == ("", "stop")


@clause("CHAT-10")
@each("finish", length="length", content_filter="content_filter")
@whole_and_streamed
def test_the_finish_reason_is_kept(router, provider, finish, stream):
    provider.script(says("par", finish=finish))

    assert router.chat("fake/m", stream=stream).finishes == [finish]


@clause("CHAT-11")
def test_a_whole_reply_has_the_providers_usage(router, provider):
    provider.script(says("ok", usage=(701, 302)))

    assert router.chat("fake/m").usage == (701, 302, 1003)


@clause("CHAT-11")
@each("crowded", in_its_own_chunk=False, on_the_finish_chunk=True)
def test_a_stream_has_the_providers_usage_when_asked(router, provider, crowded):
    provider.script(says("ok", usage=(701, 302)).styled(crowded_finish=crowded))

    reply = router.chat("fake/m", stream=True, stream_options={"include_usage": True})

    assert (reply.text, reply.usage) == ("ok", (701, 302, 1003))


@clause("CHAT-12")
@whole_and_streamed
def test_tool_calls_reach_the_client(router, provider, stream, golden):
    first = call("weather", fragments=['{"city"', ': "Malmö"}'], id="call_a")
    provider.script(says("Checking.", first, call("clock", {}, id="call_b")))

    reply = router.chat("fake/m", stream=stream)

    assert reply.calls == [("call_a", "weather", {"city": "Malmö"}), ("call_b", "clock", {})]
    assert reply.transcript == golden


@clause("CHAT-12")
def test_interleaved_calls_stay_apart(router, provider):
    both = [call("f", fragments=['{"x":', f"{x}}}"], id=f"call_{x}") for x in (1, 2)]
    provider.script(says(*both).styled(interleaved=True))

    reply = router.chat("fake/m", stream=True)

    assert reply.calls == [("call_1", "f", {"x": 1}), ("call_2", "f", {"x": 2})]


@clause("CHAT-13")
@each("key", reasoning="reasoning", reasoning_content="reasoning_content")
@whole_and_streamed
def test_reasoning_reaches_the_client(router, provider, key, stream):
    provider.script(says(Thought("r1", key), Thought("r2", key), "ok"))

    reply = router.chat("fake/m", stream=stream)

    assert (reply.reasoning, reply.text) == ("r1r2", "ok")


@clause("CHAT-19")
@whole_and_streamed
def test_an_answer_of_a_megabyte_in_one_piece_arrives(router, provider, stream):
    provider.script(says("é" * (1 << 19)))

    assert router.chat("fake/m", stream=stream).text.count("é") == 1 << 19


@clause("CHAT-20")
def test_every_choice_arrives(router, provider):
    provider.script(completion(*({"message": assistant(text)} for text in "ab")))

    choices = router.chat("fake/m", n=2).json["choices"]

    assert [(choice["index"], choice["message"]["content"]) for choice in choices] == [(0, "a"), (1, "b")]


@clause("CHAT-20")
def test_log_probabilities_arrive(router, provider):
    tokens = [{"token": "a", "logprob": -0.25, "bytes": [97], "top_logprobs": []}]
    provider.script(completion({"message": assistant("a"), "logprobs": {"content": tokens}}))

    assert router.chat("fake/m", logprobs=True).json["choices"][0]["logprobs"]["content"] == tokens


@clause("CHAT-20")
def test_a_refusal_arrives(router, provider):
    provider.script(completion({"message": assistant(None, refusal="I will not.")}))

    assert router.chat("fake/m").json["choices"][0]["message"].get("refusal") == "I will not."
