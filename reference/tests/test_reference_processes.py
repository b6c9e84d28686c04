import asyncio
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
import uvloop

from woollama_reference import children
from woollama_reference.cancellation import uninterrupted


def running_with(mark):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] if process.environ().get("MARK") == mark else []
    return found


def test_no_sdk_is_imported_at_start():
    program = "import sys, woollama_reference.cli, woollama_reference.serving.router; print(*sys.modules)"

    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert {"mcp", "mcp_types", "pydantic", "httpx2", "anthropic"} & {*imported} == set()


def test_work_outlasts_any_number_of_cancellations():
    async def run():
        work = asyncio.get_running_loop().create_future()
        waiting = asyncio.create_task(uninterrupted(work))
        for _ in range(3):
            await asyncio.sleep(0)
            waiting.cancel()
        await asyncio.sleep(0)
        assert (waiting.done(), work.done()) == (False, False)
        work.set_result(None)
        with pytest.raises(asyncio.CancelledError):
            await waiting

    asyncio.run(run())


@pytest.mark.parametrize("steps", range(1, 9))
def test_a_cancellation_at_any_step_of_a_launch_leaves_no_process(tmp_path, steps):
    env = {"PATH": os.defpath, "MARK": str(tmp_path)}

    async def use():
        async with children.running(["/bin/sh", "-c", "sleep 20 & wait"], env, None, gently=False):
            await asyncio.Event().wait()

    async def run():
        task = asyncio.create_task(use())
        for _ in range(steps):
            await asyncio.sleep(0)
            while len(running_with(env["MARK"])) == 1:  # The loop is held until the shell has its child.
                pass
        task.cancel()
        await asyncio.wait([task])

    uvloop.run(run())

    deadline = time.monotonic() + 5  # A signal takes a moment to act.
    while running_with(env["MARK"]):
        assert time.monotonic() < deadline


def test_a_cancellation_does_not_cut_a_gentle_end_short(tmp_path):
    script = "trap 'echo saved > state; exit' TERM; cat; echo ended; sleep 20 & wait"

    async def run():
        async def use():
            async with children.running(
                ["/bin/sh", "-c", script], {"PATH": os.defpath}, tmp_path, True
            ) as child:
                started.set_result(child)

        started = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(use())
        assert await (await started).output.readline() == b"ended\n"
        task.cancel()
        await asyncio.wait([task])

    uvloop.run(run())

    assert (tmp_path / "state").read_text() == "saved\n"
