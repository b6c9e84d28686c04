"""Gives the router more work than its limits allow. It must queue or refuse, and then recover by itself."""

import asyncio
import json
import resource
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import aiohttp

from .client import CHAT, ECHO, Said, call, chat, user
from .limits import stated
from .world import Unsteady, World, expect, until

LARGE_REQUESTS = 24
LARGE_REQUEST_BYTES = 20 << 20
SPARE_DESCRIPTORS = 40
SLOW_CLAUDE = """#!/bin/sh
read line
touch "$HOME/claude.$$"
until [ -e "$HOME/released" ]; do sleep 0.2; done
echo '{"type": "result", "is_error": false, "result": "done", "session_id": "s"}'
"""


async def _expect_service(world: World, when: str) -> None:
    expect(await chat(world, "hi", model="fake/m"), Said("hi"), f"a chat {when}")
    expect(await call(world, "hi", ECHO), Said("ran hi"), f"an MCP call {when}")


async def _large_bodies(world: World) -> str:
    backend, padding = world.backend, b"a" * LARGE_REQUEST_BYTES

    def body(number: int) -> bytes:
        fields = {"model": "fake/m", "messages": user(f"held {number}"), "x": "@"}
        return json.dumps(fields).encode().replace(b"@", padding)

    asking = [asyncio.ensure_future(world.send("POST", CHAT, body(n))) for n in range(LARGE_REQUESTS)]
    await until(
        "each large request to be held or refused",
        lambda: len(backend.open) + sum(task.done() for task in asking) == LARGE_REQUESTS,
    )
    held, megabytes = len(backend.open), (await world.census()).megabytes
    if not 0 < held * LARGE_REQUEST_BYTES <= stated("Bodies of all open requests")[0]:
        raise Unsteady(f"the large requests that are served at once are {held}")
    await _expect_service(world, "beside large requests")
    backend.released.set()
    outcomes = [(reply.status, "retry-after" in reply.headers) for reply in await asyncio.gather(*asking)]
    expect(outcomes.count((200, False)), held, "large requests that got 200")
    expect(outcomes.count((503, True)), LARGE_REQUESTS - held, "large requests that got 503 and Retry-After")
    return f"{held} of {LARGE_REQUESTS} requests of 20 MiB served at once in {megabytes} MiB"


@contextmanager
def _few_descriptors(world: World) -> Iterator[None]:
    soft, hard = resource.prlimit(world.process.pid, resource.RLIMIT_NOFILE)
    few = world.process.num_fds() + SPARE_DESCRIPTORS
    resource.prlimit(world.process.pid, resource.RLIMIT_NOFILE, (few, hard))
    yield
    resource.prlimit(world.process.pid, resource.RLIMIT_NOFILE, (soft, hard))


async def _unfinished_connections(world: World) -> str:
    """Take every descriptor with connections that never finish a request, and never close them."""
    host, _, port = world.router.address.partition(":")
    with _few_descriptors(world), ExitStack() as stack:
        closings = []
        for number in range(2 * SPARE_DESCRIPTORS):
            reader, writer = await asyncio.open_connection(host, port)
            stack.callback(writer.close)
            writer.write(b"POST /mcp HTTP/1.1\r\n" if number % 2 else b"")
            closings.append(reader.read())
        closed = asyncio.gather(*closings, return_exceptions=True)
        with suppress(aiohttp.ClientError):
            await call(world, "hi", ECHO)  # This one may fail, but must not break the next.
        await until("unfinished connections to be closed", closed.done, 20)
        await _expect_service(world, "after descriptors ran out")
    return f"{len(closings)} unfinished connections closed"


async def _claude_programs(world: World) -> str:
    most, home = stated("`claude` programs")[0], world.box.home
    (world.box.bin_dir / "claude").write_text(SLOW_CLAUDE)

    def ask_many() -> asyncio.Future[list[Said]]:
        return asyncio.gather(*(chat(world, "hi", model="woollama/claude") for _ in range(2 * most)))

    asking = ask_many()
    await until("claude to start", lambda: len(list(home.glob("claude.*"))) >= most)
    await asyncio.sleep(2)  # Time for any more to start.
    running = len(list(home.glob("claude.*")))
    (home / "released").touch()
    expect(await asking, [Said("done")] * 2 * most, "the answers, also of those that waited")
    expect(running, most, "claude programs at once")

    with _few_descriptors(world):  # The connections are still open, so only the launches run short.
        failures = [said.error for said in await ask_many() if said.error]
    expect([error for error in failures if "Too many open files" not in error], [], "other failures")
    return f"{running} claude programs at once, and {len(failures)} launches short of descriptors"


async def overload(world: World, scale: float) -> str:
    world.start()
    await _expect_service(world, "at the start")
    await world.drop_connections()
    await asyncio.sleep(0.5)
    descriptors = world.process.num_fds()
    figures = []
    for check in _large_bodies, _unfinished_connections, _claude_programs:
        figures.append(await check(world))
        await world.drop_connections()
        await until("every descriptor to be given back", lambda: world.process.num_fds() <= descriptors, 10)
    scratch = Path(world.process.environ()["TMPDIR"])
    await until("claude's folders to be removed", lambda: not any(scratch.glob("woollama-claude-*")), 10)
    world.expect_no_traceback()
    return "; ".join(figures)
