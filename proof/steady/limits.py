"""Checks the limits that the manual states. Just under one is served, and over it is refused by name."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..builds import ROOT
from .backend import Json, filler, nested
from .client import (
    CHAT,
    CONVERSATIONS,
    ECHO,
    HELLO,
    MCP,
    NATIVE,
    READY,
    RESPONSES,
    Said,
    call,
    chat,
    model_routes,
    respond,
    rpc,
    session,
    stateless,
    tool_said,
    user,
)
from .world import TIMEOUT, Unsteady, World, expect

CPU_CAP = 5
"""The most CPU seconds that one refusal may cost. Memory is capped by the router's RLIMIT_DATA."""
MARGIN = 4096
ABSURD = 100_000
HOLE = "@hole@"


def stated(what: str, name: str = "reference.md") -> tuple[int, str]:
    """Read a limit from the manual. Return its value, and its wording, which a refusal must repeat."""
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    if not (
        row := re.search(rf"^\| {what}[^|]*\|[^|\d]*(([\d,]+)(?: ([KM])iB| levels)?)", page, re.MULTILINE)
    ):
        raise Unsteady(f"docs/{name} states no limit for: {what}")
    return int(row[2].replace(",", "")) << {"K": 10, "M": 20, None: 0}[row[3]], row[1]


def _filled(body: Json, value: bytes) -> bytes:
    return json.dumps(body).encode().replace(f'"{HOLE}"'.encode(), value)


def _depth(value: object) -> int:
    """Count the arrays and objects around the hole."""
    parts = list(value.values()) if isinstance(value, dict) else value
    return 1 + _depth(next(part for part in parts if HOLE in repr(part))) if isinstance(parts, list) else 0


class Probes:
    def __init__(self, world: World) -> None:
        self.world = world
        self.costs: list[float] = []

    async def refused(self, what: str, words: str, asking: Awaitable[Said], unpaid: bool = False) -> None:
        cpu, paid = sum(self.world.process.cpu_times()[:2]), self.world.backend.requests
        try:
            said = await asyncio.wait_for(asking, TIMEOUT)
        except TimeoutError:
            raise Unsteady(f"{what} is not refused within {TIMEOUT} s") from None
        if words not in said.error:
            raise Unsteady(f"{what} should be refused with {words!r}, and gets {said!r:.300}")
        if unpaid:
            expect(self.world.backend.requests - paid, 0, f"requests to a provider for {what}")
        self.costs.append(sum(self.world.process.cpu_times()[:2]) - cpu)
        if self.costs[-1] > CPU_CAP:
            raise Unsteady(f"refusing {what} takes {self.costs[-1]:.1f} s of CPU")

    async def served(self, what: str, asking: Awaitable[Said]) -> str:
        expect((said := await asking).error, "", what)
        return said.answer or ""

    async def post(self, path: str, body: object, headers: dict[str, str] | None = None) -> Said:
        reply = await self.world.send("POST", path, body, **headers or {})
        return Said(error=reply.body.decode()) if 400 <= reply.status < 500 else Said(str(reply.status))


def _doors(in_session: dict[str, str]) -> Iterator[tuple[str, Json, dict[str, str]]]:
    """Yield a request for each endpoint that parses its body. `HOLE` marks where it accepts any value."""
    messages, tools = [{**user("hi")[0], "x": HOLE}], [{"type": "function", "name": "f", "x": HOLE}]
    yield CHAT, {**NATIVE, "messages": user("hi"), "options": {"x": HOLE}}, {}
    yield CHAT, {"model": "woollama/tools", "messages": messages, "stream": True}, {}
    yield RESPONSES, {"model": "fake/m", "input": "hi", "tools": tools, "store": True}, {}
    yield CONVERSATIONS, {"x": HOLE}, {}
    yield "/w1/patterns/plain/run", {"input": "hi", "variables": {"language": HOLE}}, {}
    params = {"name": "chat", "arguments": {"recipe": "plain", "messages": messages}}
    yield MCP, *stateless("tools/call", params)
    yield MCP, rpc("tools/call", {"name": ECHO, "arguments": {"x": HOLE}}), in_session


async def _requests(probes: Probes) -> None:
    (largest, size_words), (deepest, depth_words) = stated("Request body"), stated("JSON nesting")

    async def chunked(size: int) -> AsyncIterator[bytes]:
        for piece in filler(size):
            yield piece

    relayed = {"model": "fake/m", "messages": user("hi"), "x": HOLE}
    large = _filled(relayed, b'"%b"' % (b"a" * (largest - MARGIN)))
    expect(await probes.post(CHAT, large), Said("200"), "a body just under the limit")
    deep = probes.post(CHAT, _filled(relayed, nested(ABSURD)))
    await probes.refused("a deep request to relay", "nested", deep, unpaid=True)
    for path, body, headers in _doors(await session(probes.world)):
        post, room = partial(probes.post, path, headers=headers), deepest - _depth(body)
        if (said := await post(_filled(body, nested(room)))) not in (Said("200"), Said("201")):
            raise Unsteady(f"nesting at the limit on {path} gets {said}")
        for depth in room + 1, 230, 300, *range(900, 1000, 10), ABSURD:
            deep = post(_filled(body, nested(depth)))
            await probes.refused(f"nesting of {depth} on {path}", depth_words, deep, unpaid=True)
        await probes.refused(f"a long body on {path}", size_words, post(chunked(largest + 1)), unpaid=True)


