"""Runs the workloads, one router at a time."""

import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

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
            bare = ALL[name].body | {"model": ALL[name].body["model"].partition("/")[2]}
            _record(results, "direct", replace(ALL[name], body=bare), backend, None)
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
    server = box.start() if workloads[0].via == "http" else None
    if server:
        routers.settle(server.process.popen.pid)
        if ALL["chat"] in workloads:  # Node needs thousands of requests to compile its hot paths.
            load.over_http(server.address, None, ALL["chat"])(8, results.seconds * 4)
    for workload in workloads:
        if server:
            _record(results, router.name, workload, server.address, server.process.popen.pid)
            continue
        if workload.via == "stdio":
            drive = load.over_stdio(box.spawn("mcp", talks=True), workload)
        else:
            assert router.library
            drive = load.in_process(*router.library, box.env, workload)
        _cell(results, router.name, workload, drive)


def _record(results: Results, router: str, workload: Workload, address: str, pid: int | None) -> None:
    drive = load.over_http(address, pid, workload)
    cell = _cell(results, router, workload, drive)
    if workload.baseline == "paced" and not cell.failure:
        cell.first_token = load.median_first_token(address, workload)
    if workload == CROWDED:
        with ThreadPoolExecutor() as pool:
            turns = pool.submit(partial(drive, 1, results.seconds * 3))
            cell.bystander = load.over_http(address, pid, ALL["chat"])(1, results.seconds * 3)
            turns.result()


def _cell(results: Results, router: str, workload: Workload, drive: load.Driver) -> Cell:
    cell = results.cells.setdefault(workload.name, {})[router] = Cell()
    try:
        first = drive(1, results.seconds / 5)
        # A request that outlasts the whole run has warmed whatever there is to warm.
        cell.alone = first if first.p50 > results.seconds * 1e3 else drive(1, results.seconds)
        if workload in COMPARED and router != "direct" and cell.alone.cpu * CLIENTS < LONGEST_ROUND * 1e3:
            cell.crowd = drive(CLIENTS, results.seconds)
    except load.Failed as failure:
        cell.failure = str(failure)
    figures = (f"{s.rate:9.1f}/s {s.cpu:8.3f} ms of CPU" for s in (cell.alone, cell.crowd) if s)
    print(f"{router:10} {workload.name:22}", *figures, ascii(cell.failure)[1:-1], file=sys.stderr)
    return cell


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
