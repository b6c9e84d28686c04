"""`run`: judge a router."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from .. import files, recording
from ..contract import CLAUSES, DEFAULT_PROFILE
from ..plugin.ids import as_keywords
from ..plugin.plan import Inventory, Plan
from ..reports import terminal
from ..runner import CASES, Run
from ..target import Launch, Sandbox
from ..verdict.renamed import version_1_ids
from ..verdict.results import EXIT_STATUS, Case
from . import options
from .gate import Gate, Subject, named_cases, publish
from .targets import Choice, choose, target_options

MOST_HANGS = 8


@dataclass(kw_only=True)
class Asked:
    """Holds the options of `run`. The last two are for `live`, which runs other cases in the same way."""

    choice: Choice
    clauses: tuple[str, ...]
    cases: tuple[str, ...]
    after: str
    expression: str | None
    fail_fast: bool
    workers: int | None
    strict: bool
    shuffle: int | None
    recordings: Path | None
    baseline: Path | None
    write_baseline: Path | None
    json_file: Path | None
    junit_file: Path | None
    html_file: Path | None
    folder: Path = CASES
    called: Sequence[str] = ("run",)

    @property
    def narrowed(self) -> bool:
        """Tell whether the user selected only some cases of the profiles."""
        return bool(self.clauses or self.cases or self.expression)


@click.command()
@target_options
@click.option(
    "--clause", "clauses", multiple=True, type=options.known_clause, metavar="ID", help="Only this clause."
)
@click.option("--case", "cases", multiple=True, metavar="ID", help="Only this case.")
@click.option(
    "--after",
    default="",
    metavar="POSITIONS",
    help="First run these cases unjudged, as a rerun command says.",
)
@click.option("-k", "expression", metavar="EXPR", help="Only cases whose ids match, as in pytest.")
@click.option("-x", "fail_fast", is_flag=True, help="Stop at the first failure.")
@click.option("-n", "workers", type=click.IntRange(0), metavar="WORKERS", help="Cases to run at once.")
@click.option("--strict", is_flag=True, help="Fail on SHOULD clauses too.")
@click.option("--shuffle", type=int, metavar="SEED", help="Run the cases in a random order.")
@click.option("--recordings", type=options.FOLDER, help="Replay the recordings in this folder too.")
@click.option("--baseline", type=options.FILE, help="Accept the failures that this file lists.")
@click.option("--write-baseline", type=options.FILE, help="Accept this run's failures, and list them here.")
@click.option("--json", "json_file", type=options.FILE, help="Write the report as JSON.")
@click.option("--junit", "junit_file", type=options.FILE, help="Write the report as JUnit XML.")
@click.option("--html", "html_file", type=options.FILE, help="Write the report as one self-contained page.")
def run(**given: Any) -> None:
    """Judge a router. Exits with 0 if it conforms, 1 if it does not, and 2 if there is no verdict."""
    choice = choose(given, "all" if given["clauses"] or given["cases"] else DEFAULT_PROFILE)
    # A clause that has been merged into others selects the successors of the cases that it had.
    merged = tuple(f"{id}/" for id in given["clauses"] if id not in CLAUSES)
    given["cases"] += tuple(id for id in version_1_ids().values() if id.startswith(merged))
    asked = Asked(choice=choice, **given)
    gate = Gate(asked.baseline, asked.write_baseline, asked.strict)
    result, inventory, version = _execute(asked, gate)
    _check_selection(asked, result, inventory)
    rerun = [
        options.own_command(),
        *result.plan.called,
        *choice.words,
        *(["--strict"] if asked.strict else []),
    ]
    name = choice.target.gateway.name if choice.target.gateway else ""
    subject = Subject(choice.target.command, choice.profiles, rerun, name, version)
    report = gate.report(subject, result, inventory.ids, [] if asked.narrowed else inventory.not_claimed)
    publish(report, asked.json_file, asked.junit_file, asked.html_file)
    raise SystemExit(EXIT_STATUS[report.verdict])


def _execute(asked: Asked, gate: Gate) -> tuple[Run, Inventory, str]:
    if asked.recordings:
        recording.load(asked.recordings)  # A bad file is refused before any router starts.
    with (
        asked.choice.launching() as launch,
        terminal.progress() as advance,
    ):
        result = Run(_plan(asked, launch), _watcher(asked, gate, advance))
        selection = ["-k", as_keywords(asked.expression)] if asked.expression else []
        result.execute(_workers(asked), selection, asked.folder)
        # The inventory's file goes with the launch, so it is read here.
        return result, result.inventory, "" if result.broken else _version(asked, launch)


def _version(asked: Asked, launch: Launch) -> str:
    """Ask the target for its version. That costs a launch, so it is done only for a report that is saved."""
    if launch.gateway and not launch.gateway.version_command:
        return launch.gateway.version
    is_kept = (asked.json_file or asked.html_file) and not asked.narrowed
    # A launcher for another gateway may take `--version` for anything.
    if launch.gateway or (is_kept and "woollama.config" in asked.choice.claim.features):
        with suppress(AssertionError), closing(Sandbox(launch)) as sandbox:
            return sandbox.driver.version()
    return ""


def _plan(asked: Asked, launch: Launch) -> Plan:
    return Plan(
        launch=launch,
        claim=asked.choice.claim,
        clauses=list(asked.clauses),
        cases=list(asked.cases),
        lists_all_cases=bool(asked.baseline or asked.write_baseline),
        after=asked.after,
        shuffle=asked.shuffle,
        recordings=str(asked.recordings.resolve()) if asked.recordings else None,
        called=[*asked.called, *(["--recordings", str(asked.recordings)] if asked.recordings else [])],
    )


def _workers(asked: Asked) -> int:
    """Return the number of workers. With 0 the cases run in this process."""
    workers, gateway = asked.workers, asked.choice.target.gateway
    if gateway and gateway.url:
        return 0  # It has one fake provider, which serves one case at a time.
    if workers is None:
        # Each worker would start a gateway of its own, which for many takes longer than the cases.
        workers = 0 if asked.narrowed or asked.fail_fast or gateway else options.default_workers()
    return workers if workers > 1 and not asked.after else 0


def _watcher(
    asked: Asked, gate: Gate, advance: Callable[[int, int, str], None]
) -> Callable[[Run, Case], str | None]:
    failed: set[str] = set()
    hung: set[str] = set()

    def watch(run: Run, case: Case) -> str | None:
        outcome = gate.outcome(case, run.inventory.ids)
        if outcome == "failed":
            failed.add(case.id)
        if case.failure and case.failure.hung and outcome != "known" and not asked.write_baseline:
            hung.add(case.id)
        advance(len(run.cases), run.inventory.selected, f"cases run, {len(failed)} failed")
        if len(hung) >= MOST_HANGS and failed:
            return f"Stopped early: the router left {len(hung)} cases waiting for an answer."
        return "Stopped at the first failure." if asked.fail_fast and failed else None

    return watch


def _check_selection(asked: Asked, result: Run, inventory: Inventory) -> None:
    """Refuse a case or clause that was asked for by name, if none of its cases is claimed."""
    if result.broken:
        return
    selections = [set(named_cases([id], inventory.ids)) for id in asked.cases]
    selections += [{id for id in inventory.ids if id.startswith(f"{clause}/")} for clause in asked.clauses]
    for ids in selections:
        if ids and ids.isdisjoint(inventory.claimed):
            case = next(case for case in inventory.not_claimed if case.id in ids)
            lacking = result.plan.claim.lacks(case.area, set(case.features))
            raise files.NoVerdict(f"{case.clause} is not claimed: it needs {', '.join(lacking)}")
