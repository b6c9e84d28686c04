"""Runs a player in a process of its own, so that two routers are played on two cores."""

import gc
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context, parent_process

from ...target import Launch
from ..actions import Step
from ..scenario import World
from .player import Played, Player

_players: list[Player] = []
"""In a worker's process, its one player."""


def _begin(launch: Launch) -> None:
    # The main process hears of an interrupt too, and ends its workers in good order.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    _players.append(Player(launch))
    collect_garbage_seldom()


def collect_garbage_seldom() -> None:
    """Playing makes many small objects and few cycles, so the usual collections find little."""
    gc.freeze()
    gc.set_threshold(20_000)


def _end_with_the_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _start(world: World) -> float:
    began = time.monotonic()
    _players[0].start(world)
    return time.monotonic() - began


def _play(world: World, steps: list[Step]) -> list[Played]:
    return _players[0].play(world, steps)


def _stop() -> None:
    _players[0].close()


class Worker:
    def __init__(self, process: ProcessPoolExecutor) -> None:
        self._process = process

    def start(self, world: World) -> Future[float]:
        return self._process.submit(_start, world)

    def play(self, world: World, steps: list[Step]) -> Future[list[Played]]:
        return self._process.submit(_play, world, steps)

    def stop(self) -> None:
        self._process.submit(_stop)


@contextmanager
def working(launch: Launch) -> Iterator[Worker]:
    with ProcessPoolExecutor(1, get_context("spawn"), _begin, (launch,)) as process:
        try:
            yield Worker(process)
        finally:
            process.submit(_stop)
