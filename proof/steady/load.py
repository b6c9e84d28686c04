"""Checks the router under load: many streams, much mixed traffic, and clients that do not read."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from itertools import count, cycle
from operator import add

from .backend import Json
from .client import (
    CHAT,
    CONVERSATIONS,
    ECHO,
    MCP,
    NATIVE,
    RESPONSES,
    Ask,
    Said,
    answer_to,
    call,
    model_routes,
    respond,
    session,
    user,
)
from .world import Census, Unsteady, World, expect, until

CLIENTS = 32
ROUNDS = 5
FAULTS = ("refused", "cut", "garbled")
FATES = (*["sound"] * 15, *FAULTS, "held", "left")
"""What may happen to a request.

A client disconnects from a `held` request once the backend has it, and from a `left` one at any moment.
"""

SPARE_BLOCKS = 3000
SPARE_MEGABYTES = 64
"""The allocators keep some of what was freed: glibc is told to keep 32 MiB, and Python keeps its arenas."""
POOL_SWEEP = 35
"""Seconds until aiohttp, which sweeps every 15, has forgotten the connections that were closed."""
READ_AHEAD = 32 << 20
"""The kernel's buffers on two connections hold most of this."""


class Traffic:
    def __init__(self, world: World) -> None:
        self._world = world
        self._random = random.Random(0)
        self._serials = count()
        self.fates = Counter[str]()

    async def run(self, requests: int) -> None:
        goal = self.fates.total() + requests

        async def client() -> None:
            while self.fates.total() < goal:
                await self._random.choice(
                    [*[self._stateless] * 12, self._conversation, self._mcp, self._mcp]
                )()

        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    async def _stateless(self) -> None:
        route, ask = self._random.choice(list(model_routes(self._random.random() < 0.5).items()))
        await self._one(route, ask, partial(answer_to, route))

    async def _conversation(self) -> None:
        id = (await self._world.send("POST", CONVERSATIONS, {"model": "fake/m"})).json["id"]
        kept = ""
        for stream in False, True, False:
            ask = partial(respond, conversation=id, stream=stream)
            prompt = await self._one("turn", ask, partial(add, kept))
            if prompt.startswith("left"):
                break  # The turn may or may not have been kept.
            kept += f"{prompt}|" if prompt.startswith("sound") else ""
        expect((await self._world.send("DELETE", f"{CONVERSATIONS}/{id}")).status, 200, "a deletion")

    async def _mcp(self) -> None:
        headers = await session(self._world) if self._random.random() < 0.3 else {}
        if self._random.random() < 0.5:
            await self._one(
                "MCP chat", partial(call, tool="chat", in_session=headers), partial(answer_to, "chat")
            )
        else:
            fates = (*["sound"] * 7, "tool-fails", "tool-stalls", "left")
            await self._one("MCP tool", partial(call, tool=ECHO, in_session=headers), "ran {}".format, fates)
        if headers:
            expect((await self._world.send("DELETE", MCP, **headers)).status, 200, "the end of a session")

    async def _one(
        self, route: str, ask: Ask, answer: Callable[[str], str], fates: tuple[str, ...] = FATES
    ) -> str:
        self.fates[fate := self._random.choice(fates)] += 1
        # Too long for the string cache of the MCP SDK's parser, which would pass for a leak.
        prompt = f"{fate} {next(self._serials)}.".ljust(65, ".")
        asking = asyncio.ensure_future(ask(self._world, prompt))
        if fate == "held":
            await until(f"{prompt} to arrive", lambda: prompt in self._world.backend.open or asking.done())
        elif fate in ("left", "tool-stalls"):
            await asyncio.wait([asking], timeout=self._random.random() / 20)
        if fate in ("held", "left", "tool-stalls") and asking.cancel():
            return prompt
        said, what = await asking, f"the reply to {prompt} ({route})"
        if fate in ("sound", "left"):
            expect(said, Said(answer(prompt)), what)
        elif said.answer is not None or not said.error or (fate == "refused" and prompt not in said.error):
            raise Unsteady(f"{what} should be its own failure, and is {said}")
        return prompt


async def _at_rest(world: World) -> Census:
    """Count the router's resources once it is idle.

    Idle connections are closed first, as their number varies.
    """
    await until("the router to disconnect from its backend", lambda: not world.backend.open, 10)
    await world.drop_connections()
    now = await world.census()
    while True:
        await asyncio.sleep(0.5)
        before, now = now, await world.census()
        if (now.tasks, now.descriptors) == (before.tasks, before.descriptors):
            return now


