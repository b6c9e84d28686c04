"""`run`: judge a router."""

import shlex
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import click
from click.core import ParameterSource

from .. import files, recording
from ..contract import CLAUSES, DEFAULT_PROFILE, claimed_areas
from ..plugin.plan import Plan
from ..reports import github, junit, page, terminal
from ..runner import CASES, Run, launching
from ..target.sandbox import REFERENCE
from ..verdict import baseline as baselines
from ..verdict.baseline import Baseline
from ..verdict.judge import Judgement, judge, summarise
from ..verdict.results import EXIT_STATUS, Case, ClauseText, Report
from . import options

MOST_HANGS = 8


@click.command()
@options.command
@options.profiles
@click.option(
    "--clause", "clauses", multiple=True, type=options.known_clause, metavar="ID", help="Only this clause."
)
@click.option("--case", "cases", multiple=True, metavar="ID", help="Only this case.")
@click.option("-k", "expression", metavar="EXPR", help="Only cases whose names match, as in pytest.")
@click.option("-x", "fail_fast", is_flag=True, help="Stop at the first failure.")
@click.option("-n", "workers", type=click.IntRange(0), metavar="WORKERS", help="Cases to run at once.")
@click.option("--strict", is_flag=True, help="Fail on SHOULD clauses too.")
@click.option("--shuffle", type=int, metavar="SEED", help="Run the cases in a random order.")
@click.option("--recordings", type=options.FOLDER, help="Replay the recordings in this folder too.")
@options.patience
@options.time_to_start
@click.option("--baseline", type=options.FILE, help="Accept the failures that this file lists.")
@click.option("--write-baseline", type=options.FILE, help="Accept this run's failures, and list them here.")
@click.option("--json", "json_file", type=options.FILE, help="Write the report as JSON.")
@click.option("--junit", "junit_file", type=options.FILE, help="Write the report as JUnit XML.")
@click.option("--html", "html_file", type=options.FILE, help="Write the report as one self-contained page.")
def run(
    command: str,
    profiles: tuple[str, ...],
    clauses: tuple[str, ...],
    cases: tuple[str, ...],
    expression: str | None,
    fail_fast: bool,
    workers: int | None,
    strict: bool,
    shuffle: int | None,
    recordings: Path | None,
    patience: float,
    time_to_start: float,
    baseline: Path | None,
    write_baseline: Path | None,
    json_file: Path | None,
    junit_file: Path | None,
    html_file: Path | None,
    folder: Path = CASES,
    called: Sequence[str] = ("run",),
) -> None:
    """Judge a router. Exits with 0 if it conforms, 1 if it does not, and 2 if there is no verdict."""
    started, began = datetime.now(UTC), time.monotonic()
    profiles = profiles or (("all",) if clauses or cases else (DEFAULT_PROFILE,))
    source = baseline or (write_baseline if write_baseline and write_baseline.exists() else None)
    known = files.read(source, Baseline) if source else baselines.EMPTY
    if recordings:
        recording.load(recordings)
        called = [*called, "--recordings", str(recordings)]
    if workers is None:
        workers = 0 if clauses or cases or expression or fail_fast else options.default_workers()

    with launching(command, patience, time_to_start) as launch, terminal.progress() as advance:
        areas = claimed_areas(profiles)
        plan = Plan(launch=launch, areas=areas, clauses=list(clauses), cases=list(cases), shuffle=shuffle)
        plan.called, plan.recordings = list(called), str(recordings.resolve()) if recordings else None
        result = Run(plan, _watcher(advance, known, strict, fail_fast, bool(write_baseline)))
        result.execute(workers if workers > 1 else 0, ["-k", expression] if expression else [], folder)
        inventory = result.inventory
    if not result.broken and (unknown := set(cases) - set(inventory.ids)):
        raise files.NoVerdict(f"there is no case {min(unknown)}")
    if outside := [c for c in inventory.not_claimed if c.id in cases or c.clause in clauses]:
        raise files.NoVerdict(f"{outside[0].clause} is not claimed; add --profile {outside[0].area}")

    unclaimed = [] if clauses or cases or expression else inventory.not_claimed
    found = _in_order([*result.cases.values(), *result.findings.values(), *unclaimed], inventory.ids)
    judgement = judge(found, set(inventory.ids), known, strict)
    if write_baseline and result.cases and not result.stopped:
        known = baselines.updated(known, judgement.cases, judgement.unexamined)
        files.write(write_baseline, known)
        judgement = judge(found, set(inventory.ids), known, strict)
    elif write_baseline:
        result.stopped += f"\n{write_baseline} was not written."

    report = _report(judgement, result, profiles, strict, started, time.monotonic() - began)
    # The files come first, since showing ends the program if the reader has gone, as `head` does.
    try:
        github.append_summary(report)
        if json_file:
            files.write(json_file, report)
        if junit_file:
            files.write(junit_file, junit.render(report))
        if html_file:
            files.write(html_file, page.of_report(report))
    finally:
        terminal.show(report)
    raise SystemExit(EXIT_STATUS[report.verdict])


