import asyncio
import http.client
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
from woollama_reference.config import Settings
from woollama_reference.serving import sockets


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
        assert not waiting.done()
        assert not work.done()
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


def test_a_log_that_nobody_reads_stops_neither_requests_nor_sigterm(tmp_path):
    (tmp_path / "mcp.json").write_text("{}")
    env = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "WOOLLAMA_CONFIG_DIR"], str(tmp_path))
    env |= {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "woollama_reference"]

    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as router:
        try:
            next(line for line in router.stderr if b"listening on" in line)
            client = http.client.HTTPConnection((tmp_path / "woollama.addr").read_text().strip(), timeout=20)
            for _ in range(600):  # Their lines are twice what a pipe holds.
                client.request("GET", "/" + "a" * 200)
                assert b"not a route" in client.getresponse().read()
            client.close()
            router.terminate()
            assert router.wait(15) == 0
        finally:
            router.kill()


def test_another_users_files_in_a_shared_folder_are_left_alone(tmp_path, monkeypatch):
    (theirs := tmp_path / "woollama.addr").write_text("theirs")
    monkeypatch.setattr(sockets, "_belongs_to_another_user", lambda path: path == theirs)

    with sockets.listening(Settings.from_env({"XDG_RUNTIME_DIR": str(tmp_path)})) as (tcp, *_):
        ours = tmp_path / f"woollama-{os.getuid()}" / "woollama.addr"
        assert ours.read_text().strip() == sockets.address(tcp)

    assert theirs.read_text() == "theirs"
