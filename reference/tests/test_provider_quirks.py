"""What particular providers send and need, beyond the OpenAI format."""

import asyncio
import json
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from woollama_reference import InferenceError, ModelRegistry, Recipe, ToolOutput, complete, orchestrate_events
from woollama_reference.config import Config, Inferencer, Settings, load_config
from woollama_reference.dialects import chat, messages, ollama, responses
from woollama_reference.dialects.base import Prompt
from woollama_reference.lm import Assistant, GenParams, ToolCall, ToolDefinition, ToolResult, User, collect
from woollama_reference.providers.connections import proxy_for
from woollama_reference.providers.dialects import for_relay, translate

CALL = {"id": "c", "function": {"name": "mcp__s__t", "arguments": "{}"}}
both_ways = pytest.mark.parametrize("stream", [False, True])


class Tools:
    async def describe(self, name):
        return ToolDefinition(name, "", {})

    async def call(self, name, arguments):
        return ToolOutput("done")


def ask(*choices, stream=False):
    """Runs a recipe on a provider that gives one choice a turn. Returns the answer and the requests."""
    received = []

    async def provider(request):
        received.append(await request.json())
        reply = json.dumps({"choices": [choices[len(received) - 1]]})
        if stream:
            return web.Response(text=f"data: {reply}\n\n", content_type="text/event-stream")
        return web.json_response(text=reply)

    async def main():
        async with RawTestServer(provider) as server:
            config = Config(inferencers={"p": Inferencer(str(server.make_url("/v1")))})
            async with ModelRegistry(config, Settings.from_env({})) as registry:
                recipe, params = Recipe("p/m", tools=("s.t",)), GenParams(stream=stream)
                run = orchestrate_events(recipe, "hi", Tools(), params=params, registry=registry)
                return await collect(run)

    return asyncio.run(main()), received


def choice(stream, finish="stop", **fields):
    return {"delta" if stream else "message": fields, "finish_reason": finish}


def text(words):
    return {"type": "text", "text": words}


def thinking(*words):
    return {"type": "thinking", "thinking": list(map(text, words))}


@both_ways
def test_content_in_parts_is_split_into_reasoning_and_answer(stream):
    parts = [thinking("h", "m"), text("a"), {"type": "reference", "reference_ids": [1]}, text("b")]
    answer, _ = ask(choice(stream, content=parts), stream=stream)
    assert (answer.reasoning, answer.text) == ("hm", "ab")


@both_ways
@pytest.mark.parametrize("said", [[], [text("a")]])
def test_thinking_that_came_as_a_part_goes_back_as_one(stream, said):
    first = choice(stream, content=[thinking("h", "m"), *said], tool_calls=[CALL])
    _, received = ask(first, choice(stream, content="b"), stream=stream)
    assert received[1]["messages"][1] == {
        "role": "assistant",
        "content": [thinking("hm"), *said],
        "tool_calls": [CALL | {"type": "function"}],
    }


def test_a_part_that_is_not_text_is_never_dropped_in_silence():
    with pytest.raises(InferenceError, match="image_url"):
        ask(choice(False, content=[{"type": "image_url", "image_url": "data:,x"}]))


@pytest.mark.parametrize(("stream", "expected"), [(False, "all of it"), (True, "")])
def test_of_a_message_and_a_delta_only_the_one_asked_for_is_read(stream, expected):
    both = {"message": {"content": "all of it"}, "delta": {"content": ""}, "finish_reason": "stop"}
    assert ask(both, stream=stream)[0].text == expected


@both_ways
def test_a_finish_reason_with_a_detail_is_still_known(stream):
    assert ask(choice(stream, "content_filter: RECITATION"), stream=stream)[0].finish == "content_filter"
    with pytest.raises(InferenceError, match="MALFORMED_FUNCTION_CALL"):
        ask(choice(stream, "function_call_filter: MALFORMED_FUNCTION_CALL"), stream=stream)


