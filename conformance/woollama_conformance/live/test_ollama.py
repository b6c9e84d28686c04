"""Cases on a real model.

Its wording cannot be predicted, so a case looks for a word that the model cannot have guessed.
"""

import os
import ssl
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest

from woollama_fixtures.toolbox import Tool, Toolbox

from ..cases import clause, configured, each, whole_and_streamed
from ..recording.probes import COUNT_TO
from ..target import Config, Process, recipe
from . import MODEL, OLLAMA_URL, example

CODEWORD = "pelican"
CAPITAL = "What is the capital of France?"
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def look_up(what, answer):
    return [Tool(what, CITY, lambda _: answer, {"description": f"Look up the {what} of a city."})]


@pytest.fixture
def model():
    return f"ollama/{os.environ[MODEL]}"


def steady(tools=(), **params):
    return recipe(f"ollama/{os.environ[MODEL]}", tools, params={"temperature": 0, **params})


def on_ollama(**config):
    url = os.environ[OLLAMA_URL]
    direct = f"127.0.0.1,localhost,::1,{urlsplit(url).hostname}"
    env = {"WOOLLAMA_OLLAMA_URL": url, "NO_PROXY": direct, "no_proxy": direct}
    # The user's own Ollama may be at an https address, so the router needs the real certificates here.
    if certificates := ssl.get_default_verify_paths().cafile:
        env["SSL_CERT_FILE"] = certificates
    return Config(env=env, **config)


def with_tools(sandbox):
    toolbox = sandbox.fake(Toolbox)
    return on_ollama(
        servers={
            "atlas": toolbox.serve("atlas", look_up("mascot", f"The mascot is a {CODEWORD}.")),
            "sky": toolbox.serve("sky", look_up("weather", "The weather is foggy.")),
        },
        recipes={
            "guide": steady(["atlas.mascot"]),
            "both": steady(["atlas.mascot", "sky.weather"]),
            "roomy": steady(["atlas.mascot"], options={"num_ctx": 3072}),
        },
    )


def with_the_mcp_store(sandbox):
    folder = {"CONVSTORE_DIR": str(sandbox.mkdir("threads"))}
    server = {"command": sys.executable, "args": [example("mcp-convstore")], "env": folder}
    return on_ollama(servers={"store": server}, store="store", recipes={"plain": steady()})


def with_the_rest_store(sandbox):
    address = sandbox.free_address()
    command = [sys.executable, example("rest-convstore"), "--port", address.rpartition(":")[2]]
    env = sandbox.env | {"CONVSTORE_DIR": str(sandbox.mkdir("threads"))}
    store = Process(command, env, str(sandbox.folder), sandbox.journal)
    sandbox.cleanup.callback(store.end)
    sandbox.connect(store, address)
    return on_ollama(store={"type": "http", "url": f"http://{address}"}, recipes={"plain": steady()})


def context_length(model=None):
    loaded = httpx.get(f"{os.environ[OLLAMA_URL]}/api/ps", trust_env=False).json()["models"]
    model = model or os.environ[MODEL]
    names = model, f"{model}:latest"
    return next((each["context_length"] for each in loaded if each["name"] in names), None)


@contextmanager
def copy_of_the_model(name, num_ctx, sandbox):
    """Copy the model under this name, and give a client of Ollama. A copy takes no space on the disk."""
    with httpx.Client(base_url=os.environ[OLLAMA_URL], trust_env=False, timeout=120) as ollama:
        copy = {"model": name, "from": os.environ[MODEL], "parameters": {"num_ctx": num_ctx}, "stream": False}
        ollama.post("/api/create", json=copy).raise_for_status()
        yield ollama
        # A model that is deleted while it is loaded stays in memory, and Ollama then refuses to unload it.
        ollama.post("/api/generate", json={"model": name, "keep_alive": 0})
        sandbox.poll("Ollama to unload the copy", lambda: context_length(name) is None)
        ollama.request("DELETE", "/api/delete", json={"model": name})


pytestmark = configured(with_tools)


@clause("ROUTE-1")
def test_the_model_is_discovered(router, model):
    assert model.removesuffix(":latest") in [name.removesuffix(":latest") for name in router.models()]


@clause("CHAT-9")
@whole_and_streamed
def test_a_question_is_answered(router, model, stream):
    reply = router.chat(model, CAPITAL, stream=stream, temperature=0)

    assert ("Paris" in reply.text, reply.ending) == (True, "stop")


@clause("CHAT-11")
def test_a_stream_that_is_cut_at_the_limit_says_so_and_counts_its_tokens(router, model):
    reply = router.chat(model, CAPITAL, stream=True, max_tokens=3, stream_options={"include_usage": True})

    assert (reply.ending, reply.usage[1]) == ("length", 3)


