"""Measures the CPU time and the memory of a router, with all its processes but the tool server."""

import ctypes
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

from .programs import CHILD


def _processes(pid: int) -> Iterator[psutil.Process]:
    root = psutil.Process(pid)
    for process in root, *root.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if CHILD[-1] not in process.cmdline():
                yield process


def cpu_clock(pid: int) -> Callable[[], float]:
    """Return a clock of CPU seconds. It reads each process's own, since /proc counts only in hundredths."""
    clocks = []
    for process in _processes(pid):
        ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock := ctypes.c_int()))
        clocks.append(clock.value)
    return lambda: sum(map(time.clock_gettime, clocks))


def megabytes(pid: int) -> float:
    return sum(int(process.memory_info().rss) for process in _processes(pid)) / (1 << 20)
