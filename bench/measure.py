"""Runs the workloads, one router at a time."""

import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException
from subprocess import SubprocessError

import psutil

from woollama_conformance.target import Sandbox

from . import load, routers
from .results import Cell, Footprint, Results
from .routers import Contender
from .workloads import ALL, COMPARED, CROWDED, Workload, World

CLIENTS = 64
LONGEST_ROUND = 6
"""Seconds that one request from each of the clients may take together."""


def measure(contenders: Sequence[Contender], workloads: Sequence[Workload], results: Results) -> None:
    with routers.backend() as backend:
        for name in dict.fromkeys(workload.baseline for workload in workloads):
            results.cells[name] = {"direct": _direct(ALL[name], backend, results.seconds)}
        for router in contenders:
            served = [
                w for w in workloads if router.serves(w) and (w in COMPARED or router.name == "reference")
            ]
            for world, via in dict.fromkeys((workload.world, workload.via) for workload in served):
                with routers.sandbox(router, world, backend, via) as box:
                    _run(router, box, [w for w in served if (w.world, w.via) == (world, via)], results)
            if ALL["chat"] in served:  # Last, when the router's files are compiled and cached.
                results.footprints[router.name] = _footprint(router, backend)


def _run(router: Contender, box: Sandbox, workloads: Sequence[Workload], results: Results) -> None:
    if server := box.start() if workloads[0].via == "http" else None:
        routers.settle(server.process.popen.pid)
    for workload in workloads:
        with _cell(results, router.name, workload) as cell:
            if server:
                _over_http(cell, workload, server.address, server.process.popen.pid, results.seconds)
            elif workload.via == "stdio":
                _time(
                    cell, workload, load.over_stdio(box.spawn("mcp", talks=True), workload), results.seconds
                )
            elif router.library:
                _time(cell, workload, load.in_process(*router.library, box.env, workload), results.seconds)


@contextmanager
def _cell(results: Results, router: str, workload: Workload) -> Iterator[Cell]:
    """A failure voids this cell's figures, and the run goes on."""
    cells = results.cells.setdefault(workload.name, {})
    try:
        yield cells.setdefault(router, Cell())
    except (load.Failed, OSError, HTTPException, psutil.Error, SubprocessError) as failure:
        cells[router] = Cell(failure=str(failure) or repr(failure))
    cell = cells[router]
    figures = (f"{s.rate:9.1f}/s {s.cpu:8.3f} ms of CPU" for s in (cell.alone, cell.crowd) if s)
    print(f"{router:10} {workload.name:22}", *figures, ascii(cell.failure)[1:-1], file=sys.stderr)


def _over_http(cell: Cell, workload: Workload, address: str, pid: int, seconds: float) -> None:
    drive = load.over_http(address, pid, workload)
    if (
        workload.name == "chat"
    ):  # It comes first, and Node needs thousands of requests to compile its hot paths.
        drive(8, seconds * 4)
    _time(cell, workload, drive, seconds)
    if workload.baseline == "paced":
        cell.first_token = load.median_first_token(address, workload)
    if workload == CROWDED:
        with ThreadPoolExecutor() as pool:
            turns = pool.submit(drive, 1, seconds * 3)
            cell.bystander = load.over_http(address, pid, ALL["chat"])(1, seconds * 3)
            turns.result()


def _time(cell: Cell, workload: Workload, drive: load.Driver, seconds: float) -> None:
    first = drive(1, seconds / 5)
    # A request that outlasts the whole run has warmed whatever there is to warm.
    cell.alone = first if first.p50 > seconds * 1e3 else drive(1, seconds)
    if workload in COMPARED and cell.alone.cpu * CLIENTS < LONGEST_ROUND * 1e3:
        cell.crowd = drive(CLIENTS, seconds)


def _direct(workload: Workload, backend: str, seconds: float) -> Cell:
    """The same request with no router."""
    first_token = load.median_first_token(backend, workload) if workload.name == "paced" else None
    return Cell(load.over_http(backend, None, workload)(1, seconds), first_token=first_token)


def _footprint(router: Contender, backend: str) -> Footprint:
    """With no tool server. The start is the median of five, or of as many as begin within four seconds."""
    starts: list[float] = []
    with routers.sandbox(router, World(tools=0), backend) as box:
        while len(starts) < 5 and sum(starts) < 4:
            for process in box.processes[-1:]:
                process.end()
            began = time.perf_counter()
            server = box.start()
            load.first_token(server.address, ALL["chat"])
            starts.append(time.perf_counter() - began)
        pid = server.process.popen.pid
        idle = routers.megabytes(pid)
        load.over_http(server.address, pid, ALL["chat"])(CLIENTS, 0.5)
        return Footprint(statistics.median(starts) * 1e3, idle, routers.megabytes(pid))
