"""Sends the same requests to real Ollama and to the fake provider, which is scripted with Ollama's answer."""

import os

import httpx
import pytest

from woollama_fixtures import refuses, says

from ..cases import clause, each
from ..cases.recordings import equivalent
from ..recording.answer import documents
from ..recording.capture import capture
from ..recording.probes import COUNT_TO, probes, user
from . import MODEL, OLLAMA_URL
from .shapes import shape

ROUTES = {"openai": "/v1", "ollama": "/api/chat"}
BOOKKEEPING = {"system_fingerprint", *(f"{of}_duration" for of in ("total", "load", "prompt_eval", "eval"))}
# On /v1 the fake stands in for OpenAI too, and writes a whole reply's calls as OpenAI does.
OPENAI_ONLY = {".choices[].message.content: NoneType"}
OLLAMA_ONLY = {".choices[].message.content: str", ".choices[].message.tool_calls[].index: int"}


@pytest.fixture
def both(provider, sandbox):
    """Give a function that asks Ollama and then the fake.

    Its argument `script` makes the fake's answer from Ollama's reply.
    """

    def ask(dialect, request, script):
        real = capture(httpx.URL(os.environ[OLLAMA_URL] + ROUTES[dialect]), request)
        sandbox.journal.note("ollama", "client", f"HTTP {real.status}\n".encode() + b"".join(real.writes))
        provider.always(script(real))
        return capture(httpx.URL(provider.url + ROUTES[dialect]), request), real

    return ask


def outline(recording):
    body = b"".join(recording.writes)
    frames = documents(body)
    return {
        f"status {recording.status}",
        recording.headers["content-type"].partition(";")[0],
        f"ends in [DONE]: {body.rstrip().endswith(b'[DONE]')}",
        f"done_reason: {frames[-1].get('done_reason')}",
        *(leaf for frame in frames for leaf in shape(frame, BOOKKEEPING)),
        *(f"last frame{leaf}" for leaf in shape(frames[-1], BOOKKEEPING) if len(frames) > 1),
    }


@clause("FAKE-1")
@each("name", **{name: name for name in probes("openai", "") if not name.startswith("two")})
@each("dialect", sse="openai", ndjson="ollama")
def test_replies_have_the_same_shape(both, dialect, name):
    request = probes(dialect, os.environ[MODEL])[name]
    request |= {"temperature": 0, "options": {"temperature": 0, **request.get("options", {})}}

    def script(real):
        return equivalent(real) if real.status == 200 else refuses(real.status, real.answer.error, type="x")

    fake, real = both(dialect, request, script)

    differences = outline(fake) - outline(real) - OPENAI_ONLY, outline(real) - outline(fake) - OLLAMA_ONLY
    assert differences == (set(), set())
    assert (fake.answer, bool(real.answer.calls)) == (real.answer, "tools" in request)


def called_with(arguments):
    call = {"function": {"name": "count_to", "arguments": arguments}}
    return {"messages": [*user("hi"), {"role": "assistant", "tool_calls": [call]}, *user("hi")]}


@clause("FAKE-1")
@each(
    "fields",
    content_in_parts={"messages": [{"role": "user", "content": [{"type": "text", "text": "hi"}]}]},
    null_content={"messages": [{"role": "assistant", "content": None}, *user("hi")]},
    arguments_as_text=called_with('{"n": 1}'),
    arguments_as_an_object=called_with({"n": 1}),
    an_image_as_a_data_uri={"messages": [{**user("hi")[0], "images": ["data:image/png;base64,QUJD"]}]},
    no_model={"model": ""},
    num_ctx_as_text={"options": {"num_ctx": "1024"}},
    temperature_as_text={"options": {"temperature": "0"}},
    stop_as_text={"options": {"stop": "x"}},
    a_null_option={"options": {"seed": None}},
    an_unknown_option={"options": {"no_such_option": 1}},
    an_unknown_field={"no_such_field": 1},
    an_unknown_format={"format": "xml"},
    an_unknown_effort={"think": "minimal"},
    no_thinking={"think": False},
    stream_as_text={"stream": "false"},
    a_tool={"tools": [COUNT_TO]},
)
def test_native_requests_are_refused_alike(both, fields):
    request = {"model": os.environ[MODEL], "messages": user("hi"), "stream": False, **fields}
    request["options"] = {"num_predict": 1, **fields.get("options", {})}

    fake, real = both("ollama", request, lambda _: says("a"))

    assert (fake.status, fake.answer.error) == (real.status, real.answer.error)


@clause("FAKE-1")
def test_the_model_lists_have_the_same_shape(provider):
    provider.catalogues["ollama"] = ["m"]

    def listed(path):
        urls = provider.url, os.environ[OLLAMA_URL]
        return [set(shape(httpx.get(url + path, trust_env=False).json())) for url in urls]

    (fake, real), (fake_tags, real_tags) = listed("/v1/models"), listed("/api/tags")

    assert (fake, fake_tags - real_tags, ".models[].name: str" in fake_tags) == (real, set(), True)
