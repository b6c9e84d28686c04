"""Holds other routers to their baselines, in which every known failure has a note."""

import shlex
import shutil
import socket
import tempfile
from pathlib import Path

import click

from bench.peers import GATEWAYS, PEERS, Unavailable, program, search_path
from woollama_conformance import files
from woollama_conformance.reports.text import printable
from woollama_conformance.verdict.ids import is_finding
from woollama_conformance.verdict.results import Report

from .builds import ROOT, judged

BASELINES = ROOT / "examples/baselines"
WOOLLAMAS = ("woollama", "woollamad")
# They leave dozens of cases waiting, so most workers are idle most of the time.
WOOLLAMA_OPTIONS = ("-n", "6", "--timeout", "8", "--start-timeout", "60")
LOOPBACK_ONLY = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def _has_ipv6() -> bool:
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def _woollama(name: str, *options: str) -> Report:
    # Without IPv6 any router is right to exit on such an address, so its entry would go stale.
    selection = () if _has_ipv6() else ("-k", "not test_ipv6_loopback")
    with tempfile.TemporaryDirectory() as empty:
        # The Python router loads every root certificate anew for each request, and no fake speaks TLS.
        distrust = ["env", f"SSL_CERT_DIR={empty}"] if name == "woollama" else []
        return judged(shlex.join([*distrust, str(program(name))]), *WOOLLAMA_OPTIONS, *selection, *options)


def _gateway(name: str, *options: str) -> Report:
    # Several take no bind address, look for updates, or ignore the proxy variables that keep others offline.
    if not (shutil.which("unshare") and shutil.which("ip")):
        raise Unavailable("it runs only in a network namespace, which needs unshare and ip on PATH")
    under = [*LOOPBACK_ONLY, "env", f"PATH={search_path(name)}"]
    return judged(GATEWAYS / f"{name}.toml", *options, under=under)


def _breaches(report: Report) -> list[str]:
    lines = [f"{stale.id}: {stale.why}" for stale in report.stale]
    for case in report.cases:
        if case.failure and case.outcome == "failed":
            was = f" (was: {case.failure.baseline_reason})" if case.failure.baseline_reason else ""
            lines.append(f"{case.clause} {case.id}: {case.failure.reason}{was}")
        elif case.failure and not case.failure.note:
            lines.append(f"{case.clause} {case.id}: its entry needs a note")
    return lines + report.stopped.splitlines()


def _row(name: str, report: Report) -> str:
    failing = [case for case in report.cases if case.failure]
    wire = sum(is_finding(case.id) for case in failing)
    must = sum(case.level == "MUST" and not is_finding(case.id) for case in failing)
    counts = [report.summary.passed, must, len(failing) - must - wire, wire, round(report.seconds)]
    return _columns(name, *counts)


def _columns(name: str, *cells: object) -> str:
    return f"{name:12}{''.join(f'{cell:>14}' for cell in cells)}"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(PEERS)))
@click.option("--rewrite", is_flag=True, help="Write the baselines anew. A note lasts as long as its reason.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A folder for the reports.")
def peers(names: tuple[str, ...], rewrite: bool, keep: Path | None) -> None:
    """Judge other routers, by default the two woollamas, against examples/baselines."""
    click.echo(_columns("router", "passed", "failed MUST", "failed SHOULD", "wire findings", "seconds"))
    broken = False
    for name in names or WOOLLAMAS:
        file = BASELINES / f"{name}.json"
        baseline = (
            [f"--write-baseline={file}"] if rewrite else [f"--baseline={file}"] if file.exists() else []
        )
        try:
            report = (_woollama if name in WOOLLAMAS else _gateway)(name, "--strict", *baseline)
        except (Unavailable, RuntimeError) as error:
            click.echo(f"{name:12}was not judged: {error}")
            broken = True
            continue
        found = _breaches(report)
        click.echo("\n    ".join([_row(name, report), *map(printable, found)]))
        broken |= bool(found)
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            files.write(keep / f"{name}.json", report)
    raise SystemExit(broken)
