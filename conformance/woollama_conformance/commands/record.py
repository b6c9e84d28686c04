"""`record`: rewrite the goldens."""

import shutil
from pathlib import Path

import click

from ..contract import claimed_areas
from ..plugin.golden import TRANSCRIPTS
from ..plugin.plan import Plan
from ..reports.text import printable
from ..runner import Run, launching
from ..target.sandbox import REFERENCE
from . import options


@click.command()
@options.profiles
def record(profiles: tuple[str, ...]) -> None:
    """Rewrite the goldens from the reference."""
    record_goldens(profiles)


def record_goldens(profiles: tuple[str, ...], destination: Path = TRANSCRIPTS) -> None:
    """Only from the reference, into a draft that replaces the goldens once all their cases have passed."""
    with launching(REFERENCE) as launch:
        draft = Path(launch.scratch) / "transcripts"
        draft.mkdir()
        run = Run(Plan(launch=launch, areas=claimed_areas(profiles or ["all"]), transcripts=str(draft)))
        run.execute(options=["--snapshot-update", "--snapshot-no-cleanup", "-m", "golden"])
        failures = [f"{c.id}: {c.failure.reason}" for c in (run.cases | run.findings).values() if c.failure]
        if failures or run.stopped or not run.cases:
            raise click.ClickException(
                printable("\n".join(["No golden was changed.", run.stopped, *failures]))
            )
        # Only a run of every case can tell which goldens have no owner left.
        if not profiles:
            shutil.rmtree(destination)
        shutil.copytree(draft, destination, dirs_exist_ok=True)
        click.echo(f"Recorded {len(list(draft.rglob('*.txt')))} goldens in {destination}")
