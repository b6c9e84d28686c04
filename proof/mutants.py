"""Mutates the reference at random, and sees whether the suite notices.

Most mutants break so much that they cannot share a build. So each first meets a few cases that run its line.
Those that are left then meet the whole of `run` and `diff` together, as blind bugs do.
"""

import ast
import os
import random
import textwrap
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import NamedTuple

import click

from woollama_conformance.contract.claim import Claim
from woollama_conformance.plugin.plan import Plan
from woollama_conformance.runner import Run, launching

from .bisection import GAVE_UP, by_diff, by_run
from .builds import build
from .mutations import Mutation, applied, mutations
from .reach import LIBRARY_ONLY, MEASURED, cases_by_line, sandboxes
from .trials import in_a_new_process

FIRST_CASES, FIRST_LAUNCHES = 40, 3
TIMEOUT = 10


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
        """Return the lines that a case must run to notice this mutant.

        Code that runs at import affects the whole file, so for it that is any line.
        """
        if self.mutation.at_import:
            return list(self.reached)
        own = self.mutation.old.lineno, self.mutation.statement.lineno
        return [line for line in own if line in self.reached][:1]

    def cases(self) -> list[str]:
        """List the cases that run the mutated line. Those that run the file's rarest lines come first."""
        weights: dict[str, float] = dict.fromkeys(sorted({c for n in self.lines for c in self.reached[n]}), 0)
        for cases in self.reached.values():
            for case in cases & weights.keys():
                weights[case] += 1 / len(cases)
        return sorted(weights, key=lambda case: -weights[case])


def population() -> Iterator[Mutant]:
    for path in sorted(MEASURED.rglob("*.py")):
        if (file := path.relative_to(MEASURED).as_posix()) not in LIBRARY_ONLY:
            tree, reached = ast.parse(path.read_bytes()), cases_by_line(file)
            yield from (Mutant(file, tree, each, reached) for each in mutations(tree))


class Catch(NamedTuple):
    case: str
    timed_out: bool
    started: bool = True


def _first_failure(command: str, cases: Sequence[str], timeout: int) -> Catch | None:
    with launching(command, timeout, 2 * timeout) as launch:
        plan = Plan(launch=launch, claim=Claim.of(["all"]), cases=list(cases))
        run = Run(plan, lambda _, case: "A case failed." if case.failure else None)
        run.execute()
    for case in *run.cases.values(), *run.findings.values():
        if failure := case.failure:
            timed_out = failure.hung or bool(GAVE_UP.search(failure.reason))
            return Catch((failure.seen_in or [case.id])[0], timed_out)
    if run.stopped.startswith("The router"):
        return Catch(cases[0], bool(GAVE_UP.search(run.stopped)), started=False)
    if run.broken or len(run.cases) < len(cases):
        raise click.ClickException(run.stopped or "the cases have changed; run `python -m proof reach` again")
    return None


def caught(command: str, cases: Sequence[str]) -> Catch | None:
    """Return the first case that fails, or None.

    A busy machine can look like a hang. So a timeout counts only if it happens again with twice the time.
    """
    while cases and (catch := in_a_new_process(_first_failure, command, cases, TIMEOUT)):
        if not catch.timed_out or in_a_new_process(_first_failure, command, [catch.case], 2 * TIMEOUT):
            return catch
        cases = [case for case in cases if case != catch.case]
    return None


def affordable(cases: list[str]) -> list[str]:
    """Return the first cases that together need only a few routers. Starting those is most of the cost."""
    home = {case: sandbox for sandbox, guests in sandboxes().items() for case in guests}
    launched = list(dict.fromkeys(home[case] for case in cases))[:FIRST_LAUNCHES]
    return [case for case in cases if home[case] in launched][:FIRST_CASES]


def built(mutants: Sequence[Mutant]) -> AbstractContextManager[str]:
    trees = {mutant.file: mutant.tree for mutant in mutants}
    chosen = [mutant.mutation for mutant in mutants]
    return build({file: applied(tree, chosen) for file, tree in trees.items()}, MEASURED)


def first_trial(mutant: Mutant) -> Catch | None:
    with built([mutant]) as command:
        return caught(command, affordable(mutant.cases()))


def catches(drawn: dict[str, Mutant], jobs: int, seconds: float) -> Iterator[tuple[str, str]]:
    """Yield the name of each mutant that is caught, with what caught it."""
    left = list(drawn)

    def build_with(names: list[str]) -> AbstractContextManager[str]:
        return built([drawn[name] for name in names])

    with ThreadPoolExecutor(jobs) as threads:
        for name, catch in zip(drawn, threads.map(first_trial, drawn.values()), strict=True):
            if catch:
                left.remove(name)
                yield name, catch.case if catch.started else "not starting"
    for name, case, _ in by_run(left, build_with) if left else ():
        left.remove(name)
        yield name, case
    for name, _, failed in by_diff(left, build_with, seconds):
        yield name, f"diff ({failed.reason})"


@click.command()
@click.argument("names", nargs=-1)
@click.option("--sample", type=click.IntRange(1), default=100, help="How many mutants to draw.")
@click.option("--seed", default="0", help="Fixes the draw.")
@click.option("--seconds", default=60.0, show_default=True, help="How long `diff` looks for the survivors.")
@click.option("--jobs", type=click.IntRange(1), default=os.cpu_count() or 1, help="Mutants to try at once.")
def mutants(names: tuple[str, ...], sample: int, seed: str, seconds: float, jobs: int) -> None:
    """Try random mutants of the reference as `reach` last measured it, or those whose names start so."""
    if not (possible := [mutant for mutant in population() if mutant.name.startswith(names or "")]):
        raise click.ClickException("there is no such mutant; `python -m proof reach` must run first")
    drawn = {each.name: each for each in random.Random(seed).sample(possible, min(sample, len(possible)))}
    survivors = dict(drawn)
    for name, how in catches(drawn, jobs, seconds):
        click.echo(f"{name}  {survivors.pop(name).change}\n    caught by {how}")
    for name, mutant in survivors.items():
        click.echo(f"{name}  {mutant.change}\n    SURVIVED")
    click.echo(f"{len(drawn) - len(survivors)} of {len(drawn)} mutants caught, drawn from {len(possible)}")
