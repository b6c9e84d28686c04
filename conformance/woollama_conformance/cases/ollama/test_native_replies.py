"""The very bytes of Ollama's own API, and what a chat client gets for them."""

from woollama_fixtures import Thought, call, refuses, says

from .. import clause, needs, whole_and_streamed
from ..routes import DIRECT, on
from . import CONTEXT, ask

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

    assert ask(router, stream=True).text == "ab", "the client gets the model's text"


@clause("CHAT-10")
@needs("provider.ollama", "woollama.config")
def test_a_stream_cut_at_the_limit_says_length(router, provider, golden):
    provider.script(says("par", finish="length"))

    assert in_and_out(provider, ask(router, stream=True)) == golden


@clause("CHAT-13")
@needs("provider.ollama", "woollama.config")
def test_thinking_in_a_stream_becomes_reasoning(router, provider, golden):
    provider.script(says(Thought("h"), Thought("m"), "ok"))

    assert in_and_out(provider, ask(router, stream=True)) == golden


@clause("OLLAMA-17")
@whole_and_streamed
def test_calls_without_ids_get_ids_of_their_own(router, provider, stream):
    provider.script(says(call("f", {"x": 1}, id=None), call("f", {"x": "é"}, id=None)))

    reply = ask(router, tools=TOOLS, stream=stream)

    assert provider.request.path == "/api/chat", "the request goes to Ollama's own API"
    assert [made[1:] for made in reply.calls] == [("f", {"x": 1}), ("f", {"x": "é"})], "both calls arrive"
    assert len({made.id for made in reply.calls} - {""}) == 2, "each call has an id of its own"


@clause("OLLAMA-17")
def test_a_stream_with_text_and_a_call(router, provider, golden):
    provider.script(says("Checking.", call("f", {"x": 2})))

    assert in_and_out(provider, ask(router, tools=TOOLS, **WITH_USAGE)) == golden


@clause("OLLAMA-20")
def test_a_missing_model_says_what_to_pull(router, provider):
    provider.always(refuses(404, "model 'm' not found"))

    assert "ollama pull m" in router.chat("ollama/m").error["message"], "the error gives the command"


@clause("OLLAMA-20")
def test_an_absent_ollama_says_how_to_start_it(target):
    router = target.start(env={"WOOLLAMA_OLLAMA_URL": f"http://{target.free_address()}"})

    assert "ollama serve" in router.chat("ollama/m").error["message"], "the error gives the command"


@clause("OLLAMA-17")
def test_a_call_with_null_arguments_has_none(router, provider):
    provider.script(says(call("f", fragments=["null"])))

    assert [made[1:] for made in ask(router).calls] == [("f", {})], "the call has no arguments"


FROM_EACH_CLIENT = [route for route in DIRECT if route.provider == "ollama"]


@clause("OLLAMA-20")
@on(FROM_EACH_CLIENT)
def test_the_advice_to_pull_names_the_whole_model(route, provider):
    provider.always(refuses(404, 'model "hf.co/org/m-1.5:Q4_0" not found, try pulling it first'))

    assert "ollama pull hf.co/org/m-1.5:Q4_0" in route.send().error["message"], "the error gives the command"


@clause("OLLAMA-27")
@on(FROM_EACH_CLIENT)
def test_each_client_learns_that_its_prompt_is_too_long(route, provider):
    route.prove()

    for words in (
        "the request exceeds the available context size",
        "the prompt is longer than the context length",
    ):
        provider.always(refuses(400, words))
        error = route.post(route.body() | {"options": CONTEXT}).error
        if route.route.client == "messages":
            assert "prompt is too long" in error["message"], (
                "the error has the words that Claude Code looks for"
            )
        else:
            assert error.get("code") == "context_length_exceeded", "the error has OpenAI's code"
