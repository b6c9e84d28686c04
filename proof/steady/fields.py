"""Sends malformed requests on every route, with one wrong field at a time."""

import asyncio
import json
from collections.abc import Iterator
from typing import NamedTuple

from . import samples
from .backend import Json
from .bad_json import spoiled
from .client import CHAT, CONVERSATIONS, ECHO, HELLO, MCP, NATIVE, RESPONSES, rpc, session, stateless, user
from .samples import CHAT_REQUEST, HARMLESS, ITEMS, MESSAGES, RESPONSES_REQUEST
from .world import Reply, World, expect

AT_ONCE = 8
NOT_JSON = (b"", b"{", b"\xff\xfe{\x00}\x00", b'\xef\xbb\xbf{"model": 1}', b'{"a": NaN}', b"1" * 5000)
ODD_WORDS = ("%00", "%ff", "%0d%0a", "-1", "1e9", "9" * 5000, "é", "%2e%2e%2f", "%25s")
INTERNAL = (b"the router has a bug", b'"code":-32603')


class Request(NamedTuple):
    path: str
    body: Json
    headers: dict[str, str] = {}  # noqa: RUF012


def _sound(conversation: str, in_session: dict[str, str]) -> Iterator[Request]:
    tools = {"tools": [{"type": "function", "function": samples.FUNCTION}]}
    yield Request(CHAT, {**CHAT_REQUEST, "model": "fake/m", "messages": user("hi")})
    yield Request(CHAT, {**CHAT_REQUEST, **tools, **NATIVE, "num_ctx": 512})
    yield Request(CHAT, {**CHAT_REQUEST, "model": "woollama/plain", "stream": True})
    yield Request(CHAT, {**HARMLESS, "model": "woollama/claude", "messages": MESSAGES[1:2]})
    yield Request("/v1/embeddings", {"model": "fake/m", "input": ["a"], "stream": False})
    yield Request("/v1/images/generations", {"model": "fake/m", "prompt": "a", "n": 1})
    yield Request(RESPONSES, {**RESPONSES_REQUEST, "model": "fake/m", "stream": True})
    yield Request(RESPONSES, {**RESPONSES_REQUEST, **NATIVE, "store": True, "text": {}})
    yield Request(RESPONSES, {"input": "hi", "conversation": {"id": conversation}, "store": False})
    yield Request(RESPONSES, {"model": "claude-code/haiku", "input": "hi", "store": True})
    details = {"title": "t", "metadata": {"a": "b"}}
    yield Request(CONVERSATIONS, {**details, "model": "fake/m", "backend": None, "key": None, "items": ITEMS})
    yield Request(f"{CONVERSATIONS}/{conversation}", details)
    yield Request(f"{CONVERSATIONS}/{conversation}/items", {"items": ITEMS[-2:]})
    pattern = {"input": "hi", "variables": {"language": "x"}}
    yield Request("/w1/patterns/plain/render", pattern)
    yield Request("/w1/patterns/plain/run", {**pattern, **NATIVE, "stream": True, "temperature": 1})
    yield Request(MCP, rpc("initialize", HELLO))
    chat = {"recipe": "plain", "model": None, "messages": MESSAGES[-2:], "variables": {"language": "x"}}
    for method, params in [
        ("tools/list", {"cursor": None}),
        ("tools/call", {"name": "chat", "arguments": chat}),
        ("tools/call", {"name": ECHO, "arguments": {"text": "hi"}}),
        ("prompts/get", {"name": "plain", "arguments": {"language": "x"}}),
    ]:
        yield Request(MCP, *stateless(method, params))  # type: ignore[arg-type]
        yield Request(MCP, rpc(method, params | {"_meta": {"progressToken": 1}}), in_session)  # type: ignore[operator]


def _odd_addresses(conversation: str) -> Iterator[str]:
    for word in ODD_WORDS:
        yield from (f"{path}/{word}" for path in ("", "/v1/models", CONVERSATIONS, MCP))
        yield from (f"{CONVERSATIONS}/{word}/items", f"/w1/patterns/{word}/run")
        for path in CONVERSATIONS, f"{CONVERSATIONS}/{conversation}/items":
            yield from (f"{path}?{name}={word}" for name in ("limit", "order", "after"))


async def fields(world: World, scale: float) -> str:
    world.start()
    conversation = (await world.send("POST", CONVERSATIONS, {"model": "fake/m"})).json["id"]
    crashes: list[str] = []
    statuses: list[int] = []

    def judge(what: str, reply: Reply) -> None:
        statuses.append(reply.status)
        if reply.status == 500 or any(words in reply.body for words in INTERNAL):
            crashes.append(what)

    async def spoil(path: str, body: Json, headers: dict[str, str]) -> None:
        if "embeddings" not in path and "images" not in path:
            expect(
                (sound := await world.send("POST", path, body, **headers)).status // 100, 2, repr(sound.body)
            )
        bodies = [(how, json.dumps(wrong).encode()) for how, wrong in spoiled(body)]
        waiting = iter([*bodies[:: round(1 / scale)], *((repr(raw[:20]), raw) for raw in NOT_JSON)])

        async def client() -> None:
            for how, data in waiting:
                judge(
                    f"{path} {body.get('model', '')} {how}", await world.send("POST", path, data, **headers)
                )

        # A session takes one request of an id at a time.
        await asyncio.gather(*(client() for _ in range(1 if "mcp-session-id" in headers else AT_ONCE)))

    for request in _sound(conversation, await session(world)):
        await spoil(*request)
    for address in _odd_addresses(conversation):
        for method in "GET", "POST", "DELETE":
            judge(f"{method} {address[:100]}", await world.send(method, address, {}))
    expect(crashes, [], "requests that met an internal error")
    expect((await world.send("GET", CONVERSATIONS)).status, 200, "the conversations after all that")
    world.expect_no_traceback()
    refused = sum(status >= 400 for status in statuses)
    return f"{len(statuses):,} requests: {refused:,} refused by status, none with an internal error"
