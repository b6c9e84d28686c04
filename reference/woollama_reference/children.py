"""Programs that the router starts and talks to in lines. Neither they nor their own children outlive it."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

from .cancellation import uninterrupted

LONGEST_MESSAGE = 32 << 20
GRACE = 1
"""Seconds that a child gets to exit after its input ends, and again after SIGTERM."""
_DESCRIPTORS_FOR_A_LAUNCH = 12
# A small shell runs beside each child, and reads a pipe from the router. The pipe closes when the router
# ends, even by SIGKILL, and the shell then ends the child's whole process group.
WATCHDOG = f'read line; kill -TERM "-$0" && sleep {GRACE} && kill -KILL "-$0"'


class Child:
    def __init__(self, process: Process, watchdog: Process) -> None:
        assert process.stdin
        self._process, self._watchdog, self._input = process, watchdog, process.stdin
        self._exited = asyncio.create_task(process.wait())
        # Its own children could keep its output open, and then nobody would notice that it has exited.
        self._exited.add_done_callback(lambda _: self.signal())

    @property
    def output(self) -> asyncio.StreamReader:
        """Return its output, unless that goes elsewhere. A line over LONGEST_MESSAGE raises ValueError."""
        assert self._process.stdout
        return self._process.stdout

    def send(self, line: bytes) -> None:
        if not self._input.is_closing():
            self._input.write(line + b"\n")

    @property
    def unread_bytes(self) -> int:
        """Return how much of what was sent still waits in the router, because the child does not read."""
        return 0 if self._input.is_closing() else self._input.transport.get_write_buffer_size()

    def signal(self, number: int = signal.SIGTERM) -> bool:
        return _signal(self._process, number)

    async def finish(self, timeout: float = GRACE) -> int | None:
        """End its input. Returns its status, if it exits in time."""
        self._input.close()
        await asyncio.wait([self._exited], timeout=timeout)
        return self._process.returncode

    async def end(self, gently: bool) -> None:
        """End its process group. With `gently`, it first gets time to exit because its input has ended."""
        if gently:
            await self.finish()
            self.signal()
            with suppress(TimeoutError):
                async with asyncio.timeout(GRACE):
                    while self.signal(0):  # noqa: ASYNC110 (only a parent can wait for a process)
                        await asyncio.sleep(0.02)
        else:
            self.signal()
            await self.finish()
        self.signal(signal.SIGKILL)
        _signal(self._watchdog, signal.SIGKILL)
        await asyncio.wait([self._exited, asyncio.create_task(self._watchdog.wait())], timeout=GRACE)


@asynccontextmanager
async def running(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: str | None,
    gently: bool,
    stderr: int | None = None,
    stdout: int = PIPE,
) -> AsyncIterator[Child]:
    starting = asyncio.create_task(_start(command, env, cwd, stdout, stderr))
    try:
        yield await uninterrupted(starting)
    finally:
        if not starting.exception():
            await uninterrupted(starting.result().end(gently))


async def _start(
    command: Sequence[str], env: Mapping[str, str], cwd: str | None, stdout: int, stderr: int | None
) -> Child:
    launch = partial(_launch, stdin=PIPE, start_new_session=True)
    process = await launch(*command, stdout=stdout, stderr=stderr, env=env, cwd=cwd, limit=LONGEST_MESSAGE)
    watch = ["/bin/sh", "-c", WATCHDOG, str(process.pid)]
    try:
        return Child(process, await launch(*watch, stdout=DEVNULL, stderr=DEVNULL, env={"PATH": os.defpath}))
    except OSError:
        _signal(process, signal.SIGKILL)
        raise


async def _launch(*command: str, **options: Any) -> Process:
    """Start a process. If descriptors run out half-way, uvloop leaks those it has opened, so check first."""
    with ExitStack() as spares:
        for _ in range(_DESCRIPTORS_FOR_A_LAUNCH):
            spares.callback(os.close, os.open(os.devnull, os.O_RDONLY))
    return await asyncio.create_subprocess_exec(*command, **options)


def _signal(leader: Process, number: int) -> bool:
    """Signal a whole process group. Returns whether any of it was left."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, number)
        return True
    return False
