"""The Messages routes over HTTP, from the anthropic SDK to a provider and back."""

import asyncio

import anthropic
import httpx2
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from starlette.applications import Starlette

from woollama_reference import ModelRegistry, Recipe
from woollama_reference.config import Config, Inferencer, Settings
from woollama_reference.engine import Engine
from woollama_reference.surfaces import messages, models

ASK = {"max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]}


def run(scenario, answer=None):
    """Run `scenario(client)`, with `answer(body)` as every provider. Return its result and the requests."""
    received = []

    async def provider(request):
        received.append((request.path, request.headers, body := await request.json()))
        return answer(body)

    async def main():
        async with RawTestServer(provider) as server:
            url = str(server.make_url("/v1"))
            inferencers = {
                name: Inferencer(url, "KEY", models=("m",), dialect=name) for name in ("chat", "messages")
            }
            inferencers["responses"] = Inferencer(url, dialect="responses")
            config = Config(inferencers=inferencers, recipes={"r": Recipe("chat/m", "word " * 100)})
            async with ModelRegistry(config, Settings.from_env({"KEY": "provider-key"})) as registry:
                engine = Engine(registry, None)
                app = Starlette(routes=[*messages.routes(engine), *models.routes(engine)])
                http = httpx2.AsyncClient(transport=httpx2.ASGITransport(app))
                options = {"max_retries": 0, "http_client": http, "_strict_response_validation": True}
                return await scenario(
                    anthropic.AsyncAnthropic(api_key="k", base_url="http://router.invalid", **options)
                )

    return asyncio.run(main()), received


def test_a_relayed_request_has_the_providers_key_and_the_clients_betas():
    def scenario(client):
        headers = {"anthropic-beta": "a,b"}
        return client.messages.count_tokens(
            model="messages/m", messages=ASK["messages"], extra_headers=headers
        )

    count, [(path, headers, body)] = run(scenario, lambda body: web.json_response({"input_tokens": 4711}))

    assert (count.input_tokens, path, body["model"]) == (4711, "/v1/messages/count_tokens", "m")
    assert [headers.get(name) for name in ("x-api-key", "authorization", "anthropic-beta")] == [
        "provider-key",
        None,
        "a,b",
    ]


def test_an_estimate_includes_the_recipes_prompt():
    async def scenario(client):
        counts = [
            client.messages.count_tokens(model=model, messages=ASK["messages"])
            for model in ("chat/m", "woollama/r")
        ]
        return [(await count).input_tokens for count in counts]

    (bare, with_prompt), received = run(scenario)

    assert 0 < bare < 10 < 100 < with_prompt
    assert received == []


@pytest.mark.parametrize("model", ["chat/m", "messages/m"])
def test_a_providers_error_comes_in_anthropics_envelope(model):
    def answer(body):
        return web.json_response(
            {"error": {"message": "slow down"}}, status=429, headers={"retry-after": "7"}
        )

    with pytest.raises(anthropic.RateLimitError) as caught:
        run(lambda client: client.messages.create(model=model, **ASK), answer)

    assert caught.value.body["error"] == {"type": "rate_limit_error", "message": "slow down"}
    assert caught.value.response.headers["retry-after"] == "7"


def test_a_stream_that_is_cut_ends_in_an_error_event():
    async def scenario(client):
        async with client.messages.stream(model="chat/m", **ASK) as stream:
            await stream.get_final_message()

    event = 'data: {"choices": [{"delta": {"content": "par"}}]}\n\n'
    with pytest.raises(anthropic.APIStatusError, match="without finishing"):
        run(scenario, lambda body: web.Response(text=event, content_type="text/event-stream"))


def test_a_model_that_cannot_think_answers_anyway():
    def answer(body):
        if "reasoning_effort" in body:
            return web.json_response({"error": "this model does not support thinking"}, status=400)
        return web.json_response({"choices": [{"message": {"content": "ok"}}]})

    message, received = run(
        lambda c: c.messages.create(model="chat/m", output_config={"effort": "high"}, **ASK), answer
    )

    assert message.content[0].text == "ok"
    assert [body.get("reasoning_effort") for _, _, body in received] == ["high", None]


def test_the_model_list_comes_in_pages():
    async def scenario(client):
        forward = [model.id async for model in client.models.list(limit=2)]
        return forward, [model.id async for model in client.models.list(limit=1, before_id=forward[-1])]

    assert run(scenario)[0] == (["chat/m", "messages/m", "woollama/r"], ["messages/m", "chat/m"])


def test_a_limit_above_the_models_own_is_lowered_to_it():
    def answer(body):
        if body["max_tokens"] > 4:
            message = "max_tokens is too large: 9. This model supports at most 4 completion tokens"
            return web.json_response({"error": {"message": message}}, status=400)
        return web.json_response({"choices": [{"message": {"content": "par"}, "finish_reason": "length"}]})

    message, received = run(lambda client: client.messages.create(model="chat/m", **ASK), answer)

    assert message.stop_reason == "max_tokens"
    assert [body["max_tokens"] for _, _, body in received] == [9, 4]


def test_a_responses_providers_reasoning_comes_back_with_its_call():
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "f", "arguments": '{"x":1}'}
    ask = {"model": "responses/m", "max_tokens": 99, "tools": [{"name": "f", "input_schema": {}}]}

    async def scenario(client):
        first = await client.messages.create(messages=ASK["messages"], **ask)
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "ok"}]}
        await client.messages.create(messages=[*ASK["messages"], first.to_param(), result], **ask)

    _, received = run(
        scenario, lambda _: web.json_response({"status": "completed", "output": [reasoning, call]})
    )

    _, returned, called, answered = received[1][2]["input"]
    assert returned["encrypted_content"] == "c2ln"
    assert [called["call_id"], answered["call_id"]] == ["c1", "c1"]
