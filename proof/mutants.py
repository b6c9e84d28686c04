"""Mutates the lines that the cases reach, at random, and sees whether those cases notice."""

import ast
import os
import random
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import click

from woollama_conformance.verdict.results import Report

from .builds import build, judged
from .mutations import Mutation, mutations
from .reach import LIBRARY_ONLY, MEASURED, cases_by_line

# Most mutants fall to the first few cases, which spares the launches that the others need.
FIRST_ROUND = 12
PATIENCE = 10


class Mutant(NamedTuple):
    file: str
    tree: ast.Module
    mutation: Mutation
    reached: dict[int, set[str]]
    """The cases that run each line of the file."""

    @property
    def name(self) -> str:
        old = self.mutation.old
        return f"{self.file}:{old.lineno}:{old.col_offset}:{self.mutation.kind}"

    @property
    def change(self) -> str:
        old, new = (
            textwrap.shorten(ast.unparse(node), 90) for node in (self.mutation.old, self.mutation.new)
        )
        return f"{old}  ->  {new}"

    @property
    def lines(self) -> list[int]:
        """What runs at import runs once, for the sake of all that uses the file."""
        if self.mutation.at_import:
            return list(self.reached)
        own = self.mutation.old.lineno, self.mutation.statement.lineno
        return [line for line in own if line in self.reached][:1]

    def cases(self) -> list[str]:
        """Those that run the file's rarest lines come first, being the likeliest to be about it."""
        weights: dict[str, float] = dict.fromkeys(sorted({c for n in self.lines for c in self.reached[n]}), 0)
        for cases in self.reached.values():
            for case in cases & weights.keys():
                weights[case] += 1 / len(cases)
        return sorted(weights, key=lambda case: -weights[case])


def population() -> Iterator[Mutant]:
    for path in sorted(MEASURED.rglob("*.py")):
        if (file := path.relative_to(MEASURED).as_posix()) not in LIBRARY_ONLY:
            tree, reached = ast.parse(path.read_bytes()), cases_by_line(file)
            yield from (m for each in mutations(tree) if (m := Mutant(file, tree, each, reached)).lines)


def _run(command: str, cases: Sequence[str], patience: int = PATIENCE) -> Report:
    limits = f"--timeout={patience}", f"--start-timeout={3 * patience}"
    return judged(command, "-x", "--strict", *limits, *(f"--case={case}" for case in cases))


def catcher(command: str, cases: Sequence[str]) -> str | None:
    """The case that fails. A busy machine can pass for a hang, so a hang must happen again, for longer."""
    report = _run(command, cases)
    if report.verdict == "conforms":
        return None
    if "exited with status" in report.stopped:
        return "(it does not start)"
    failures = [(case.id, case.failure) for case in report.cases if case.failure]
    id, failure = failures[0] if failures else (cases[0], None)
    id = failure.seen_in[0] if failure and failure.seen_in else id
    timed_out = not failure or failure.hung or "gave up" in failure.reason or "within" in failure.reason
    if not timed_out or _run(command, [id], 2 * PATIENCE).verdict != "conforms":
        return f"{id} (by waiting, twice)" if timed_out else id
    others = [case for case in cases if case != id]
    return catcher(command, others) if others else None


def trial(mutant: Mutant, most: int | None) -> tuple[bool, str]:
    cases = mutant.cases()
    tried = cases[:most]
    with build({mutant.file: mutant.mutation.applied(mutant.tree)}, MEASURED) as command:
        for batch in filter(None, [tried[:FIRST_ROUND], tried[FIRST_ROUND:]]):
            if caught := catcher(command, batch):
                return True, f"caught by {caught}"
    return False, f"SURVIVED {len(tried)} of the {len(cases)} cases that reach it"


@click.command()
@click.argument("names", nargs=-1)
@click.option("--sample", type=click.IntRange(1), default=120, help="How many mutants to draw.")
@click.option("--seed", default="0", help="Fixes the draw.")
@click.option("--most", type=click.IntRange(1), help="Run at most this many cases on a mutant.")
@click.option("--jobs", type=click.IntRange(1), default=os.cpu_count() or 1, help="Mutants to try at once.")
def mutants(names: tuple[str, ...], sample: int, seed: str, most: int | None, jobs: int) -> None:
    """Try random mutants of the reference as `reach` last measured it, or those whose names start so."""
    if not (possible := [mutant for mutant in population() if mutant.name.startswith(names or "")]):
        raise click.ClickException("there is no such mutant; `python -m proof reach` must run first")
    drawn = random.Random(seed).sample(possible, min(sample, len(possible)))
    caught: Counter[str] = Counter()
    with ThreadPoolExecutor(jobs) as threads:
        for mutant, (fell, how) in zip(drawn, threads.map(lambda m: trial(m, most), drawn), strict=True):
            click.echo(f"{mutant.name}  {mutant.change}\n    {how}")
            caught[mutant.mutation.kind] += fell
    for kind, number in Counter(mutant.mutation.kind for mutant in drawn).most_common():
        click.echo(f"{kind:12}{caught[kind]} of {number}")
    click.echo(f"{caught.total()} of {len(drawn)} mutants caught, drawn from {len(possible)}")
