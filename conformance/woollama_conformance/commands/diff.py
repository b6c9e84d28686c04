"""`diff`: compare two routers on generated scenarios."""

import random
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from hypothesis.configuration import set_hypothesis_home_dir
from rich.console import Console

from .. import files
from ..contract import DEFAULT_PROFILE, claimed_areas
from ..differential import show
from ..differential.generate import generate
from ..differential.play import playing
from ..differential.scenario import Steps
from ..differential.search import Baseline, Finding, Search
from ..reports import terminal
from ..reports.text import printable
from . import options

USUAL_SECONDS = 60
SHARES = 10
"""No one disagreement gets more of the time than one part in so many."""


@click.command()
@click.argument("command", metavar="CMD", callback=options.router_command)
@click.argument("other", metavar="[OTHER_CMD]", required=False, callback=options.router_command)
@options.profiles
@click.option("--seconds", type=options.SECONDS, metavar="N", help="Stop after this time.  [default: 60]")
@click.option("--scenarios", type=click.IntRange(1), metavar="N", help="Stop after this many, however long.")
@click.option(
    "--seed", type=int, default=lambda: random.randrange(10**6), metavar="N", help="Fix the scenarios."
)
@click.option("--strict", is_flag=True, help="Also count faults that both routers share.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="disagreements",
    metavar="DIR",
    help="Where each disagreement is saved.  [default: disagreements]",
)
@click.option("--baseline", type=options.FILE, help="Accept the disagreements that this file lists.")
@click.option("--write-baseline", type=options.FILE, help="Accept this run's too, and list them here.")
@options.patience
@options.time_to_start
def diff(
    command: str,
    other: str,
    profiles: tuple[str, ...],
    seconds: float | None,
    scenarios: int | None,
    seed: int,
    strict: bool,
    out: Path,
    baseline: Path | None,
    write_baseline: Path | None,
    patience: float,
    time_to_start: float,
) -> None:
    """Compare CMD with OTHER_CMD, by default the reference, on generated scenarios.

    Exits with 0 if they agree, 1 if they do not, and 2 if there is no verdict.
    """
    areas = claimed_areas(profiles or [DEFAULT_PROFILE])
    source = baseline or (write_baseline if write_baseline and write_baseline.exists() else None)
    accepted = files.read(source, Baseline).accepted if source else []
    seconds = seconds or (None if scenarios else USUAL_SECONDS)
    with (
        playing(command, patience, time_to_start) as router,
        playing(other, patience, time_to_start) as oracle,
        TemporaryDirectory() as caches,
    ):
        set_hypothesis_home_dir(caches)
        search = Search(router, oracle, areas, accepted, (seconds or USUAL_SECONDS) / SHARES, strict)
        began = time.monotonic()
        cut_short = _pursue(search, islice(generate(areas, seed), scenarios), scenarios, seconds)
        took = time.monotonic() - began

    screen = terminal.console()
    _tell(screen, search.findings, out)
    screen.print(f"{search.scenarios} scenarios in {took:.1f} s, with --seed {seed}.")
    screen.print(f"New kinds: {len(search.findings)}. Accepted: {search.known}. Noise: {search.noise}.")
    if cut_short or not search.scenarios:
        raise files.NoVerdict(cut_short or "the chosen profiles hold no surface that diff has scenarios for")
    if write_baseline:
        files.write(write_baseline, Baseline(1, [*accepted, *(each.kind for each in search.findings)]))
    agree = bool(write_baseline) or not search.findings
    screen.print("They agree." if agree else "They disagree.", style="bold green" if agree else "bold red")
    raise SystemExit(0 if agree else 1)


def _pursue(search: Search, scenarios: Iterator[Steps], most: int | None, seconds: float | None) -> str:
    """Returns why it had to stop early, if it did. What was found until then is kept."""
    began = time.monotonic()
    with terminal.progress() as advance:
        try:
            for steps in scenarios:
                search.examine(steps)
                done = max(
                    search.scenarios / most if most else 0,
                    (time.monotonic() - began) / seconds if seconds else 0,
                )
                advance(
                    min(int(100 * done), 100),
                    100,
                    f"{search.scenarios} scenarios, {len(search.findings)} kinds",
                )
                if done >= 1:
                    break
        except KeyboardInterrupt:
            return "interrupted"
        except files.NoVerdict as failure:
            return failure.message
    return ""


def _tell(screen: Console, findings: list[Finding], out: Path) -> None:
    """The simplest way to break a clause in an aspect is told in full, and the others by their cause."""
    groups: defaultdict[tuple[str, str, str], list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda each: (each.kind.area, len(each.kind.cause), each.kind.cause)):
        groups[finding.kind.area, finding.kind.aspect, finding.clause.id].append(finding)
    for (area, aspect, _), (first, *others) in groups.items():
        _, _, ours, theirs = first.difference
        show.headline(screen, f"{area}: {aspect}", first.clause)
        show.story(
            screen, first.steps, {"CMD": ours, "OTHER_CMD": theirs, "the script calls for": first.expected}
        )
        screen.print(printable(f"  {_blame(first)}: {_save(first, out)}"))
        for finding in others:
            cause = ", ".join(finding.kind.cause)
            screen.print(printable(f"  {_blame(finding)} with {cause}: {_save(finding, out)}"), style="dim")
        screen.print()


def _blame(finding: Finding) -> str:
    _, _, ours, theirs = finding.difference
    wrong = [name for name, seen in (("CMD", ours), ("OTHER_CMD", theirs)) if seen != finding.expected]
    return f"{' and '.join(wrong)} break{'s' * (len(wrong) == 1)} {finding.clause.id}"


def _save(finding: Finding, out: Path) -> Path:
    """The same disagreement gets the same name in every run."""
    kind = finding.kind
    words = re.sub(r"[^a-z0-9]+", "-", f"{finding.clause.id} {kind.aspect}".lower())[:40].strip("-")
    path = out / f"{words}-{zlib.crc32(repr(kind).encode()):08x}.json"
    files.write(path, str(finding.saved))
    return path
