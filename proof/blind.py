"""Measures the suite on bugs that were written by someone who had seen neither the cases nor the oracle.

The folder holds TOML files with one table for each bug:

    [drops-the-last-delta]
    description = "The last piece of a streamed answer is lost."
    edits = [["providers/relay.py", "the old text, which occurs once in that file", "the new text"]]

A bug meets every case and a run of `diff`, in stages that begin with the cheapest and likeliest. Only a first
try counts. So each stage's result is written down at once, and a later run never tries that stage again.
"""

import hashlib
import math
import os
import re
import time
from collections import Counter
from collections.abc import Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import click
import msgspec
import pytest
from msgspec import Struct

from woollama_conformance.contract import CLAUSES
from woollama_conformance.contract.claim import Claim
from woollama_conformance.plugin.ids import case_id
from woollama_conformance.plugin.plan import Plan
from woollama_conformance.runner import Run, launching
from woollama_conformance.verdict.ids import CaseId
from woollama_conformance.verdict.results import Case

from .builds import Edit, build, catalogue, compared, edited
from .faults import starts
from .mutants import GAVE_UP
from .relevance import clauses_by_relevance
from .trials import OnDemandLaunches, crash_in, in_a_new_process, only_files_of

Outcome: TypeAlias = Literal[
    "caught by run", "caught by diff", "survived", "unfinished", "crashed", "did not start", "unfit"
]
STAGES = ("nearest cases", "sessions", "near cases", "diff", "other cases")
NEAREST, NEAR = 12, 70
"""How many clauses those stages reach, by their relevance to the bug."""
TIMEOUT, START_TIMEOUT = 12, 60
_CLAUSE = re.compile(r"\b[A-Z]{3,}-\d+\b")


class BlindBug(Struct):
    description: str
    edits: list[Edit]

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self.edits)).hexdigest()[:16]


class Verdict(NamedTuple):
    outcome: Outcome
    clause: str = ""
    detail: str = ""


class Result(Struct):
    name: str
    digest: str
    """Of the bug's edits, which shows whether it was changed after its first try."""
    stage: str
    outcome: Outcome
    clause: str = ""
    detail: str = ""


@dataclass(eq=False)
class _InOrder(Run):
    """Runs the cases in the order of their clauses in the plan, except those that have been tried."""

    tried: Set[str] = field(default_factory=set)

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.register(OnDemandLaunches())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        place = {id: number for number, id in enumerate(self.plan.clauses)}
        left = [item for item in session.items if case_id(item) not in self.tried]
        session.items[:] = sorted(left, key=lambda item: place.get(CaseId.parse(case_id(item)).clause, 0))


def _first_failure(
    command: str, clauses: list[str], cases: list[str], tried: Set[str] = frozenset(), timeout: int = TIMEOUT
) -> tuple[Case | None, set[str]]:
    """Run cases until one fails. Return that one, and the ids of all that ran."""
    with launching(command, timeout, START_TIMEOUT) as launch:
        plan = Plan(launch=launch, claim=Claim.of(["all"]), clauses=clauses, cases=cases)
        run = _InOrder(plan, lambda _, case: "A case failed." if case.failure else None, tried=tried)
        run.execute(options=only_files_of([*clauses, *(CaseId.parse(id).clause for id in cases)]))
    failed = next((case for case in (*run.cases.values(), *run.findings.values()) if case.failure), None)
    if not failed and len(tried | run.cases.keys()) < run.inventory.selected:
        raise click.ClickException(run.stopped)
    return failed, set(run.cases)


def _starts(command: str) -> bool:
    with launching(command, TIMEOUT, START_TIMEOUT) as launch:
        return starts(launch)


def _fails_alone(command: str, id: str) -> bool:
    return bool(in_a_new_process(_first_failure, command, [], [id], frozenset(), 2 * TIMEOUT)[0])


@cache
def _fails_without_a_bug(id: str) -> bool:
    with build({}) as command:
        return _fails_alone(command, id)


def _by_cases(command: str, clauses: list[str]) -> Verdict:
    """Look for a case that the build fails and the reference passes. A timeout has to happen twice."""
    tried: set[str] = set()
    while True:
        case, ran = in_a_new_process(_first_failure, command, clauses, [], tried)
        if not case or not (failure := case.failure):
            return Verdict("unfinished")
        tried |= ran
        if failure.reason.startswith("the router") and not in_a_new_process(_starts, command):
            return Verdict("did not start", "", failure.reason)
        id, timed_out = (failure.seen_in or [case.id])[0], failure.hung or GAVE_UP.search(failure.reason)
        if not _fails_without_a_bug(id) and (not timed_out or _fails_alone(command, id)):
            crash = crash_in(failure.stdout + failure.stderr, failure)
            return Verdict(
                "crashed" if crash else "caught by run", case.clause, f"{id}: {crash or failure.reason}"
            )


