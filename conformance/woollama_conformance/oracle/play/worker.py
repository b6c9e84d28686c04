"""Runs players in processes of their own, so that several routers are played at the same time."""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing import get_context, parent_process

from ...interrupts import ENDINGS
from ...target import Launch
from ..actions import Step
from ..scenario import World
from .player import Played, Player

MOST_LANES = 4
"""The most processes that play on one target. More would wait for the process that generates scenarios."""

_players: list[Player] = []
"""In a worker's process, its one player."""


def _begin(launch: Launch) -> None:
    # A signal to the process group reaches the main process too, which ends its workers in good order.
    for number in ENDINGS:
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    _players.append(Player(launch))
    collect_garbage_seldom()
    _run_as_a_batch_job()


def _run_as_a_batch_job() -> None:
    """Let Linux switch less often between this process and the routers that it starts.

    They wake each other many times in each action. In a batch job, the one that wakes waits for its turn.
    """
    if sys.platform == "linux":
        with suppress(OSError):  # A sandbox may forbid it.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def collect_garbage_seldom() -> None:
    """Run the garbage collector less often. Playing makes many small objects, but few cycles."""
    gc.freeze()
    gc.set_threshold(200_000)


def _end_with_the_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _start(world: World) -> float:
    began = time.monotonic()
    _players[0].start(world)
    return time.monotonic() - began


def _play(world: World, steps: list[Step]) -> list[Played]:
    # A comparison does not read the traffic, and sending it to another process would be slow.
    return [replace(each, traffic=[]) for each in _players[0].play(world, steps)]


def _stop() -> None:
    _players[0].close()
    gc.collect()  # A whole world has become garbage.


class Worker:
    """Plays on one target. Each new world goes to the next of its processes, while the others finish theirs.

    A player spends a quarter of its time waiting, so even a small machine gains from a second one.
    """

    def __init__(self, processes: list[ProcessPoolExecutor]) -> None:
        self.lanes = len(processes)
        self._processes = deque(processes)
        self._world: World | None = None

    def start(self, world: World) -> Future[float]:
        return self._process_for(world).submit(_start, world)

    def play(self, world: World, steps: list[Step]) -> Future[list[Played]]:
        return self._process_for(world).submit(_play, world, steps)

    def stop(self) -> None:
        if self._world:
            self._processes[0].submit(_stop)

    def _process_for(self, world: World) -> ProcessPoolExecutor:
        if self._world and world != self._world:
            self.stop()
            self._processes.rotate()
        self._world = world
        return self._processes[0]


@contextmanager
def working(launch: Launch, targets: int = 2) -> Iterator[Worker]:
    """Give a worker with its share of the machine, on which this many targets are played."""
    # A described gateway may need a fixed port, or much of the machine's memory.
    lanes = 1 if launch.gateway else min(max(4, os.cpu_count() or 0) // targets, MOST_LANES)
    with ExitStack() as stack:
        new_process = partial(ProcessPoolExecutor, 1, get_context("spawn"), _begin, (launch,))
        worker = Worker([stack.enter_context(new_process()) for _ in range(lanes)])
        stack.callback(worker.stop)
        yield worker
