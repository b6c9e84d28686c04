"""Runs the suite again and again, shuffled and starved of CPU, and sees whether any outcome changes."""

import multiprocessing
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import click

from woollama_conformance import files
from woollama_conformance.target.sandbox import REFERENCE
from woollama_conformance.verdict.results import Report

from .builds import judged

LONGEST_BURN = 1800


def _burn() -> None:
    parent, deadline = multiprocessing.parent_process(), time.monotonic() + LONGEST_BURN
    while parent and parent.is_alive() and time.monotonic() < deadline:
        pass


@contextmanager
def busy(cores: int) -> Iterator[None]:
    burners = [multiprocessing.Process(target=_burn, daemon=True) for _ in range(cores)]
    for burner in burners:
        burner.start()
    try:
        yield
    finally:
        for burner in burners:
            burner.kill()
            burner.join()


def unsteady(reports: Mapping[int, Report]) -> dict[str, dict[str, list[int]]]:
    """Return, for each case whose outcome varies, the seeds that gave each outcome."""
    runs = {seed: {case.id: case.outcome for case in report.cases} for seed, report in reports.items()}
    found: dict[str, dict[str, list[int]]] = {id: {} for run in runs.values() for id in run}
    for id, seeds in found.items():
        for seed, run in runs.items():
            seeds.setdefault(run.get(id, "absent"), []).append(seed)
    return {id: seeds for id, seeds in found.items() if len(seeds) > 1}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
@click.option("--runs", type=click.IntRange(2), default=10, show_default=True)
@click.option("--seed", "first", default=1, help="The first run's seed. Each later run takes the next.")
@click.option(
    "--burners", type=click.IntRange(0, 64), default=os.cpu_count(), help="Busy loops beside each run."
)
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A folder for the reports.")
def repeat(options: tuple[str, ...], runs: int, first: int, burners: int, keep: Path | None) -> None:
    """Judge the reference in random orders. OPTIONS go to `run`, in place of `--profile all`."""
    reports: dict[int, Report] = {}
    for seed in range(first, first + runs):
        with busy(burners):
            report = judged(REFERENCE, *(options or ["--profile", "all"]), "--strict", f"--shuffle={seed}")
        reports[seed] = report
        counts = f"{report.summary.passed} passed, {report.summary.failed} failed"
        click.echo(f"seed {seed:<4}{report.verdict:18}{counts} in {report.seconds:.0f} s")
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            files.write(keep / f"{seed}.json", report)
    varying = unsteady(reports)
    for id, seeds in varying.items():
        click.echo(f"{id}: {'; '.join(f'{outcome} with seeds {each}' for outcome, each in seeds.items())}")
    click.echo(f"{len(varying)} cases changed their outcome in {runs} runs")
    raise SystemExit(bool(varying) or any(report.verdict != "conforms" for report in reports.values()))
