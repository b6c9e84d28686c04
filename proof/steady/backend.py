"""Serves as provider, Ollama and REST store at once. Each answer repeats its request, so a mix-up shows.

The suite's own fakes are not used, since they keep every request, and have a thread for each connection.

The first word of the last user message says what happens to the request: `refused`, `cut`, `garbled`, `held`
until released, `endless` text, endless `padded` chunks, `long N` for N bytes, `nested N`, or `loops` on its
tool. Any other request gets an answer.
"""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from typing import Any

from aiohttp import web

Json = dict[str, Any]

MEGABYTE = b"a" * (1 << 20)


def nested(depth: int) -> bytes:
    return b"[" * depth + b"]" * depth


def filler(size: int) -> Iterator[bytes]:
    return chain(repeat(MEGABYTE, size >> 20), [MEGABYTE[: size % len(MEGABYTE)]])


def _frame(stream: bool, native: bool, last: bool = True, **message: object) -> bytes:
    if native:
        return json.dumps({"message": message, "done": last}).encode() + b"\n"
    choice = {
        "index": 0,
        "delta" if stream else "message": message,
        "finish_reason": "stop" if last else None,
    }
    data = json.dumps({"id": "c", "choices": [choice]}).encode()
    return b"data: %b\n\n%b" % (data, b"data: [DONE]\n\n" * last) if stream else data


def _call(tool: Json, prompt: str) -> Json:
    function = {"name": tool["function"]["name"], "arguments": json.dumps({"text": prompt})}
    return {"index": 0, "id": "c", "function": function}


def _writes(frame: Callable[..., bytes], stream: bool, prompt: str, answer: str) -> Iterable[bytes]:
    before, after = frame(content="@").split(b"@")
    match prompt.split(" "):
        case ["garbled", *_]:
            return [b"data: {\xff\n\n"]
        case ["endless", *_]:
            return repeat(frame(False, content="a" * (1 << 16)))
        case ["padded"]:
            return repeat(frame(False, padding=MEGABYTE.decode()))
        case ["long", size]:
            return chain([before], filler(int(size)), [after])
        case ["nested", depth]:
            return [before, b'","deep":', nested(int(depth)), b',"more":"', after]
    if stream:
        return [frame(False, content=answer[:8]), frame(False, content=answer[8:]), frame(content="")]
    return [before, json.dumps(answer)[1:-1].encode() + after]


class Backend:
    def __init__(self) -> None:
        self.requests = 0
        self.open: set[str] = set()
        """The prompts that are being answered."""
        self.sent = Counter[str]()
        """For each endless answer, the bytes that have been sent so far."""
        self.released = asyncio.Event()
        self.threads: dict[str, list[Json]] = {}
        self.application = web.Application(client_max_size=1 << 30)
        self.application.router.add_route("*", "/threads/{id}", self._store)
        self.application.router.add_route("*", "/{path:.*}", self._provide)

    async def _provide(self, http: web.Request) -> web.StreamResponse:
        self.requests += 1
        try:
            request = await http.json()
            heard = [str(m["content"]) for m in request["messages"] if m["role"] in ("user", "tool")]
            prompt = [str(m["content"]) for m in request["messages"] if m["role"] == "user"][-1]
            calls = request.get("tools") and (prompt == "loops" or request["messages"][-1]["role"] != "tool")
            frame = partial(_frame, request["stream"], http.path == "/api/chat")
            if calls:
                writes: Iterable[bytes] = [frame(tool_calls=[_call(request["tools"][0], prompt)])]
                prompt = ""  # What the prompt asks for happens only after the tool has run.
            else:
                writes = _writes(frame, request["stream"], prompt, "|".join(heard))
        except (ValueError, LookupError, TypeError, RecursionError):
            return web.json_response({"error": {"message": "this is no chat request"}}, status=400)
        if prompt.startswith("refused"):
            return web.json_response({"error": {"message": prompt}}, status=503)
        response = web.StreamResponse()
        response.content_type = "text/event-stream" if request["stream"] else "application/json"
        self.open.add(prompt)
        try:
            with suppress(ConnectionError):
                await response.prepare(http)
                for data in writes:
                    await response.write(data)
                    if prompt.startswith("held"):
                        await self.released.wait()
                    elif prompt.startswith("endless"):
                        self.sent[prompt] += len(data)
                        await asyncio.sleep(0)
                    elif prompt.startswith("cut") and http.transport:
                        http.transport.close()
        finally:
            self.open.discard(prompt)
        return response

    async def _store(self, http: web.Request) -> web.StreamResponse:
        id = http.match_info["id"]
        match http.method:
            case "PUT":
                self.threads[id] = []
            case "PATCH":
                self.threads[id] += await http.json()
            case "DELETE":
                del self.threads[id]
            case _:
                return await _thread(http, self.threads.get(id, []))
        return web.Response(status=204)


async def _thread(http: web.Request, messages: list[Json]) -> web.StreamResponse:
    match str(messages[0]["content"]).split() if messages else []:
        case ["store-nests", depth]:
            return web.Response(body=nested(int(depth)))
        case ["store-floods", *_]:
            await (response := web.StreamResponse()).prepare(http)
            with suppress(ConnectionError):
                while True:
                    await response.write(MEGABYTE)
            return response
    return web.json_response(messages)
