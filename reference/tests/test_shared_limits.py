"""Limits on what many small requests can make the router hold. Each is lowered here, to be quick."""

import asyncio
import json
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from woollama_reference import InferenceError, ModelRegistry, complete
from woollama_reference.config import Config, Inferencer, Server, Settings
from woollama_reference.conversations import responses
from woollama_reference.conversations.database import Database
from woollama_reference.dialects.schemas import self_contained
from woollama_reference.downstream import ToolServers, stdio
from woollama_reference.mcp_protocol.messages import parse
from woollama_reference.providers import exchange
from woollama_reference.surfaces.mcp import client as mcp_client

SETTINGS = Settings.from_env({})
# It lists one tool, and then reads nothing more.
FROZEN_SERVER = """
import json, sys, time
print("started \\x1b[2J", file=sys.stderr, flush=True)
for line in sys.stdin:
    if "id" not in (m := json.loads(line)): continue
    result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "tools": [{"name": "t"}]}
    print(json.dumps({"jsonrpc": "2.0", "id": m["id"], "result": result}), flush=True)
    if m["method"] == "tools/list": time.sleep(60)
"""
FROZEN = {"frozen": Server(sys.executable, ("-IS", "-c", FROZEN_SERVER))}


def test_replies_that_are_being_read_share_one_limit_and_give_it_back(monkeypatch):
    monkeypatch.setattr(exchange, "MAX_UNFINISHED_REPLY_BYTES", 150_000, raising=False)

    async def play():
        may_end = asyncio.Event()

        async def provider(request):
            await (reply := web.StreamResponse()).prepare(request)
            await reply.write(b" " * 100_000)
            await may_end.wait()
            await reply.write(json.dumps({"choices": [{"message": {"content": "ok"}}]}).encode())
            return reply

        async with RawTestServer(provider) as server:
            config = Config(inferencers={"p": Inferencer(str(server.make_url("/v1")))})
            async with ModelRegistry(config, SETTINGS) as registry:
                both = [asyncio.create_task(complete("p/m", "hi", registry=registry)) for _ in range(2)]
                ended, waiting = await asyncio.wait(both, timeout=5, return_when=asyncio.FIRST_COMPLETED)
                may_end.set()
                assert [task.exception().status for task in ended] == [503]
                assert (await waiting.pop()).text == "ok"
                assert (await complete("p/m", "hi", registry=registry)).text == "ok"

    asyncio.run(play())


def test_references_cannot_make_a_request_larger_than_a_body_may_be(tmp_path):
    kept = responses.Responses(Database(tmp_path))
    item = {"id": "msg_1", "role": "assistant", "content": "a" * (1 << 20)}
    kept.remember(responses.Record("resp_1", [], {"output": [item]}))
    assert asyncio.run(kept.resolved([{"id": "msg_1"}] * 3)) == [item] * 3
    with pytest.raises(InferenceError, match="64 MiB") as refused:
        asyncio.run(kept.resolved([{"id": "msg_1"}] * 65))
    assert refused.value.status == 413


def test_a_batch_of_too_many_messages_gets_one_error(monkeypatch):
    monkeypatch.setattr(mcp_client, "MOST_REQUESTS", 2)
    client, replies = mcp_client.Client(None), []
    client.revision = "2025-03-26"
    client.receive(parse(b"[{},{},{}]"), None, replies.append)
    assert replies[0]["error"]["code"] == -32600


def test_calls_do_not_pile_up_for_a_server_that_reads_none(monkeypatch):
    monkeypatch.setattr(stdio, "MAX_UNREAD_BYTES", 1 << 20, raising=False)

    async def play():
        async with ToolServers(FROZEN, SETTINGS) as tools:
            await tools.started()
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(tools.call("frozen.t", {"text": "a" * (4 << 20)}), 0.1)
            return await asyncio.wait_for(tools.call("frozen.t", {}), 2)

    assert "has not read" in asyncio.run(play()).text


def test_what_a_server_prints_goes_through_the_log_which_never_blocks(caplog):
    async def play():
        async with ToolServers(FROZEN, SETTINGS) as tools:
            await tools.started()

    with caplog.at_level("INFO"):
        asyncio.run(play())
    assert "tool server 'frozen': started \x1b[2J" in caplog.messages


def test_inlining_a_schemas_references_grows_it_only_in_proportion():
    uses = {f"p{n}": {"$ref": "#/$defs/long"} for n in range(200)}
    schema = {"properties": uses, "$defs": {"long": {"description": "a" * 100_000}}}
    assert len(json.dumps(self_contained(schema))) < 20 * len(json.dumps(schema))
