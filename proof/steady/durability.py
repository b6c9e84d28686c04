"""Checks that no acknowledged turn is lost when the router is killed, or cannot write its state folder."""

import asyncio
import random
import re
import shlex
import subprocess
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import aiohttp

from .client import CONVERSATIONS, RESPONSES, Said, documents, respond
from .world import Unsteady, World, expect

WRITERS = 6

Acknowledged = dict[str, dict[str, str]]
"""The prompt of each acknowledged response, by conversation and by response id."""


async def _talk(world: World, acknowledged: Acknowledged, serials: "count[int]", draw: random.Random) -> None:
    """Take turns for ever, on new and on old conversations, and note each that is acknowledged."""
    while True:
        prompt = f"turn {next(serials)}"
        if draw.random() < 0.1:
            created = await world.send("POST", CONVERSATIONS, {"model": "fake/m"})
            acknowledged[created.json["id"]] = {}
        old = draw.choice(list(acknowledged)) if acknowledged and draw.random() < 0.9 else None
        turn = {"model": "fake/m", "input": prompt, "store": True, "stream": draw.random() < 0.5}
        last = documents(await world.send("POST", RESPONSES, turn | {"conversation": old}))[-1]
        response = last.get("response", last)
        expect(response.get("status") or response, "completed", f"a turn of {old}")
        acknowledged.setdefault(response["conversation"]["id"], {})[response["id"]] = prompt


async def _expect_listed(world: World, acknowledged: Acknowledged) -> None:
    listing = await world.send("GET", CONVERSATIONS)
    expect(listing.json.get("error"), None, "the list of conversations")
    expect(acknowledged.keys() - {each["id"] for each in listing.json["data"]}, set(), "conversations lost")


async def _expect_whole(world: World, id: str, turns: dict[str, str]) -> None:
    items = (await world.send("GET", f"{CONVERSATIONS}/{id}/items")).json["data"]
    texts = [item["content"][0]["text"] for item in items]
    prompts = texts[::2]
    expect(sorted(set(turns.values()) - set(prompts)), [], f"turns lost from {id}")
    answers = ["|".join(prompts[: at + 1]) for at in range(len(prompts))]
    expect(texts[1::2], answers, f"the answers in {id}")
    for response in turns:
        # The latest is answered, an earlier one is refused as a branch, and only an unknown one is a 404.
        probe = {"previous_response_id": response, "input": "hi", "store": False}
        if (await world.send("POST", RESPONSES, probe)).status not in (200, 400):
            raise Unsteady(f"the response {response} of {id} is forgotten")


async def kills(world: World, scale: float) -> str:
    acknowledged: Acknowledged = {}
    draw, serials, number, mid_write = random.Random(0), count(), round(200 * scale), 0
    for _ in range(number):
        world.start(tools=False)
        await _expect_listed(world, acknowledged)
        talking = [asyncio.create_task(_talk(world, acknowledged, serials, draw)) for _ in range(WRITERS)]
        await asyncio.sleep(draw.uniform(0.02, 0.2))
        world.process.kill()
        for task in talking:
            with suppress(aiohttp.ClientError):
                await task
        world.router.process.wait()
        mid_write += (world.box.state_dir / "conversations.json.new").exists()
    world.start(tools=False)
    await _expect_listed(world, acknowledged)
    for id, turns in acknowledged.items():
        await _expect_whole(world, id, turns)
    if not (total := sum(map(len, acknowledged.values()))):
        raise Unsteady("no turn was ever acknowledged")
    return (
        f"{number} kills, {mid_write} of them with a draft of the state file on disk; "
        f"none lost of {len(acknowledged):,} conversations and {total:,} turns"
    )


async def disk(world: World, scale: float) -> str:
    """Fill the state folder, and then make it read-only. It is a small tmpfs in a mount namespace."""
    folder, launch = world.box.state_dir, world.box.launch
    mounted = shlex.join(["sh", "-c", 'mount -t tmpfs -o size=1m state "$0" && exec "$@"', str(folder)])
    world.box.launch = replace(launch, command=f"unshare --map-root-user --mount {mounted} {launch.command}")
    world.start(tools=False)

    def inside(script: str) -> bytes:
        enter = ["nsenter", "--user", "--mount", "--preserve-credentials", f"--target={world.process.pid}"]
        argv = [*enter, "sh", "-c", f'cd "$0" && {script}', str(folder)]
        return subprocess.run(argv, check=True, stdout=subprocess.PIPE).stdout

    # Each key is a pattern for the cause. SQLite has words of its own for a full disk.
    hardships = {
        "No space left on device|disk is full": ("! cat /dev/zero >filler 2>/dev/null", "rm filler"),
        # A bind mount can be made read-only while the router holds a file beneath it open.
        "Read-only file system": ('mount --bind -o ro "$0" "$0"', 'cd / && umount "$0"'),
    }
    kept = ["first"]
    expect(await respond(world, "first", model="fake/m", key="k"), Said("first"), "the first turn")
    for cause, (begin, end) in hardships.items():
        before = inside("ls; cat *.json"), repr(world.backend.threads)
        inside(begin)
        await _expect_refusals(world, folder, cause)
        inside(end)
        expect((inside("ls; cat *.json"), repr(world.backend.threads)), before, f"the state after: {cause}")
        kept.append(cause)
        expect(await respond(world, cause, key="k"), Said("|".join(kept)), "a turn once that is repaired")
    return "a full and a read-only folder: each change is refused with the cause, and nothing is altered"


async def _expect_refusals(world: World, folder: Path, cause: str) -> None:
    [known] = (await world.send("GET", CONVERSATIONS)).json["data"]
    path = f"{CONVERSATIONS}/{known['id']}"
    errors = [
        (await respond(world, "lost", model="fake/m", key=key, stream=stream)).error
        for key in ("k", "new")
        for stream in (False, True)
    ]
    changes = {CONVERSATIONS: {}, path: {"title": "t"}, f"{path}/items": {"items": [{"content": "lost"}]}}
    errors += [(await world.send("POST", *change)).body.decode() for change in changes.items()]
    vague = [error for error in errors if not re.search(cause, error) or str(folder) not in error]
    expect(vague, [], f"replies that omit: {cause}")
    expect((await world.send("GET", CONVERSATIONS)).json["data"], [known], "the conversations meanwhile")
    expect(await respond(world, "hi", model="fake/m"), Said("hi"), "a stateless request meanwhile")
