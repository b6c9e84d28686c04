"""Holds other routers to their baselines, in which every known failure has a note, and scores them.

A gateway is taken from `$PEER_<NAME>` or `PATH`, or else installed under `.nox/routers`. The gateways of
examples/gateways are judged in a network namespace, which needs `unshare` and `ip`. To be installed, nginx
and aichat need `micromamba`, CLIProxyAPI needs Go, and those from npm need Node.

`nox -s peers -- litellm --rewrite` writes one baseline anew. Its notes are kept, and a new entry needs one.

The Python woollama gates CI, so its run leaves out the generated sessions, which take minutes on it. CI adds
`--quick`, which also leaves out the cases on config, lifecycle, access and the state file.
"""

import shlex
import shutil
import socket
import tempfile
from pathlib import Path

import click
from msgspec.structs import replace

from bench.peers import GATEWAYS, HOME, LOOPBACK_ONLY, PEERS, WOOLLAMAS, Unavailable, program, search_path
from woollama_conformance import files
from woollama_conformance.reports.scoreboard import Score
from woollama_conformance.reports.text import printable
from woollama_conformance.verdict.results import Report

from . import scoreboard
from .builds import ROOT, judged

BASELINES = ROOT / "examples/baselines"
REPORTS = ROOT / ".nox/peer-reports"
# They leave dozens of cases waiting, so most workers are idle most of the time.
WOOLLAMA_OPTIONS = ("-n", "6", "--timeout", "8", "--start-timeout", "60")
# Nearly every case in these files starts a router of its own, which takes the Python woollama seconds.
MANY_LAUNCHES = ["test_config.py", "test_lifecycle.py", "test_access.py", "test_state_file.py"]
GATEWAY_OPTIONS = ("-n", "3")


def _has_ipv6() -> bool:
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def _woollama(name: str, quick: bool, *options: str) -> Report:
    # Without IPv6 any router is right to exit on such an address, so its entry would go stale.
    left_out = [] if _has_ipv6() else ["test_ipv6_loopback"]
    if quick:
        left_out += MANY_LAUNCHES
    if name == "woollama":
        # This one gates CI. The generated sessions take minutes on it.
        left_out.append("test_generated.py")
    selection = ("-k", f"not ({' or '.join(left_out)})") if left_out else ()
    with tempfile.TemporaryDirectory() as empty:
        # The Python router loads every root certificate anew for each request, and no fake speaks TLS.
        distrust = ["env", f"SSL_CERT_DIR={empty}"] if name == "woollama" else []
        found = program(name)
        report = judged(shlex.join([*distrust, str(found)]), *WOOLLAMA_OPTIONS, *selection, *options)
    # The Python router cannot be asked for its version, so that is known only for our own copy.
    return replace(
        report, gateway=name, gateway_version=WOOLLAMAS[name] if found.is_relative_to(HOME) else ""
    )


def _gateway(name: str, *options: str) -> Report:
    # Several take no bind address, look for updates, or ignore the proxy variables that keep others offline.
    if not (shutil.which("unshare") and shutil.which("ip")):
        raise Unavailable("it runs only in a network namespace, which needs unshare and ip on PATH")
    under = [*LOOPBACK_ONLY, "env", f"PATH={search_path(name)}"]
    return judged(GATEWAYS / f"{name}.toml", *GATEWAY_OPTIONS, *options, under=under)


def _breaches(report: Report) -> list[str]:
    lines = [f"{stale.id}: {stale.why}" for stale in report.stale]
    for case in report.cases:
        if case.failure and case.outcome == "failed":
            was = f" (was: {case.failure.baseline_reason})" if case.failure.baseline_reason else ""
            lines.append(f"{case.clause} {case.id}: {case.failure.reason}{was}")
        elif case.failure and not case.failure.note:
            lines.append(f"{case.clause} {case.id}: its entry needs a note")
    return lines + report.stopped.splitlines()


def _row(name: str, *cells: object) -> str:
    return f"{name:14}{''.join(f'{cell:>14}' for cell in cells)}"


def _is_held(name: str, rewrite: bool, quick: bool, keep: Path) -> bool:
    """Judge one peer, print its row, keep its report, and say whether it matches its baseline."""
    baseline = f"--{'write-' if rewrite else ''}baseline={BASELINES / name}.json"
    try:
        options = ("--strict", baseline)
        report = _woollama(name, quick, *options) if name in WOOLLAMAS else _gateway(name, *options)
    except (Unavailable, RuntimeError) as error:
        click.echo(f"{name:14}was not judged: {error}")
        return False
    found, score = _breaches(report), Score.of(report.cases)
    row = _row(name, score.passed, score.must, score.should, round(report.seconds))
    click.echo("\n    ".join([row, *map(printable, found)]))
    if not (report.stopped or quick):
        keep.mkdir(parents=True, exist_ok=True)
        files.write(keep / f"{name}.json", report)
    return not found


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(PEERS)))
@click.option("--rewrite", is_flag=True, help="Write the baselines anew. Their notes are kept.")
@click.option("--quick", is_flag=True, help="Leave out most of a woollama's launches, and keep no report.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    default=REPORTS,
    help="The folder for the reports.  [default: .nox/peer-reports]",
)
def peers(names: tuple[str, ...], rewrite: bool, quick: bool, keep: Path) -> None:
    """Judge other routers, by default all of them, against examples/baselines.

    If the folder of reports then holds one for every peer, write docs/scoreboard.md from them.
    """
    click.echo(_row("router", "passed", "failed MUST", "failed SHOULD", "seconds"))
    held = [_is_held(name, rewrite, quick, keep) for name in names or PEERS]
    if all(held) and all((keep / f"{name}.json").exists() for name in PEERS):
        reports = {name: files.read(keep / f"{name}.json", Report) for name in PEERS}
        files.write(scoreboard.PAGE, scoreboard.page(reports))
    raise SystemExit(not all(held))