def test_a_frozen_provider_times_out_even_if_it_never_takes_the_whole_request():
    async def main(port):
        config = Config(inferencers={"p": Inferencer(f"http://127.0.0.1:{port}/v1")})
        settings = Settings.from_env({"WOOLLAMA_BACKEND_TIMEOUT_SECS": "0.2"})
        async with ModelRegistry(config, settings) as registry, asyncio.timeout(10):
            await complete("p/m", "x" * 12_000_000, registry=registry)

    with socket.create_server(("127.0.0.1", 0)) as frozen, pytest.raises(InferenceError) as caught:
        asyncio.run(main(frozen.getsockname()[1]))
    assert caught.value.status == 504


def test_ollama_is_told_the_name_of_a_tool_that_an_earlier_request_called():
    conversation = []
    for name in "first", "second":
        conversation += [Assistant("", (ToolCall("c", name, "{}"),)), ToolResult("c", "", "done")]
    body = ollama.DIALECT.request(Prompt("m", conversation, GenParams(), (), None))
    assert [message["tool_name"] for message in body["messages"][1::2]] == ["first", "second"]


def test_ollama_gets_a_schema_with_no_references_and_no_booleans():
    schema = {
        "properties": {"any": True, "tree": {"$ref": "#/$defs/Tree"}},
        "$defs": {"Tree": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}},
    }
    prompt = Prompt("m", [User("hi")], GenParams(), [ToolDefinition("f", "", schema)], None)
    [tool] = ollama.DIALECT.request(prompt)["tools"]
    assert tool["function"]["parameters"]["properties"] == {"any": {}, "tree": schema["$defs"]["Tree"]}


def test_a_call_that_groq_refuses_itself_goes_back_to_the_model():
    failure = {"message": "bad call", "code": "tool_use_failed"}
    answer, received = ask({"error": failure}, choice(False, content="ok"))
    assert answer.text == "ok"
    assert "bad call" in received[1]["messages"][-1]["content"]


def test_an_error_inside_a_200_has_its_own_status_and_its_cause():
    failure = {"code": 400, "message": "Provider returned error", "metadata": {"raw": "too long"}}
    with pytest.raises(InferenceError, match="too long") as caught:
        ask({"error": failure, "finish_reason": "error"})
    assert caught.value.status == 400


@pytest.mark.parametrize(
    ("name", "params", "translated", "relayed"),
    [
        ("anthropic", GenParams(), "messages", ["messages"]),
        ("openai", GenParams(), "responses", ["chat", "responses"]),
        ("openai", GenParams(stop=("x",)), "chat", ["chat", "responses"]),
    ],
)
def test_the_dialects_of_a_built_in_provider_at_its_own_address(tmp_path, name, params, translated, relayed):
    """No case can see this, because a provider that is moved to the fake's address is asked in chat."""
    provider = load_config(Settings.from_env({"WOOLLAMA_CONFIG_DIR": str(tmp_path)})).inferencers[name]
    clients = chat.DIALECT, messages.DIALECT, responses.DIALECT

    dialect, _ = translate(Prompt("m", [User("hi")], params, [ToolDefinition("f", "", {})], provider))

    assert dialect.name == translated
    assert [each.name for each in clients if for_relay(provider, each, {"model": "m"})] == relayed


def test_a_socks_proxy_is_refused_and_is_sent_nothing():
    async def main(port):
        config = Config(inferencers={"p": Inferencer("http://provider.invalid/v1", timeout=1)})
        settings = Settings.from_env({"ALL_PROXY": f"socks5://127.0.0.1:{port}"})
        async with ModelRegistry(config, settings) as registry:
            await complete("p/m", "hi", registry=registry)

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        with pytest.raises(InferenceError, match="only an HTTP proxy works"):
            asyncio.run(main(proxy.getsockname()[1]))
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_proxied"),
    [
        ("api.example.com", "", True),
        ("api.example.com", "other.org, .example.com", False),
        ("badexample.com", "example.com", True),
        ("example.com:8443", "example.com:8443", False),
        ("example.com:8443", "example.com:80", True),
        ("192.168.1.7", "192.168.0.0/16", False),
        ("10.0.0.1", "192.168.0.0/16", True),
        ("example.com", "*", False),
        ("localhost", "", False),
    ],
)
def test_which_hosts_go_through_the_proxy(host, no_proxy, is_proxied):
    proxy = proxy_for(URL(f"https://{host}/v1"), {"ALL_PROXY": "proxy:3128", "NO_PROXY": no_proxy})
    assert proxy == ("http://proxy:3128" if is_proxied else None)