def _by_diff(command: str, seconds: float) -> Verdict:
    timeouts = "--timeout", str(2 * TIMEOUT), "--start-timeout", str(START_TIMEOUT)
    done = compared(command, "--seconds", str(seconds), "--seed", "1", "-x", *timeouts)
    if done.returncode == 0:
        return Verdict("unfinished", "", done.stdout)
    if done.returncode != 1:
        raise click.ClickException(f"diff gave no verdict:\n{done.stdout}{done.stderr}")
    clause = match[0] if (match := _CLAUSE.search(done.stdout)) else ""
    crash = crash_in(done.stdout)
    return Verdict("crashed" if crash else "caught by diff", clause, crash or done.stdout)


def clauses_of(stage: str, name: str, bug: BlindBug) -> list[str]:
    """Return the clauses whose cases a stage runs. Each clause is in exactly one stage."""
    ranked = clauses_by_relevance(f"{name} {bug.description}", edited(bug.edits))
    written = [id for id in ranked if CLAUSES[id].area != "sessions"]
    return {
        "nearest cases": written[:NEAREST],
        "sessions": [id for id in ranked if CLAUSES[id].area == "sessions"],
        "near cases": written[NEAREST:NEAR],
        "other cases": written[NEAR:],
    }.get(stage, [])


def trial(stage: str, name: str, bug: BlindBug, seconds: float) -> Verdict:
    try:
        texts = edited(bug.edits)
    except ValueError as misfit:
        return Verdict("unfit", "", str(misfit))
    with build(texts) as command:
        verdict = (
            _by_diff(command, seconds)
            if stage == "diff"
            else _by_cases(command, clauses_of(stage, name, bug))
        )
    return Verdict("survived") if (stage, verdict.outcome) == (STAGES[-1], "unfinished") else verdict


def summary(outcomes: list[Outcome]) -> str:
    counts = Counter(outcomes)
    caught = counts["caught by run"] + counts["caught by diff"]
    return (
        f"{caught} of {caught + counts['survived'] + counts['unfinished']} caught at the first try: "
        f"{counts['caught by run']} by run, {counts['caught by diff']} by diff. "
        f"{counts['unfinished']} of the survivors have stages left. Not counted: "
        f"{counts['crashed']} crashed, {counts['did not start']} did not start, {counts['unfit']} did not fit"
    )


def _line(result: Result) -> str:
    detail = result.detail.strip().partition("\n")[0][:160]
    return f"{result.name:48} {result.stage:13} {result.outcome:14} {result.clause:11} {detail}".rstrip()


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--results",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where results are kept, one a line.  [default: FOLDER/results.jsonl]",
)
@click.option("--seconds", default=60.0, show_default=True, help="How long `diff` looks for a bug.")
@click.option("--minutes", default=math.inf, help="Begin no stage after this time.")
@click.option("--jobs", type=click.IntRange(1), default=os.cpu_count() or 1, help="Bugs to try at once.")
def blind(folder: Path, path: Path | None, seconds: float, minutes: float, jobs: int) -> None:
    """Try an outsider's bugs on `run` and on `diff`. Run it again to go on after an interruption."""
    if not (bugs := catalogue(folder.glob("*.toml"), BlindBug)):
        raise click.ClickException(f"there is no TOML file with a bug in {folder}")
    ledger, deadline = path or folder / "results.jsonl", time.monotonic() + 60 * minutes
    earlier = msgspec.json.Decoder(Result).decode_lines(ledger.read_bytes() if ledger.exists() else b"")
    latest = {each.name: each for each in earlier if each.name in bugs and each.outcome != "unfit"}
    for name, result in latest.items():
        if result.digest != bugs[name].digest:
            raise click.ClickException(f"{name} has changed since its first try, which {ledger} records")
        click.echo(_line(result))

    def next_stage(name: str) -> str | None:
        if name not in latest:
            return STAGES[0]
        return STAGES[STAGES.index(latest[name].stage) + 1] if latest[name].outcome == "unfinished" else None

    def advance(stage: str, name: str) -> None:
        if next_stage(name) == stage and time.monotonic() < deadline:
            latest[name] = Result(name, bugs[name].digest, stage, *trial(stage, name, bugs[name], seconds))
            with ledger.open("ab") as file:
                file.write(msgspec.json.encode(latest[name]) + b"\n")
            click.echo(_line(latest[name]))

    for stage in STAGES:
        # `diff` goes by the clock, and takes two cores itself.
        with ThreadPoolExecutor(1 if stage == "diff" else jobs) as threads:
            list(threads.map(partial(advance, stage), bugs))
    click.echo(summary([latest[name].outcome if name in latest else "unfinished" for name in bugs]))
