from woollama_fixtures import (
    AT_LINE_ENDS,
    INSIDE_CHARACTERS,
    STALL,
    Fault,
    Gate,
    Thought,
    call,
    refuses,
    says,
)

from .. import clause, each, whole_and_streamed
from ..streams import SILENCE, TEXT, WHOLE_TEXT, broken_replies, texts
from . import ask

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]
WITH_USAGE = {"stream": True, "stream_options": {"include_usage": True}}


def in_and_out(provider, reply):
    return f"Ollama sent:\n{b''.join(provider.request.sent).decode()}\nThe client got:\n{reply.transcript}"


@clause("OLLAMA-7")
def test_a_whole_answer(router, provider, golden):
    provider.script(says("Hello, ", "world."))

    assert ask(router).transcript == golden


@clause("OLLAMA-7")
def test_a_streamed_answer(router, provider, golden):
    provider.script(says("Hello, ", "world."))

    assert in_and_out(provider, ask(router, stream=True)) == golden


@clause("OLLAMA-7")
def test_text_on_the_last_line_is_kept(router, provider):
    provider.script(says("a", "b").styled(crowded_finish=True))

    assert ask(router, stream=True).text == "ab"


@clause("OLLAMA-7")
@texts
def test_text_arrives_character_for_character(router, provider, deltas):
    provider.script(says(*deltas))

    assert ask(router, stream=True).text == "".join(deltas)


@clause("OLLAMA-7")
@whole_and_streamed
def test_an_empty_answer_without_counts_is_an_answer(router, provider, stream):
    provider.script(says(usage=None))

    reply = ask(router, stream=stream)

    assert (reply.text, reply.finishes) == ("", ["stop"])


@clause("OLLAMA-8")
def test_a_whole_answer_cut_at_the_limit_says_length(router, provider):
    provider.script(says("par", finish="length"))

    assert ask(router).finishes == ["length"]


@clause("OLLAMA-8")
def test_a_stream_cut_at_the_limit_says_length(router, provider, golden):
    provider.script(says("par", finish="length"))

    assert in_and_out(provider, ask(router, stream=True)) == golden


@clause("OLLAMA-9")
@each("fields", whole={}, streamed=WITH_USAGE)
def test_counts_become_usage(router, provider, fields):
    provider.script(says("ok", usage=(701, 302)))

    assert ask(router, **fields).usage == (701, 302, 1003)


@clause("OLLAMA-10")
@broken_replies
@whole_and_streamed
def test_a_broken_reply_is_seen_to_fail(router, provider, answer, stream):
    provider.always(answer)

    reply = ask(router, stream=stream)

    assert reply.ending == "failure"


@clause("OLLAMA-21")
def test_an_error_line_keeps_its_text(router, provider):
    provider.always(says("par", Fault("E1")))

    assert "E1" in ask(router, stream=True).failure


@clause("OLLAMA-11")
@whole_and_streamed
def test_a_refusal_becomes_an_error_object(router, provider, stream):
    provider.always(refuses(404, "model 'm' not found"))

    reply = ask(router, stream=stream)

    assert reply.status == 404
    assert "model 'm' not found" in reply.error["message"]


@clause("OLLAMA-12")
@each(
    "style",
    cut_inside_characters={"cut": INSIDE_CHARACTERS},
    cut_at_line_ends={"cut": AT_LINE_ENDS},
    one_write={"merged": True},
    crlf={"newline": "\r\n"},
    surrogate_escapes={"escaped": True},
)
def test_lines_are_read_wherever_they_are_cut(router, provider, style):
    provider.script(says(*TEXT).styled(**style))

    reply = ask(router, stream=True)

    assert (reply.text, reply.finishes) == (WHOLE_TEXT, ["stop"])


@clause("OLLAMA-13")
def test_a_line_is_translated_before_the_next_is_written(router, provider):
    gate = Gate()
    provider.script(says("a", gate, "b"))

    reply = ask(router, stream=True, wait=False)
    reply.wait_for_text("a")
    gate.open()

    assert reply.text == "ab"


@clause("OLLAMA-14")
@each("answer, stream", midway=(says("a", STALL), True), before_a_whole_reply=(SILENCE, False))
def test_a_hang_up_reaches_ollama(router, provider, answer, stream):
    provider.script(answer)
    reply = ask(router, stream=stream, wait=False)
    provider.wait_for_requests()
    if stream:
        reply.wait_for_text("a")

    reply.hang_up()

    provider.wait_for_hang_up()


@clause("OLLAMA-15")
def test_thinking_in_a_whole_answer_becomes_reasoning(router, provider):
    provider.script(says(Thought("hm"), "ok"))

    reply = ask(router)

    assert (reply.reasoning, reply.text) == ("hm", "ok")


@clause("OLLAMA-15")
def test_thinking_in_a_stream_becomes_reasoning(router, provider, golden):
    provider.script(says(Thought("h"), Thought("m"), "ok"))

    assert in_and_out(provider, ask(router, stream=True)) == golden


@clause("OLLAMA-17")
@each("id", with_ids="", without_ids=None)
@whole_and_streamed
def test_tool_calls_are_translated(router, provider, id, stream):
    provider.script(says(call("f", {"x": 1}, id=id), call("f", {"x": "é"}, id=id)))

    reply = ask(router, tools=TOOLS, stream=stream)

    assert (provider.request.path, reply.finishes) == ("/api/chat", ["tool_calls"])
    assert [(call.name, call.arguments) for call in reply.calls] == [("f", {"x": 1}), ("f", {"x": "é"})]
    assert len({call.id for call in reply.calls} - {""}) == 2


@clause("OLLAMA-17")
def test_a_stream_with_text_and_a_call(router, provider, golden):
    provider.script(says("Checking.", call("f", {"x": 2})))

    assert in_and_out(provider, ask(router, tools=TOOLS, **WITH_USAGE)) == golden


@clause("OLLAMA-20")
def test_a_missing_model_says_what_to_pull(router, provider):
    provider.always(refuses(404, "model 'm' not found"))

    assert "ollama pull m" in router.chat("ollama/m").error["message"]


@clause("OLLAMA-20")
def test_an_absent_ollama_says_how_to_start_it(target):
    router = target.start(env={"WOOLLAMA_OLLAMA_URL": f"http://{target.free_address()}"})

    assert "ollama serve" in router.chat("ollama/m").error["message"]


@clause("OLLAMA-17")
def test_a_call_with_null_arguments_has_none(router, provider):
    provider.script(says(call("f", fragments=["null"])))

    assert [made[1:] for made in ask(router).calls] == [("f", {})]
