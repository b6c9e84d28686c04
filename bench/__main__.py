"""The benchmark's command line."""

import os
import platform
import re
import shutil
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import click
import msgspec
from rich.console import Console
from rich.markdown import Markdown

from . import chart, peers, report, routers
from .measure import measure
from .peers import ROOT
from .results import Cell, Results
from .workloads import ALL

PAGE = ROOT / "docs/performance.md"
BEGIN, END = "<!-- written by the benchmark -->\n", "\n\n<!-- end -->"
ISOLATED = "BENCH_ISOLATED"


@click.command()
@click.option("--router", "-r", multiple=True, type=click.Choice(routers.TITLES), help="Default: all.")
@click.option("--workload", "-w", multiple=True, help="A name or a pattern, such as '*agent'. Default: all.")
@click.option("--seconds", type=click.FloatRange(0.1, 30), default=0.3, help="The length of each round.")
@click.option("--json", "path", type=Path, default=ROOT / "build/bench.json", help="Where the results go.")
@click.option("--saved", is_flag=True, help="Measure nothing, and report the results already in that file.")
@click.option("--write-docs", is_flag=True, help="Rewrite the tables and the chart of docs/performance.md.")
def main(
    router: tuple[str, ...],
    workload: tuple[str, ...],
    seconds: float,
    path: Path,
    saved: bool,
    write_docs: bool,
) -> None:
    """Time the reference beside its peers. Fails if the reference gives a wrong reply."""
    if saved:
        results = msgspec.json.decode(path.read_bytes(), type=Results)
    else:
        patterns = workload or ["*"]
        workloads = [ALL[name] for name in ALL if any(fnmatchcase(name, each) for each in patterns)]
        if not workloads:
            raise click.ClickException(f"no workload has such a name. They are: {' '.join(ALL)}")
        try:
            contenders = [routers.contender(name) for name in router or routers.TITLES]
        except peers.Unavailable as error:
            raise click.ClickException(f"{error}, or leave it out with --router") from None
        _isolate()
        results = Results(_machine())
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            measure(contenders, workloads, seconds, results)
        finally:
            path.write_bytes(msgspec.json.encode(results))
    table = report.markdown(results)
    Console().print(Markdown(table))
    if any(cells.get("reference", Cell()).failure for cells in results.cells.values()):
        sys.exit(1)
    if write_docs:
        _write_docs(results, table)


def _write_docs(results: Results, table: str) -> None:
    measured = {name for cells in results.cells.values() for name in cells}
    if results.cells.keys() != ALL.keys() or measured != routers.TITLES.keys():
        raise click.ClickException("the page shows every router and workload, so it needs a full run")
    before, _, rest = PAGE.read_text().partition(BEGIN)
    PAGE.write_text(f"{before}{BEGIN}{table}{END}{rest.partition(END)[2]}")
    PAGE.with_suffix(".svg").write_text(chart.svg(results) + "\n")


def _isolate() -> None:
    """Start again with no network but loopback: Portkey takes no bind address."""
    if ISOLATED in os.environ:
        return
    if missing := [program for program in ("wrk", "unshare", "ip") if not shutil.which(program)]:
        raise click.ClickException(f"the benchmark needs Linux, and {', '.join(missing)} on PATH")
    argv = [*peers.LOOPBACK_ONLY, sys.executable, *sys.orig_argv[1:]]
    os.execvpe(argv[0], argv, os.environ | {ISOLATED: "1"})


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, Linux, Python {platform.python_version()}"


main()
