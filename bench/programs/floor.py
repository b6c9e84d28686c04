"""A bare relay on the reference's libraries. It checks nothing, so its cost is a lower bound for a router.

It renames the model and relays the request. It passes MCP messages to the tool server unread: those of
/mcp/, or with the argument `mcp` those of its standard input.
"""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import msgspec
import uvicorn
import uvloop
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

BACKEND = os.environ["WOOLLAMA_OLLAMA_URL"]
SERVER = json.loads(Path(os.environ["WOOLLAMA_CONFIG_DIR"], "mcp.json").read_text())["mcpServers"]["box"]
JSON = {"content-type": "application/json"}
UNREAD = msgspec.json.Decoder(dict[str, msgspec.Raw])

waiting: deque[asyncio.Future[bytes]] = deque()
"""The tool server answers in order, so no id needs to be read."""


async def start_tool_server() -> Process:
    argv = [SERVER["command"], *SERVER["args"]]
    return await asyncio.create_subprocess_exec(*argv, stdin=PIPE, stdout=PIPE, limit=1 << 24)


async def hand_out_responses(server: Process) -> None:
    assert server.stdout
    async for line in server.stdout:
        waiting.popleft().set_result(line)


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[None]:
    app.state.server = await start_tool_server()
    reading = asyncio.create_task(hand_out_responses(app.state.server))
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as app.state.session:
        yield
    reading.cancel()


async def relay(request: Request) -> Response:
    fields = UNREAD.decode(await request.body())
    data = msgspec.json.encode({**fields, "model": msgspec.json.decode(fields["model"]).partition("/")[2]})
    reply = await request.app.state.session.post(BACKEND + request.scope["path"], data=data, headers=JSON)
    if "stream" in fields:
        return StreamingResponse(reply.content.iter_any(), reply.status, media_type=reply.content_type)
    return Response(await reply.read(), reply.status, media_type=reply.content_type)


async def relay_mcp(request: Request) -> Response:
    request.app.state.server.stdin.write((message := await request.body()) + b"\n")
    if b'"id"' not in message:
        return Response(status_code=202)
    waiting.append(response := asyncio.get_running_loop().create_future())
    return Response(await response, headers={"mcp-session-id": "1"}, media_type="application/json")


async def relay_stdio() -> None:
    server = await start_tool_server()
    assert server.stdin
    assert server.stdout
    write = server.stdin.write
    asyncio.get_running_loop().add_reader(0, lambda: write(os.read(0, 1 << 16) or sys.exit()))
    while data := await server.stdout.read(1 << 16):
        os.write(1, data)


def serve_http() -> None:
    host, port = os.environ["WOOLLAMA_ADDRESS"].split(":")
    routes = [Route("/v1/{rest:path}", relay, methods=["POST"]), Route("/mcp/", relay_mcp, methods=["POST"])]
    uvicorn.run(Starlette(routes=routes, lifespan=lifespan), host=host, port=int(port), access_log=False)


if __name__ == "__main__":
    uvloop.run(relay_stdio()) if sys.argv[1:] == ["mcp"] else serve_http()
