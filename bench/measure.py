"""Runs the workloads. The routers take turns in short rounds, so that a busy machine slows them alike."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPException

from . import load, routers
from .processes import megabytes
from .results import Cell, Footprint, Results
from .routers import Contender, Running
from .workloads import ALL, Workload

ROUNDS = 3
SLOW_MS = 20
"""A router that needs this much CPU for a request gets one round, since more would take too long."""
WARM_UPS = {"portkey": 30}
"""Node compiles its hot paths only after thousands of requests, so its first warm-up is this much longer."""
SETTLING_SECONDS = 0.3
"""A child that a router has just forked would count with all of the router's memory."""
_FAILURES = (load.Failed, OSError, HTTPException)


def measure(
    contenders: Sequence[Contender], workloads: Sequence[Workload], seconds: float, results: Results
) -> None:
    with ExitStack() as stack:
        backend = stack.enter_context(routers.backend())
        started, first_starts, megabytes_at_start = [], [], []
        for contender in contenders:
            with routers.running(contender, backend) as first:
                first_starts.append(first.seconds_to_start)
                if (listing := ALL["mcp,list"]) in workloads and contender.serves(listing):
                    with suppress(*_FAILURES):  # The figure is then left blank.
                        results.session_kilobytes[contender.name] = load.kilobytes_a_session(first, listing)
            started.append(stack.enter_context(routers.running(contender, backend)))
            time.sleep(SETTLING_SECONDS)
            megabytes_at_start.append(megabytes(started[-1].pid))
        warm_ups = dict(WARM_UPS)
        for workload in workloads:
            serving = [router for router in started if router.contender.serves(workload)]
            results.cells[workload.name] = _compare(serving, workload, seconds, warm_ups)
            results.loads.append(os.getloadavg()[0])
            _show(workload, results.cells[workload.name])
        for router, first_start, at_start in zip(started, first_starts, megabytes_at_start, strict=True):
            # The quicker start counts, since the first one may not find its files in the disk's cache.
            footprint = Footprint(min(first_start, router.seconds_to_start), at_start, megabytes(router.pid))
            results.footprints[router.contender.name] = footprint


def _compare(
    serving: Sequence[Running], workload: Workload, seconds: float, warm_ups: dict[str, int]
) -> dict[str, Cell]:
    cells = {router.contender.name: Cell() for router in serving}
    drivers = {}
    for router in serving:
        name = router.contender.name
        with _noting_failure(cells[name]):
            drivers[name] = load.driver(router, workload)
            drivers[name](seconds * warm_ups.pop(name, 0.5))
    for _ in range(ROUNDS):
        for name, drive in drivers.items():
            cell = cells[name]
            if not cell.failure and (cell.cpu_ms or 0) < SLOW_MS:
                with _noting_failure(cell):
                    cell.samples.append(drive(seconds))
    return cells


@contextmanager
def _noting_failure(cell: Cell) -> Iterator[None]:
    try:
        yield
    except _FAILURES as failure:
        cell.failure = str(failure) or repr(failure)


def _show(workload: Workload, cells: dict[str, Cell]) -> None:
    figures = (
        f"{name} {cell.cpu_ms:.3f}" if cell.cpu_ms else f"{name} {cell.failure!a}"
        for name, cell in cells.items()
    )
    print(f"{workload.name:29}", *figures, sep="  ", file=sys.stderr)
