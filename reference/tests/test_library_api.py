import asyncio
import os
import re
import subprocess
import sys
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

import woollama_reference
from woollama_reference import (
    Done,
    InferenceError,
    ModelRegistry,
    Recipe,
    ToolOutput,
    complete,
    complete_stream,
    orchestrate_events,
)
from woollama_reference.config import Config, Inferencer, Settings
from woollama_reference.lm import (
    GenParams,
    LanguageModel,
    LmError,
    ModelStream,
    Text,
    ToolCall,
    ToolDefinition,
    Usage,
    User,
)

ROOT = Path(__file__).parents[2]
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
WHOLE = {"choices": [{"message": {"content": "hi"}}], "usage": {"prompt_tokens": 2, "completion_tokens": 1}}


def run(scenario, handler=None):
    """Runs `scenario(registry)`, with `handler` as the provider `p`."""

    async def main():
        async with RawTestServer(handler) as server:
            config = Config(inferencers={"p": Inferencer(str(server.make_url("/v1")))})
            async with ModelRegistry(config, Settings.from_env({})) as registry, asyncio.timeout(10):
                return await scenario(registry)

    return asyncio.run(main())


def endless(hung_up):
    async def handler(request):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b'data: {"choices": [{"delta": {"content": "a"}}]}\n\n')
        try:
            await asyncio.Future()
        finally:
            hung_up.set()

    return handler


def test_every_exported_name_exists():
    assert [getattr(woollama_reference, name).__name__ for name in woollama_reference.__all__] == (
        woollama_reference.__all__
    )


def test_complete_sends_the_grammar_and_returns_the_answer():
    received = []

    async def handler(request):
        received.append(await request.json())
        return web.json_response(WHOLE)

    params = GenParams(grammar={"type": "string"})
    answer = run(lambda registry: complete("p/m", "hello", params=params, registry=registry), handler)

    assert (answer.text, answer.finish, answer.usage) == ("hi", "stop", Usage(2, 1))
    assert received[0]["response_format"]["json_schema"]["schema"] == {"type": "string"}


def test_a_refusal_has_its_kind_status_and_payload():
    async def handler(request):
        return web.json_response({"error": "no such model"}, status=404)

    with pytest.raises(InferenceError) as caught:
        run(lambda registry: complete("p/m", "hello", registry=registry), handler)

    error = caught.value
    assert (error.kind, error.status, error.payload["error"]["message"]) == (
        "not_found",
        404,
        "no such model",
    )


def test_closing_a_stream_disconnects_from_the_backend():
    hung_up = asyncio.Event()

    async def scenario(registry):
        async with aclosing(complete_stream("p/m", "hello", registry=registry)) as texts:
            first = await anext(texts)
        await hung_up.wait()
        return first

    assert run(scenario, endless(hung_up)) == "a"


def test_cancel_disconnects_and_the_stream_fails_instead_of_ending():
    hung_up = asyncio.Event()

    async def scenario(registry):
        model = registry.model("p/m")
        async with model.generate([User("hello")], GenParams()) as stream:
            assert await anext(stream.deltas) == Text("a")
            model.cancel()
            model.cancel()
            await hung_up.wait()
            with pytest.raises(LmError):
                await anext(stream.deltas)

    run(scenario, endless(hung_up))


def test_a_kept_connection_that_was_closed_is_replaced_but_a_fresh_one_is_not_retried():
    script = ["answer", "drop", "answer", "drop", "answer"]

    async def handler(request):
        if script.pop(0) == "drop":
            request.transport.close()
        return web.json_response(WHOLE)

    async def scenario(registry):
        for _ in range(2):
            assert (await complete("p/m", "hello", registry=registry)).text == "hi"
        with pytest.raises(InferenceError):
            await complete("p/m", "hello", registry=registry)

    run(scenario, handler)
    assert script == ["answer"]


def test_an_exception_in_a_tool_goes_back_to_the_model():
    class Tools:
        async def describe(self, name):
            return ToolDefinition(name, "", {})

        async def call(self, name, arguments):
            raise OSError("no disk")

    class Model(LanguageModel):
        @asynccontextmanager
        async def generate(self, conversation, params, tools=()):
            async def deltas():
                yield (
                    ToolCall("c", tools[0].name, "{}")
                    if len(conversation) == 1
                    else Text(conversation[-1].content)
                )

            yield ModelStream(deltas())

        def cancel(self):
            pass

    async def scenario(registry):
        registry.add("mine", lambda name: Model())
        recipe = Recipe("mine/m", tools=("s.t",))
        return [event async for event in orchestrate_events(recipe, "go", Tools(), registry=registry)]

    _, finished, *rest = run(scenario)

    assert finished.output == ToolOutput("OSError: no disk", is_error=True)
    assert rest == [Text("[tool error] OSError: no disk"), Done("stop", None)]


@pytest.mark.parametrize(
    ("program", "output"),
    [
        (EXAMPLES[0], "hi\na"),
        (EXAMPLES[1], ""),
        (
            (ROOT / "examples/barge_in.py").read_text(),
            "Shorter, please.\n  Assistant: Llama talked. The end. \n",
        ),
    ],
    ids=["ask", "recipe", "barge-in"],
)
def test_the_documented_examples_run(program, output, tmp_path):
    async def ollama(request):
        text = "a" if (await request.json())["stream"] else "hi"
        return web.json_response({"message": {"content": text}, "done": True})

    async def scenario(registry):
        url = registry.config.inferencers["p"].base_url
        env = {"PATH": os.defpath, "HOME": str(tmp_path), "WOOLLAMA_OLLAMA_URL": url}
        return await asyncio.to_thread(
            subprocess.check_output, [sys.executable, "-c", program], env=env, text=True
        )

    assert run(scenario, ollama).endswith(output)


def test_a_stream_of_text_that_is_cut_by_a_limit_not_its_own_raises():
    async def handler(request):
        event = 'data: {"choices": [{"delta": {"content": "a"}, "finish_reason": "length"}]}\n\n'
        return web.Response(text=event, content_type="text/event-stream")

    def texts(params):
        async def scenario(registry):
            return [text async for text in complete_stream("p/m", "hi", params=params, registry=registry)]

        return run(scenario, handler)

    assert texts(GenParams(max_tokens=1)) == ["a"]
    with pytest.raises(InferenceError, match="cut short"):
        texts(GenParams())
