"""`diff`: compare two routers on generated scenarios."""

import math
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from .. import files
from ..contract import features_of
from ..oracle import show
from ..oracle.actions import Step
from ..oracle.findings import Baseline
from ..oracle.generate import STEPS, THEMES, Generator
from ..oracle.play.worker import collect_garbage_seldom, working
from ..oracle.reproduce import Reproducer
from ..oracle.scenario import World
from ..oracle.search import Search
from ..reports import terminal
from ..reports.text import printable
from ..target import REFERENCE
from . import options, targets
from .targets import Choice

USUAL_SECONDS = 60


@click.command()
@click.argument("sides", metavar="[TARGET] [OTHER]", nargs=-1)
@targets.target_options
@click.option("--seconds", type=options.SECONDS, metavar="N", help="Stop after this time.  [default: 60]")
@click.option("--scenarios", type=click.IntRange(1), metavar="N", help="Stop after this many, however long.")
@click.option(
    "--seed", type=int, default=lambda: random.randrange(10**6), metavar="N", help="Fix the scenarios."
)
@click.option("--strict", is_flag=True, help="Also count faults that both routers share.")
@click.option("-x", "--exitfirst", "stops_at_first", is_flag=True, help="Stop at the first disagreement.")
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
    stops_at_first: bool,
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
    features, themes = ours.target.claimed & theirs.target.claimed, _themes(ours, theirs)
    generator = _NotingThemes(seed, features, ours.claim.routes or theirs.claim.routes)
    source = baseline or (write_baseline if write_baseline and write_baseline.exists() else None)
    accepted = files.read(source, Baseline).accepted if source else []
    seconds = seconds or (math.inf if scenarios else USUAL_SECONDS)
    with (
        ours.launching() as our_launch,
        working(our_launch) as router,
        theirs.launching() as their_launch,
        working(their_launch) as other,
    ):
        search = Search(router, other, accepted, strict)
        reproducer = Reproducer(search, features, seconds=min(seconds, USUAL_SECONDS) / 2)
        # A run of a given length plays the same scenarios, however slowly its routers start.
        endless = generator.endlessly(themes) if scenarios else generator.endlessly(themes, search.slowness)
        run = _Run(search, reproducer, scenarios or math.inf, seconds, stops_at_first)
        stopped = run.until_the_end(endless)

    screen, findings = terminal.console(), list(reproducer.findings.values())
    show.findings(screen, findings, out)
    screen.print(
        f"{search.scenarios} scenarios of {search.actions} actions on {search.worlds} config(s) "
        f"in {run.seconds_searching:.1f} s with --seed {seed}. "
        f"{generator.coverage.pairs} pairs of features occurred together. "
        f"Set aside: {search.known} differences by the baseline, {len(reproducer.noise)} as noise."
    )
    if unplayed := [name for name in themes if name not in generator.begun]:
        screen.print(f"The run ended before the turn of these themes: {', '.join(unplayed)}.")
    show.noise(screen, [each.sighting for each in reproducer.noise.values()])
    for finding in findings:
        files.write(out / finding.file_name, str(finding.saved))
    if stopped:
        raise files.NoVerdict(stopped)
    if write_baseline:
        files.write(
            write_baseline, Baseline(version=2, accepted=[*accepted, *(each.kind for each in findings)])
        )
        screen.print(printable(f"{write_baseline} now accepts {len(findings)} more kind(s)."))
    elif findings:
        screen.print(f"They disagree, in {len(findings)} kind(s).", style="bold red")
        raise SystemExit(1)
    else:
        screen.print(f"They agree{', apart from the baseline' if search.known else ''}.", style="bold green")


def _both_targets(sides: list[str], given: dict[str, Any]) -> tuple[Choice, Choice]:
    shared = {name: given[name] for name in ("profiles", "features", "timeout", "time_to_start")}
    if all(given[name] is None for name in ("command", "gateway_file", "url")):
        if not sides:
            raise click.UsageError("name the target: a command, a gateway file, or --url")
        given |= targets.as_options(sides.pop(0))
    if len(sides) > 1:
        raise click.UsageError(f"there are more than two targets; is {sides[1]!r} part of a command?")
    ours = targets.choose(given)
    if ours.target.gateway and not sides:
        # The reference has to match whatever the gateway's file lists.
        shared["features"] = sorted(ours.target.claimed & features_of("all"))
    return ours, targets.choose(shared | targets.as_options(sides[0] if sides else REFERENCE))


def _themes(*choices: Choice) -> list[str]:
    """Return the themes that all the targets claim."""
    themes = [
        name
        for name, theme in THEMES.items()
        if all(any(each.claim.includes(area, theme.needs) for area in theme.areas) for each in choices)
    ]
    if not themes:
        raise files.NoVerdict(f"the profiles claim no surface that has scenarios: {', '.join(THEMES)}")
    return themes


class _NotingThemes(Generator):
    """Notes which themes have had a turn. A short run says nothing about the others."""

    begun: frozenset[str] = frozenset()

    def scenario(self, world: World, theme: str, length: int = STEPS, restarts: bool = False) -> list[Step]:
        self.begun |= {theme}
        return super().scenario(world, theme, length, restarts)


@dataclass
class _Run:
    search: Search
    reproducer: Reproducer
    most_scenarios: float
    most_seconds: float
    stops_at_first: bool
    seconds_searching: float = 0

    def until_the_end(self, scenarios: Iterator[tuple[World, list[Step]]]) -> str:
        """Search, then shrink. Return why there is no verdict, or "". The findings so far are always kept."""
        try:
            with terminal.progress() as advance:
                self._search(scenarios, advance)
                if not (self.stops_at_first and self.reproducer.findings):
                    advance(100, 100, f"shrinking {len(self.reproducer.untried)} kinds")
                    self.reproducer.reproduce(self.stops_at_first)
                self.reproducer.confirm()
        except (KeyboardInterrupt, files.NoVerdict) as failure:
            self.search.cancel()
            self.reproducer.keep_the_untried()
            return failure.message if isinstance(failure, files.NoVerdict) else "interrupted"
        return ""

    def _search(
        self, scenarios: Iterator[tuple[World, list[Step]]], advance: Callable[[int, int, str], None]
    ) -> None:
        search, reproducer, began = self.search, self.reproducer, time.monotonic()
        collect_garbage_seldom()
        for number, scenario in enumerate(scenarios, 1):
            search.examine(*scenario)
            if self.stops_at_first and reproducer.untried:
                search.finish()
                reproducer.reproduce(only_one=True)
            self.seconds_searching = time.monotonic() - began
            if self.seconds_searching >= self.most_seconds:
                search.cancel()
            done = max(number / self.most_scenarios, self.seconds_searching / self.most_seconds)
            if done >= 1 or reproducer.findings:
                break
            advance(int(100 * done), 100, f"{search.actions} actions, {len(search.suspects)} kinds")
        search.finish()
        self.seconds_searching = time.monotonic() - began
