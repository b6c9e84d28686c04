"""`replay`: play saved scenarios on one router."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from .. import files
from ..contract import CLAUSES
from ..contract.claim import Claim
from ..oracle import show
from ..oracle.data import as_json
from ..oracle.findings import unmet
from ..oracle.play.player import Player
from ..oracle.scenario import Scenario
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
    claimed = {file: each for file, each in scenarios.items() if _is_claimed(each, choice.claim)}
    if not claimed:
        raise files.NoVerdict("each of these scenarios needs something that the target does not claim")
    screen, failed = terminal.console(), 0
    with choice.launching() as launch, closing(Player(launch)) as player:
        # Scenarios with the same config share a router.
        for file, scenario in sorted(claimed.items(), key=lambda each: as_json(each[1].world)):
            if wrong := next(unmet(scenario, player.play(scenario.world, scenario.steps)), None):
                failed += 1
                number, aspect, received, expected = wrong
                title = f"FAILED {file}: {aspect}, in step {number + 1}"
                lines = show.lines_of(scenario.world, scenario.steps[: number + 1])
                sides = {"received": received, "expected": expected}
                show.story(screen, title, CLAUSES[scenario.clause], lines, sides)
    left_out = f", {len(scenarios) - len(claimed)} not claimed" if claimed != scenarios else ""
    screen.print(
        f"{len(claimed) - failed} passed, {failed} failed{left_out}.",
        style="bold red" if failed else "bold green",
    )
    raise SystemExit(1 if failed else 0)


def _is_claimed(scenario: Scenario, claim: Claim) -> bool:
    return any(claim.includes(step.area, set(scenario.needs)) for step in scenario.steps)