async def _leaves_nothing(
    world: World, work: Callable[[int], Awaitable[None]], warm_up: int, size: int
) -> str:
    """Do some work after a warm-up, and fail if the router then holds more resources than before."""
    world.start()
    await work(warm_up)
    before = await _at_rest(world)
    await work(size)
    allowed = Census(0, 0, SPARE_BLOCKS, 0, 0, SPARE_MEGABYTES)
    deadline = time.monotonic() + POOL_SWEEP
    while True:
        after = await _at_rest(world)
        world.expect_no_traceback()
        counts = list(zip(Census._fields, before, after, allowed, strict=True))
        change = ", ".join(f"{name} {a:,} → {b:,}" for name, a, b, _ in counts)
        if all(b - a <= spare for _, a, b, spare in counts):
            return change
        if time.monotonic() > deadline:
            raise Unsteady(f"something is left over: {change}")


async def streams(world: World, scale: float) -> str:
    """Hold many streams open at once. A third then disconnect, and each of the others must get its answer."""
    size, peaks = round(1000 * scale), []

    async def hold(size: int) -> None:
        routes, backend = cycle(model_routes(stream=True).items()), world.backend
        backend.released.clear()
        prompts = {f"held {n}.": route for n, route in zip(range(size), routes, strict=False)}
        asking = [asyncio.ensure_future(ask(world, prompt)) for prompt, (_, ask) in prompts.items()]
        await until("every stream to be open", lambda: len(backend.open) == size)
        peaks.append(await world.census())
        for task in asking[::3]:
            task.cancel()
        await until("the router to pass on each disconnect", lambda: len(backend.open) == size * 2 // 3, 20)
        backend.released.set()
        for (prompt, (route, _)), task in zip(prompts.items(), asking, strict=True):
            if not task.cancelled():
                expect(await task, Said(answer_to(route, prompt)), f"the reply to {prompt} ({route})")

    change = await _leaves_nothing(world, hold, 24, size)
    return f"{size:,} streams open at once in {peaks[-1].megabytes} MiB; {change}"


async def mixed(world: World, scale: float) -> str:
    """Send traffic on every route, with disconnects, backend faults, and a tool server that dies."""
    traffic = Traffic(world)

    async def rounds(requests: int) -> None:
        traffic.fates.clear()
        for _ in range(ROUNDS):
            expect((await call(world, "tool-dies", ECHO)).answer, None, "a call that its server died in")
            await traffic.run(requests // ROUNDS)
        expect(world.backend.threads, {}, "the store, once every conversation is deleted")

    change = await _leaves_nothing(world, rounds, 1000, round(100_000 * scale))
    fates = traffic.fates
    disconnects = fates["held"] + fates["left"] + fates["tool-stalls"]
    faults = fates.total() - fates["sound"] - disconnects
    return f"{fates.total():,} requests, {disconnects:,} set to disconnect, {faults:,} faults; {change}"


async def slow_readers(world: World, scale: float) -> str:
    """Check that a client which reads nothing of an endless stream holds back only its own backend."""
    world.start()
    sent = world.backend.sent
    requests: list[tuple[str, Json]] = [
        (CHAT, {"model": "fake/m", "messages": user("endless passthrough")}),
        (CHAT, {**NATIVE, "messages": user("endless native")}),
        (CHAT, {"model": "woollama/tools", "messages": user("endless recipe")}),
        (RESPONSES, {"model": "fake/m", "input": "endless Responses"}),
    ]
    async with AsyncExitStack() as unread:
        for path, body in requests:
            await unread.enter_async_context(world.open("POST", path, body | {"stream": True}))
        taken = -1
        while sent.total() > taken:
            taken = sent.total()
            for route, ask in [*model_routes(stream=True).items()] * 5:
                expect(
                    await ask(world, "hi"), Said(answer_to(route, "hi")), "a reply beside the slow readers"
                )
            if max(sent.values()) > READ_AHEAD:
                raise Unsteady(f"the router reads on for a client that does not: {dict(sent)}")
        expect(len(world.backend.open), len(requests), "streams still open")
    return f"{len(sent)} unread streams stop after at most {max(sent.values()) / (1 << 20):.1f} MiB each"
