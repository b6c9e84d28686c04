"""The least that a Starlette and aiohttp router could do: rename the model and relay. It checks nothing."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

BACKEND = os.environ["WOOLLAMA_OLLAMA_URL"]


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[None]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as app.state.session:
        yield


async def relay(request: Request) -> Response:
    body = json.loads(await request.body())
    body["model"] = body["model"].partition("/")[2]
    reply = await request.app.state.session.post(BACKEND + request.scope["path"], json=body)
    if body.get("stream"):
        return StreamingResponse(reply.content.iter_any(), reply.status, media_type=reply.content_type)
    return Response(await reply.read(), reply.status, media_type=reply.content_type)


if __name__ == "__main__":
    host, port = os.environ["WOOLLAMA_ADDRESS"].split(":")
    app = Starlette(routes=[Route("/v1/{rest:path}", relay, methods=["POST"])], lifespan=lifespan)
    uvicorn.run(app, host=host, port=int(port), access_log=False)