@clause("CHAT-12")
def test_the_models_call_reaches_the_client(router, model):
    reply = router.chat(model, "Count to 7.", stream=True, temperature=0, tools=[COUNT_TO])

    assert [call[1:] for call in reply.calls] == [("count_to", {"n": 7})]


@clause("ERR-4")
def test_a_model_that_is_not_there_is_refused(router):
    reply = router.chat("ollama/no-such-model", stream=True)

    assert (reply.status, "no-such-model" in reply.error["message"]) == (404, True)


@clause("RESP-1")
@whole_and_streamed
def test_a_response_answers(router, model, stream):
    reply = router.respond(model, CAPITAL, stream=stream, temperature=0)

    assert ("Paris" in reply.text, reply.outcome) == (True, "completed")


@clause("LOOP-6")
@whole_and_streamed
def test_a_recipe_answers_with_what_its_tool_said(router, toolbox, stream):
    reply = router.chat("woollama/guide", "What is the mascot of Oslo?", stream=stream)

    assert toolbox.calls == [("mascot", {"city": "Oslo"})]
    assert CODEWORD in reply.text.lower()


@clause("LOOP-9")
def test_a_recipe_draws_on_two_servers(router, toolbox):
    reply = router.chat("woollama/both", "Look up the mascot and the weather of Oslo.")

    assert {(call.server, call.tool) for call in toolbox.log} == {("atlas", "mascot"), ("sky", "weather")}
    assert (CODEWORD in reply.text.lower(), "fog" in reply.text.lower()) == (True, True)


@clause("STORE-1")
@each("setup", mcp=with_the_mcp_store, rest=with_the_rest_store)
def test_a_conversation_is_recalled_also_after_a_restart(target):
    def kept():
        return any(CODEWORD.encode() in file.read_bytes() for file in target.mkdir("threads").iterdir())

    def recalls(router):
        reply = router.respond("woollama/plain", "Which animal is my pet?", conversation=conversation)
        return CODEWORD in reply.text.lower()

    first = target.start()
    opening = f"My pet is a {CODEWORD}. Say OK."
    conversation = first.respond("woollama/plain", opening, store=True).conversation
    assert (recalls(first), kept()) == (True, True)

    first.process.stop()
    second = target.start()
    assert recalls(second)

    assert (second.delete(f"/v1/conversations/{conversation}").status, kept()) == (200, False)


# Each new context size loads the model again, so these come last.
@clause("OLLAMA-1")
@each("stream, size", whole=(False, 1024), streamed=(True, 1536))
def test_num_ctx_takes_effect(router, model, stream, size):
    reply = router.chat(model, CAPITAL, stream=stream, temperature=0, options={"num_ctx": size})

    assert ("Paris" in reply.text, context_length()) == (True, size)


@clause("RESP-22")
def test_num_ctx_takes_effect_in_a_response(router, model):
    reply = router.respond(model, CAPITAL, options={"num_ctx": 2048, "temperature": 0})

    assert ("Paris" in reply.text, context_length()) == (True, 2048)


@clause("OLLAMA-18")
def test_a_recipe_with_num_ctx_runs_its_tool(router, toolbox):
    reply = router.chat("woollama/roomy", "What is the mascot of Oslo?", stream=True)

    assert (CODEWORD in reply.text.lower(), context_length()) == (True, 3072)
    assert toolbox.calls == [("mascot", {"city": "Oslo"})]


@clause("CUT-1")
def test_a_history_that_does_not_fit_is_an_error(router, model):
    history = [
        {"role": "user", "content": f"My pet is a {CODEWORD}. " + "It is well. " * 100},
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": CAPITAL},
    ]
    options = {"num_ctx": 128, "num_predict": 2}
    assert router.respond(model, history[-1:], options=options).text != "", "a short prompt is answered"

    assert "num_ctx" in router.respond(model, history, options=options).failure, "the error names the setting"


@pytest.fixture
def cramped_model(sandbox):
    """Give a second name for the model, with a default context so small that a CPU fills it in seconds."""
    name = "woollama-conformance-cramped"
    with copy_of_the_model(name, 128, sandbox):
        yield name


@clause("CLIENT-5")
def test_a_prompt_that_does_not_fit_gets_a_larger_context(router, cramped_model):
    question = f"My pet is a {CODEWORD}. " + "It is well. " * 50 + "What animal is my pet?"

    first = router.respond(f"ollama/{cramped_model}", question, temperature=0, max_output_tokens=24)

    assert CODEWORD in first.text.lower(), "the model has read the start of the prompt"
    size = context_length(cramped_model)
    assert size > 128, "the model runs with a larger context"
    assert router.respond(f"ollama/{cramped_model}", CAPITAL, max_output_tokens=16).text != "", "it goes on"
    assert context_length(cramped_model) == size, "a short prompt does not load the model again"