def _watcher(
    advance: Callable[[int, int, str], None], known: Baseline, strict: bool, fail_fast: bool, accepting: bool
) -> Callable[[Run, Case], str | None]:
    failed: set[str] = set()
    hung: set[str] = set()

    def watch(run: Run, case: Case) -> str | None:
        outcome = judge([case], (), known, strict).cases[0].outcome if case.failure else "passed"
        if outcome == "failed":
            failed.add(case.id)
        if case.failure and case.failure.hung and outcome != "known" and not accepting:
            hung.add(case.id)
        advance(len(run.cases), run.inventory.selected, f"cases run, {len(failed)} failed")
        if len(hung) >= MOST_HANGS and failed:
            return f"Stopped early: the router left {len(hung)} cases waiting for an answer."
        return "Stopped at the first failure." if fail_fast and failed else None

    return watch


def _in_order(cases: list[Case], ids: list[str]) -> list[Case]:
    clauses = {id: position for position, id in enumerate(CLAUSES)}
    positions = {id: position for position, id in enumerate(ids)}
    return sorted(cases, key=lambda case: (clauses[case.clause], positions.get(case.id, len(ids)), case.id))


def _report(
    judgement: Judgement, run: Run, profiles: tuple[str, ...], strict: bool, started: datetime, seconds: float
) -> Report:
    launch = run.plan.launch
    rerun = [options.own_command(), *run.plan.called]
    rerun += [] if launch.command == REFERENCE else ["--cmd", launch.command]
    rerun += ["--strict"] if strict else []
    for limit, option in ("patience", "--timeout"), ("time_to_start", "--start-timeout"):
        if click.get_current_context().get_parameter_source(limit) == ParameterSource.COMMANDLINE:
            rerun += [option, f"{getattr(launch, limit):g}"]
    for case in judgement.cases:
        if case.failure:
            case.failure.rerun = shlex.join([*rerun, "--case", (case.failure.seen_in or [case.id])[0]])
    verdict = "no verdict" if run.broken else judgement.verdict
    cited = dict.fromkeys(CLAUSES[case.clause] for case in judgement.cases)
    return Report(
        version=1,
        suite=version("woollama-conformance"),
        command=launch.command,
        profiles=list(profiles),
        strict=strict,
        started=started.isoformat(timespec="seconds"),
        seconds=round(seconds, 2),
        verdict=verdict,
        stopped=run.stopped.strip() or ("No case matches the selection." if verdict == "no verdict" else ""),
        summary=summarise(judgement.cases),
        stale=[] if run.broken else judgement.stale,
        cases=judgement.cases,
        clauses={clause.id: ClauseText(clause.text, clause.citation) for clause in cited},
    )
