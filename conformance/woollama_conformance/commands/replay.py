"""`replay`: play saved scenarios on one router."""

from pathlib import Path

import click

from .. import files
from ..contract import CLAUSES
from ..differential import show
from ..differential.compare import unmet
from ..differential.play import playing
from ..differential.scenario import Scenario
from ..reports import terminal
from . import options


@click.command()
@click.argument(
    "paths", metavar="FILE_OR_DIR...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@options.command
@options.patience
@options.time_to_start
def replay(paths: tuple[Path, ...], command: str, patience: float, time_to_start: float) -> None:
    """Play scenarios that `diff` saved. Exits with 0 if all pass, 1 if not, and 2 if there is no verdict."""
    found = [file for path in paths for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path])]
    scenarios = {file: files.read(file, Scenario) for file in found}
    if not scenarios:
        raise files.NoVerdict(f"there is no .json file in {', '.join(map(str, paths))}")
    screen, failed = terminal.console(), 0
    with playing(command, patience, time_to_start) as router:
        for file, scenario in scenarios.items():
            if difference := next(unmet(scenario, router(scenario.steps)), None):
                failed += 1
                number, aspect, received, expected = difference
                title = f"FAILED {file}: {aspect}, in step {number + 1}"
                sides = {"received": received, "expected": expected}
                show.story(screen, title, CLAUSES[scenario.clause], scenario.steps, sides)
    screen.print(
        f"{len(scenarios) - failed} passed, {failed} failed.", style="bold red" if failed else "bold green"
    )
    raise SystemExit(1 if failed else 0)
