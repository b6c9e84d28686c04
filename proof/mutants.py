"""Mutates the lines that the cases reach, at random, and sees whether those cases notice."""

import ast
import os
import random
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import click

from woollama_conformance.contract.claim import Claim
from woollama_conformance.plugin.plan import Plan
from woollama_conformance.runner import Run, launching
from woollama_conformance.verdict.ids import CaseId

from .builds import build
from .mutations import Mutation, mutations
from .reach import LIBRARY_ONLY, MEASURED, cases_by_line, sandboxes
from .trials import in_a_new_process, only_files_of

QUICK_CASES, QUICK_LAUNCHES = 30, 3
TIMEOUT = 10
GAVE_UP = re.compile("gave up|did not answer|timed out")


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
        """Those that run the file's rarest lines come first, being the likeliest to be about it.

        Last come the others on the same routers. A line may run for their sake, as a server's start does.
        """
        weights: dict[str, float] = dict.fromkeys(sorted({c for n in self.lines for c in self.reached[n]}), 0)
        for cases in self.reached.values():
            for case in cases & weights.keys():
                weights[case] += 1 / len(cases)
        beside = [case for guests in sandboxes().values() if weights.keys() & guests for case in guests]
        return list(dict.fromkeys([*sorted(weights, key=lambda case: -weights[case]), *beside]))


def population() -> Iterator[Mutant]:
    for path in sorted(MEASURED.rglob("*.py")):
        if (file := path.relative_to(MEASURED).as_posix()) not in LIBRARY_ONLY:
            tree, reached = ast.parse(path.read_bytes()), cases_by_line(file)
            yield from (m for each in mutations(tree) if (m := Mutant(file, tree, each, reached)).lines)


class Catch(NamedTuple):
    case: str
    timed_out: bool
    started: bool = True


def _first_failure(command: str, cases: Sequence[str], timeout: int) -> Catch | None:
    with launching(command, timeout, 2 * timeout) as launch:
        plan = Plan(launch=launch, claim=Claim.of(["all"]), cases=list(cases))
        run = Run(plan, lambda _, case: "A case failed." if case.failure else None)
        run.execute(options=only_files_of(CaseId.parse(case).clause for case in cases))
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
    """A busy machine can pass for a hang, so a hang counts only if it happens again, for twice as long."""
    while cases and (catch := in_a_new_process(_first_failure, command, cases, TIMEOUT)):
        if not catch.timed_out or in_a_new_process(_first_failure, command, [catch.case], 2 * TIMEOUT):
            return catch
        cases = [case for case in cases if case != catch.case]
    return None


def affordable(cases: list[str]) -> list[str]:
    """The first few, as far as they share a few routers. Launches are most of a trial's cost."""
    home = {case: sandbox for sandbox, guests in sandboxes().items() for case in guests}
    launched = list(dict.fromkeys(home[case] for case in cases))[:QUICK_LAUNCHES]
    return [case for case in cases if home[case] in launched][:QUICK_CASES]


def trial(mutant: Mutant, quick: bool) -> tuple[bool, str]:
    cases = mutant.cases()
    tried = affordable(cases) if quick else cases
    with build({mutant.file: mutant.mutation.applied(mutant.tree)}, MEASURED) as command:
        if catch := caught(command, tried):
            by = catch.case if catch.started else "not starting"
            return True, f"caught by {by}{', which timed out twice' * catch.timed_out}"
    return False, f"SURVIVED {len(tried)} of the {len(cases)} cases that reach it"


@click.command()
@click.argument("names", nargs=-1)
@click.option("--sample", type=click.IntRange(1), default=120, help="How many mutants to draw.")
@click.option("--seed", default="0", help="Fixes the draw.")
@click.option("--quick", is_flag=True, help=f"Run at most {QUICK_CASES} cases on a mutant.")
@click.option("--jobs", type=click.IntRange(1), default=os.cpu_count() or 1, help="Mutants to try at once.")
def mutants(names: tuple[str, ...], sample: int, seed: str, quick: bool, jobs: int) -> None:
    """Try random mutants of the reference as `reach` last measured it, or those whose names start so."""
    if not (possible := [mutant for mutant in population() if mutant.name.startswith(names or "")]):
        raise click.ClickException("there is no such mutant; `python -m proof reach` must run first")
    drawn = random.Random(seed).sample(possible, min(sample, len(possible)))
    fallen: Counter[str] = Counter()
    with ThreadPoolExecutor(jobs) as threads:
        for mutant, (fell, how) in zip(drawn, threads.map(lambda m: trial(m, quick), drawn), strict=True):
            click.echo(f"{mutant.name}  {mutant.change}\n    {how}")
            fallen[mutant.mutation.kind] += fell
    for kind, number in Counter(mutant.mutation.kind for mutant in drawn).most_common():
        click.echo(f"{kind:12}{fallen[kind]} of {number}")
    click.echo(f"{fallen.total()} of {len(drawn)} mutants caught, drawn from {len(possible)}")
