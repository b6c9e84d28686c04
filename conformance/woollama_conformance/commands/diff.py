"""`diff`: compare two routers on generated scenarios."""

import math
import random
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from .. import files
from ..differential import show
from ..differential.generate import generate
from ..differential.play import playable_areas, playing
from ..differential.scenario import Steps
from ..differential.search import Baseline, Search
from ..differential.vocabulary import SURFACES
from ..reports import terminal
from ..reports.text import printable
from ..target import REFERENCE
from . import options, targets
from .targets import Choice

USUAL_SECONDS = 60
SHARES = 10
"""Shrinking one disagreement takes at most one part of the time in so many."""


@click.command()
@click.argument("sides", metavar="[TARGET] [OTHER]", nargs=-1)
@targets.target_options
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
def diff(
    sides: tuple[str, ...],
    seconds: float | None,
    scenarios: int | None,
    seed: int,
    strict: bool,
    out: Path,
    baseline: Path | None,
    write_baseline: Path | None,
    **given: Any,
) -> None:
    """Compare TARGET with OTHER, by default the reference, on generated scenarios.

    Each is a command, or a gateway file whose name ends in .toml. An option may name the first.

    Exits with 0 if they agree, 1 if they do not, and 2 if there is no verdict.
    """
    ours, theirs = _both_targets(list(sides), given)
    areas = playable_areas(ours.target, ours.claim) & playable_areas(theirs.target, theirs.claim)
    source = baseline or (write_baseline if write_baseline and write_baseline.exists() else None)
    accepted = files.read(source, Baseline).accepted if source else []
    seconds = seconds or (math.inf if scenarios else USUAL_SECONDS)
    with (
        ours.launching() as our_launch,
        playing(our_launch) as router,
        theirs.launching() as their_launch,
        playing(their_launch) as oracle,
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


def _both_targets(sides: list[str], given: dict[str, Any]) -> tuple[Choice, Choice]:
    shared = {name: given[name] for name in ("profiles", "features", "patience", "time_to_start")}
    if all(given[name] is None for name in ("command", "gateway_file", "url")):
        if not sides:
            raise click.UsageError("name the target: a command, a gateway file, or --url")
        given |= targets.as_options(sides.pop(0))
    if len(sides) > 1:
        raise click.UsageError(f"there are more than two targets; is {sides[1]!r} part of a command?")
    return targets.choose(given), targets.choose(
        shared | targets.as_options(sides[0] if sides else REFERENCE)
    )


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