async def _head(probes: Probes) -> None:
    async def send(size: int) -> Said:
        host, _, port = probes.world.router.address.partition(":")
        reader, writer = await asyncio.open_connection(host, port)
        writer.write(b"GET /w1/patterns HTTP/1.1\r\nconnection: close\r\nx: %b\r\n\r\n" % (b"a" * size))
        reply = await reader.read(1 << 16)
        writer.transport.abort()
        return Said("") if reply.startswith(b"HTTP/1.1 200") else Said(error=reply.decode())

    longest, words = stated("Request line and headers")
    await probes.served("a head just under the limit", send(longest - MARGIN))
    await probes.refused("a long head", words, send(2 * longest))


async def _providers(probes: Probes) -> None:
    world = probes.world
    for stream, row in (True, "One event"), (False, "One reply"):
        longest, words = stated(row)
        for route, ask in model_routes(stream).items():
            await probes.refused(f"{row} too long ({route})", words, ask(world, f"long {1 << 40}"))
            if route != "passthrough" or not stream:
                await probes.refused(
                    f"a deep reply ({route})", "makes no sense", ask(world, f"nested {ABSURD}")
                )
        text = await probes.served(
            row, chat(world, f"long {longest - MARGIN}", model="fake/m", stream=stream)
        )
        expect(len(text), longest - MARGIN, f"{row} just under the limit")
    for route, ask in model_routes(stream=True).items():
        if route != "passthrough":
            await probes.refused(f"endless text ({route})", stated("Text from")[1], ask(world, "endless"))
            await probes.refused(f"endless padding ({route})", stated("One reply")[1], ask(world, "padded"))
    turns, paid = stated("Model requests")[0], world.backend.requests
    await probes.refused(
        "a model that calls for ever", "max turns", chat(world, "loops", model="woollama/tools")
    )
    expect(world.backend.requests - paid, turns, "requests in a run that never ends")


async def _children_and_store(probes: Probes) -> None:
    world = probes.world
    longest, words = stated("One message from a server", "mcp.md")
    text = await probes.served("a long result", call(world, f"tool-says {longest - MARGIN}", ECHO))
    expect(len(text), longest - MARGIN, "a result just under the limit")
    await probes.refused("an endless result", words, call(world, "tool-floods", ECHO))
    await probes.refused("a deep result", "cannot be read", call(world, f"tool-nests {ABSURD}", ECHO))
    most = stated("One tool result")[0]
    seen = await probes.served(
        "a result to cut", chat(world, f"tool-says {most + 1}", model="woollama/tools")
    )
    expect((len(max(re.findall("a+", seen), key=len)), "cut" in seen), (most, True), "what the model saw")

    claude = partial(chat, world, model="woollama/claude")
    await probes.refused("an endless line from claude", stated("One event")[1], claude("tool-floods"))
    await probes.refused("a deep line from claude", "cannot be read", claude(f"tool-nests {ABSURD}"))
    await probes.refused("a gigabyte of errors from claude", "without an answer", claude("tool-shouts"))

    for fate, words in {"store-floods": stated("One reply")[1], f"store-nests {ABSURD}": "not JSON"}.items():
        await probes.served("a first turn", respond(world, fate, model="fake/m", key=fate))
        await probes.refused(fate, words, respond(world, "hi", key=fate), unpaid=True)


async def _stdio(probes: Probes) -> None:
    process = probes.world.box.spawn("mcp", talks=True)
    stdin, stdout = process.popen.stdin, process.popen.stdout
    assert stdin
    assert stdout

    def exchange(*pieces: bytes) -> Said:
        with suppress(BrokenPipeError):
            stdin.writelines([*pieces, b"\n"])
            stdin.flush()
        while line := stdout.readline():
            if "method" not in (message := json.loads(line)):
                return tool_said(message) if "content" in line.decode() or "error" in message else Said("")
        return Said(error=f"the router ended: {process.stderr[-200:]}")

    send: Callable[..., Awaitable[Said]] = partial(asyncio.to_thread, exchange)
    echo = rpc("tools/call", {"name": ECHO, "arguments": {"text": "hi", "x": HOLE}})
    await send(json.dumps(rpc("initialize", HELLO)).encode())
    await send(json.dumps(READY).encode(), b"\n", _filled(echo, b"1"))
    (largest, size_words), (deepest, depth_words) = stated("Request body"), stated("JSON nesting")
    probes.world.watch(process)
    await probes.refused("a gigabyte line on stdin", size_words, send(*filler(1 << 30)))
    for depth in deepest - _depth(echo) + 1, 300, ABSURD:
        await probes.refused(f"nesting of {depth} on stdin", depth_words, send(_filled(echo, nested(depth))))
    for value in nested(deepest - _depth(echo)), b'"%b"' % (b"a" * (largest - MARGIN)):
        expect(await send(_filled(echo, value)), Said("ran hi"), "a line just under the limits")


def _peak_megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) >> 10


async def limits(world: World, scale: float) -> str:
    world.start()
    probes = Probes(world)
    for probe in _requests, _head, _providers, _children_and_store:
        await probe(probes)
    world.expect_no_traceback()
    peak = _peak_megabytes(world.process.pid)
    await _stdio(probes)
    return f"{len(probes.costs)} refusals, each within {max(probes.costs):.1f} s of CPU; at most {peak} MiB"
