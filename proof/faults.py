"""Plants each bug of the catalogue in the reference, and sees whether its clause catches it."""

import os
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import click
from msgspec import Struct

from woollama_conformance.contract import CLAUSES

from .builds import Edit, build, catalogue, edited, judged

# Many bugs show as silence, and each case that meets one waits this long.
PATIENCE = "5"


class Bug(Struct, forbid_unknown_fields=True):
    clause: str
    edits: list[Edit]


class Trial(NamedTuple):
    name: str
    clause: str
    caught: int
    cases: int
    others: list[str]
    """The other clauses that it broke."""
    stopped: str


def bugs() -> dict[str, Bug]:
    found = catalogue((Path(__file__).parent / "bugs").glob("*.toml"), Bug)
    order = list(CLAUSES)
    return dict(sorted(found.items(), key=lambda item: order.index(item[1].clause)))


def trial(name: str, bug: Bug, wide: bool) -> Trial:
    selection = ["--profile", "all"] if wide else ["--clause", bug.clause]
    with build(edited(bug.edits)) as command:
        report = judged(command, *selection, "--strict", "--timeout", PATIENCE)
    own = [case for case in report.cases if case.clause == bug.clause]
    # A build that does not start has broken no clause in particular.
    caught = 0 if report.verdict == "no verdict" else sum(case.outcome == "failed" for case in own)
    others = dict.fromkeys(case.clause for case in report.cases if case.failure and case not in own)
    return Trial(name, bug.clause, caught, len(own), list(others), report.stopped)


def rows(trials: Iterator[Trial]) -> Iterator[tuple[Trial, str]]:
    for clause, group in groupby(trials, lambda trial: trial.clause):
        for position, each in enumerate(group):
            result = f"{each.caught}/{each.cases}" if each.caught else "SURVIVED"
            remark = " ".join(each.others) if each.caught else each.stopped
            yield each, f"{'' if position else clause:12}{each.name:64}{result:10}{remark}".rstrip()


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--sample", type=click.IntRange(1), help="Only this many bugs, drawn at random.")
@click.option("--seed", default="0", help="Fixes the draw.")
@click.option("--wide", is_flag=True, help="Run the whole suite on each bug, not just its own clause.")
@click.option(
    "--jobs", type=click.IntRange(1), default=(os.cpu_count() or 1) + 1, help="Bugs to try at once."
)
def faults(patterns: tuple[str, ...], sample: int | None, seed: str, wide: bool, jobs: int) -> None:
    """Print the matrix of clauses against planted bugs. PATTERNS are globs for names or clauses."""
    chosen = {
        name: bug
        for name, bug in bugs().items()
        if any(fnmatchcase(name, glob) or fnmatchcase(bug.clause, glob) for glob in patterns or ["*"])
    }
    drawn = random.Random(seed).sample(sorted(chosen), min(sample or len(chosen), len(chosen)))
    click.echo(f"{'clause':12}{'bug':64}{'caught by':10}also breaks")
    survivors = 0
    with ThreadPoolExecutor(1 if wide else jobs) as threads:
        trials = threads.map(lambda name: trial(name, chosen[name], wide), [n for n in chosen if n in drawn])
        for each, line in rows(trials):
            click.echo(line)
            survivors += not each.caught
    click.echo(f"{len(drawn) - survivors} of {len(drawn)} planted bugs caught")
    raise SystemExit(bool(survivors or not drawn))
