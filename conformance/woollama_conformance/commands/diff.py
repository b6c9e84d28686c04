"""`diff`: compare two routers on generated scenarios."""

import math
import random
import time
from collections.abc import Iterator
from pathlib import Path

import click

from .. import files
from ..contract import DEFAULT_PROFILE, claimed_areas
from ..differential import show
from ..differential.generate import generate
from ..differential.play import playing
from ..differential.scenario import Steps
from ..differential.search import Baseline, Search
from ..differential.vocabulary import SURFACES
from ..reports import terminal
from ..reports.text import printable
from . import options

USUAL_SECONDS = 60
SHARES = 10
"""Shrinking one disagreement takes at most one part of the time in so many."""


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
    type=click.Path(file_okay=False, writable=True, path_type=Path),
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
    seconds = seconds or (math.inf if scenarios else USUAL_SECONDS)
    with (
        playing(command, patience, time_to_start) as router,
        playing(other, patience, time_to_start) as oracle,
    ):
        search = Search(router, oracle, areas, accepted, min(seconds, USUAL_SECONDS) / SHARES, strict)
        began = time.monotonic()
        stopped = _pursue(search, generate(areas, seed), scenarios or math.inf, seconds)
        took = time.monotonic() - began

    screen = terminal.console()
    show.findings(screen, search.findings, out)
    screen.print(
        f"{search.scenarios} scenarios in {took:.1f} s with --seed {seed}. "
        f"Set aside: {search.known} differences by the baseline, {search.noise} as noise."
    )
    for finding in search.findings:
        files.write(out / finding.file_name, str(finding.saved))
    if stopped:
        raise files.NoVerdict(stopped)
    if write_baseline:
        files.write(write_baseline, Baseline(1, [*accepted, *(each.kind for each in search.findings)]))
        screen.print(printable(f"{write_baseline} now accepts {len(search.findings)} more kind(s)."))
    elif search.findings:
        screen.print(f"They disagree, in {len(search.findings)} kind(s).", style="bold red")
        raise SystemExit(1)
    else:
        screen.print(f"They agree{', apart from the baseline' if search.known else ''}.", style="bold green")


def _pursue(search: Search, scenarios: Iterator[Steps], most: float, seconds: float) -> str:
    """Returns why there is no verdict, if there is none. What was found until then is kept."""
    began = time.monotonic()
    with terminal.progress() as advance:
        try:
            for steps in scenarios:
                search.examine(steps)
                done = min(max(search.scenarios / most, (time.monotonic() - began) / seconds), 1)
                advance(int(100 * done), 100, f"{search.scenarios} scenarios, {len(search.findings)} kinds")
                if done == 1:
                    return ""
        except KeyboardInterrupt:
            return "interrupted"
        except files.NoVerdict as failure:
            return failure.message
    return f"the profiles claim no surface that has scenarios: {', '.join(SURFACES)}"
