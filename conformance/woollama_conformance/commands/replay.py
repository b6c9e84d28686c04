"""`replay`: play saved scenarios on one router."""

from pathlib import Path
from typing import Any

import click

from .. import files
from ..contract import CLAUSES
from ..differential import show
from ..differential.compare import unmet
from ..differential.play import playable_areas, playing
from ..differential.scenario import Scenario
from ..reports import terminal
from .targets import choose, target_options


@click.command()
@click.argument(
    "paths", metavar="FILE_OR_DIR...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@target_options
def replay(paths: tuple[Path, ...], **given: Any) -> None:
    """Play scenarios that `diff` saved. Exits with 0 if all pass, 1 if not, and 2 if there is no verdict."""
    found = [file for path in paths for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path])]
    scenarios = {file: files.read(file, Scenario) for file in found}
    if not scenarios:
        raise files.NoVerdict(f"there is no .json file in {', '.join(map(str, paths))}")
    choice = choose(given, "all")
    areas = playable_areas(choice.target, choice.claim)
    claimed = {file: each for file, each in scenarios.items() if {step.area for step in each.steps} <= areas}
    if not claimed:
        raise files.NoVerdict("each of these scenarios needs something that the target does not claim")
    screen, failed = terminal.console(), 0
    with choice.launching() as launch, playing(launch) as router:
        for file, scenario in claimed.items():
            if difference := next(unmet(scenario, router(scenario.steps)), None):
                failed += 1
                number, aspect, received, expected = difference
                title = f"FAILED {file}: {aspect}, in step {number + 1}"
                sides = {"received": received, "expected": expected}
                show.story(screen, title, CLAUSES[scenario.clause], scenario.steps, sides)
    left_out = f", {len(scenarios) - len(claimed)} not claimed" if claimed != scenarios else ""
    screen.print(
        f"{len(claimed) - failed} passed, {failed} failed{left_out}.",
        style="bold red" if failed else "bold green",
    )
    raise SystemExit(1 if failed else 0)
