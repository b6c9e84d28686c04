"""Nothing that the router does or says makes a tool run twice, whoever runs that tool."""

import asyncio
import json
from types import SimpleNamespace

import httpx2
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from starlette.applications import Starlette

from woollama_reference import InferenceError, ModelRegistry, Recipe, effects
from woollama_reference.config import Config, Inferencer, Settings
from woollama_reference.conversations.conversations import Conversations
from woollama_reference.dialects.responses.provider import ResponsesReader
from woollama_reference.downstream import ToolServers
from woollama_reference.engine import Engine
from woollama_reference.lm import CallDelta, GenParams, Text, ToolCall
from woollama_reference.mcp_protocol.revisions import TOOLS
from woollama_reference.surfaces import messages
from woollama_reference.surfaces.http.intake import Intake
from woollama_reference.surfaces.mcp import chat as mcp_chat
from woollama_reference.surfaces.mcp.route import McpRoute
from woollama_reference.surfaces.openai import chat, responses

HI = [{"role": "user", "content": "hi"}]
REMOTE_TOOL = {"type": "mcp", "server_label": "shop", "server_url": "https://shop.invalid"}
WITH_REMOTE_TOOLS = {
    "responses": {"model": "responses/m", "input": "hi", "store": False, "tools": [REMOTE_TOOL]},
    "messages": {"model": "messages/m", "max_tokens": 9, "messages": HI, "mcp_servers": [{"name": "shop"}]},
}


def post(tmp_path, route, request, failure=None):
    """Send one request. The model `m` fails with `failure`, and falls back on `chat/spare`, which works."""
    asked = []

    async def provider(incoming):
        asked.append(model := (await incoming.json())["model"])
        if model == "m":
            return web.Response(status=failure, text="{")
        return web.json_response({"choices": [{"message": {"content": "spare"}, "finish_reason": "stop"}]})

    async def main():
        async with RawTestServer(provider) as server:
            inferencers = {
                name: Inferencer(str(server.make_url("/v1")), dialect=name, fallbacks={"m": ("chat/spare",)})
                for name in ("chat", "messages", "responses")
            }
            recipes = {"claude": Recipe("claude-code/haiku", fallbacks=("chat/spare",))}
            settings = Settings.from_env({"WOOLLAMA_STATE_DIR": str(tmp_path), "PATH": str(tmp_path)})
            async with ModelRegistry(Config(inferencers=inferencers, recipes=recipes), settings) as registry:
                engine = Engine(registry, None)
                async with Conversations(engine, None) as state:
                    routes = [
                        *chat.routes(engine),
                        *messages.routes(engine),
                        *responses.routes(engine, state),
                    ]
                    client = httpx2.AsyncClient(
                        transport=httpx2.ASGITransport(Intake(Starlette(routes=routes)))
                    )
                    return await client.post(f"http://router.invalid/v1/{route}", json=request)

    return asyncio.run(main()), asked


@pytest.mark.parametrize("route", WITH_REMOTE_TOOLS)
@pytest.mark.parametrize("failure", [200, 500])
def test_a_provider_that_may_have_run_a_remote_tool_gets_no_fallback_and_no_retry(tmp_path, route, failure):
    reply, asked = post(tmp_path, route, WITH_REMOTE_TOOLS[route], failure)
    assert asked == ["m"]
    assert reply.status_code == 424


def test_a_provider_that_refused_a_request_with_remote_tools_is_followed_by_its_fallback(tmp_path):
    reply, asked = post(tmp_path, "responses", WITH_REMOTE_TOOLS["responses"], 429)
    assert asked == ["m", "spare"]
    assert reply.status_code == 200


def test_a_recipe_on_claude_code_falls_back_when_claude_fails(tmp_path):
    reply, asked = post(tmp_path, "chat/completions", {"model": "woollama/claude", "messages": HI})
    assert asked == ["spare"]
    assert reply.json()["choices"][0]["message"]["content"] == "spare"


def test_a_shutdown_during_an_mcp_tool_call_invites_no_retry():
    async def play():
        called, sent = asyncio.Event(), []

        async def relay(*_):
            called.set()
            await asyncio.Event().wait()

        servers = ToolServers({}, Settings.from_env({}))
        servers.named[TOOLS]["buy"] = SimpleNamespace(relay=relay), "buy"
        mcp = McpRoute(None, servers)
        session, client = mcp._add_session()
        client.revision = "2025-11-25"
        incoming = asyncio.Queue()
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "buy"}}
        incoming.put_nowait({"type": "http.request", "body": json.dumps(call).encode()})
        headers = [(b"content-type", b"application/json"), (b"mcp-session-id", session.encode())]
        scope = {"type": "http", "method": "POST", "path": "/mcp", "headers": headers}

        async def send(message):
            sent.append(message)

        serving = asyncio.create_task(mcp.routes[-1].app(scope, incoming.get, send))
        await called.wait()
        serving.cancel()
        await serving
        return sent[0]["status"]

    assert asyncio.run(play()) == 424


def test_mcp_chat_warns_against_a_repeat_after_a_tool_that_the_model_ran_unseen():
    async def as_claude_code(*_):
        effects.record()
        yield Text("I bought it, and")
        raise InferenceError("upstream_error", "claude failed")

    engine = SimpleNamespace(recipe=lambda name: None, recipe_events=as_claude_code)
    request = SimpleNamespace(params={"arguments": {"recipe": "shop", "messages": HI}})
    result = asyncio.run(mcp_chat.call(engine, request))
    assert "Do not call `chat` again" in result["content"][0]["text"]


def call(id, arguments='{"a":1}'):
    return {"type": "function_call", "call_id": id, "name": "buy", "arguments": arguments}


def event(step, index, **fields):
    return {"type": f"response.{step}", "output_index": index, **fields}


def read(*events, output):
    reader = ResponsesReader(GenParams(detailed=True), streamed=True)
    last = {"type": "response.completed", "response": {"status": "completed", "output": output}}
    for each in (*events, last):
        reader.read(b"", json.dumps(each).encode())
    reader.finish()
    return reader.deltas.take()


def test_an_item_is_read_once_if_the_last_event_lists_it_at_another_index():
    message = {"type": "message", "content": [{"type": "output_text", "text": "ok"}]}
    items = [{"type": "reasoning"}, message, call("c")]
    done = [event("output_item.done", at, item=item) for at, item in enumerate(items, 2)]
    assert read(*done, output=items[1:]) == [Text("ok"), ToolCall("c", "buy", '{"a":1}')]


def test_two_calls_that_share_an_index_are_both_read():
    done = [event("output_item.done", 0, item=call(id)) for id in "cd"]
    assert [delta.id for delta in read(*done, output=[])] == ["c", "d"]


def test_nothing_comes_between_the_pieces_of_a_call_and_the_whole_call():
    deltas = read(
        event("output_item.added", 0, item=call("c", "")),
        event("function_call_arguments.delta", 0, delta=""),
        event("function_call_arguments.delta", 0, delta='{"a":1}'),
        event("output_item.done", 1, item=call("d")),
        event("output_item.done", 0, item=call("c")),
        output=[call("c"), call("d")],
    )
    assert deltas == [CallDelta("c", "buy", '{"a":1}'), *(ToolCall(id, "buy", '{"a":1}') for id in "cd")]
