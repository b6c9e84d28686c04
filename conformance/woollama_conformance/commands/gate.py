"""Turns the results of a run into a report: applies the baseline, writes files and shows the verdict."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import click

from .. import files
from ..contract import CLAUSES
from ..reports import github, junit, terminal
from ..runner import Run
from ..verdict import baseline as baselines
from ..verdict import generated
from ..verdict.baseline import Baseline
from ..verdict.judge import Judgement, judge, summarise, weigh
from ..verdict.renamed import Successors
from ..verdict.results import Case, ClauseText, Outcome, Report


@dataclass
class Subject:
    """What was judged."""

    command: str
    """The router's command, or its URL."""
    profiles: list[str]
    rerun: list[str]
    """The words of the command that runs a case again, without `--case`."""
    gateway: str = ""
    gateway_version: str = ""


class Gate:
    """Judges one run. It is made before the run starts, so that an unreadable baseline is refused at once."""

    def __init__(self, baseline: Path | None, write_baseline: Path | None, strict: bool) -> None:
        self._write_to, self._strict = write_baseline, strict
        self._started, self._began = datetime.now(UTC), time.monotonic()
        source = baseline or (write_baseline if write_baseline and write_baseline.exists() else None)
        self._known = generated.under_this_oracle(files.read(source, Baseline)) if source else baselines.EMPTY
        self._has_current_ids = False

    def outcome(self, case: Case, all_ids: Sequence[str]) -> Outcome:
        """Weigh one result while the run goes on."""
        if not case.failure:
            return case.outcome
        entry = baselines.entries_by_id(self._baseline(all_ids), [case.id]).get(case.id)
        return weigh(case, entry, self._strict).outcome

    def _baseline(self, all_ids: Sequence[str]) -> Baseline:
        """Return the baseline, with its entries moved to today's case ids.

        Those ids are known only once the run has begun.
        """
        if all_ids and not self._has_current_ids:
            self._known, self._has_current_ids = baselines.with_current_ids(self._known, all_ids), True
        return self._known

    def report(self, subject: Subject, run: Run, all_ids: Sequence[str], unclaimed: Sequence[Case]) -> Report:
        cases = _in_order([*run.cases.values(), *run.findings.values(), *unclaimed], all_ids)
        judgement = self._judge(run, cases, all_ids)
        for case in judgement.cases:
            if case.failure:
                id = (case.failure.seen_in or [case.id])[0]
                after = ["--after", case.failure.after] if case.failure.after else []
                case.failure.rerun = shlex.join([*subject.rerun, "--case", id, *after])
        verdict = "no verdict" if run.broken else judgement.verdict
        cited = dict.fromkeys(CLAUSES[case.clause] for case in judgement.cases)
        return Report(
            version=2,
            suite=version("woollama-conformance"),
            command=subject.command,
            gateway=subject.gateway,
            gateway_version=subject.gateway_version,
            profiles=subject.profiles,
            strict=self._strict,
            started=self._started.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - self._began, 2),
            verdict=verdict,
            stopped=run.stopped.strip()
            or ("No case matches the selection." if verdict == "no verdict" else ""),
            summary=summarise(judgement.cases),
            stale=[] if run.broken else judgement.stale,
            outdated=judgement.outdated,
            cases=judgement.cases,
            clauses={clause.id: ClauseText(clause.text, clause.citation) for clause in cited},
        )

    def _judge(self, run: Run, cases: list[Case], all_ids: Sequence[str]) -> Judgement:
        """Judge the cases, and write a baseline if one was asked for.

        The run is then judged by the new baseline.
        """
        judgement = judge(cases, set(all_ids), self._baseline(all_ids), self._strict)
        if not self._write_to:
            return judgement
        if run.stopped or not run.cases:
            run.stopped += f"\n{self._write_to} was not written."
            return judgement
        known = generated.stamped(baselines.updated(judgement.cases, judgement.kept))
        files.write(self._write_to, known)
        click.echo(f"Wrote the known failures to {click.format_filename(self._write_to)}.")
        return judge(cases, set(all_ids), known, self._strict)


def named_cases(ids: Sequence[str], all_ids: Sequence[str]) -> list[str]:
    """Return the cases that `--case` names, by today's ids or earlier ones. Refuse an unknown id."""
    successors = Successors(all_ids)
    for id in ids:
        if not successors.of(id):
            why = successors.why_retired(id)
            raise files.NoVerdict(f"the case {id} was retired: {why}" if why else f"there is no case {id}")
    return successors.of_all(ids)


def publish(report: Report, json_file: Path | None, junit_file: Path | None, html_file: Path | None) -> None:
    # Write the files first, because printing ends the program if a pipe's reader, such as `head`, has exited.
    written = []
    try:
        github.append_summary(report)
        if json_file:
            files.write(json_file, report)
            written.append(json_file)
        if junit_file:
            files.write(junit_file, junit.render(report))
            written.append(junit_file)
        if html_file:
            from ..reports import page  # Its template engine is slow to import.

            files.write(html_file, page.of_report(report))
            written.append(html_file)
    finally:
        terminal.show(report, written)


def _in_order(cases: list[Case], ids: Sequence[str]) -> list[Case]:
    clauses = {id: position for position, id in enumerate(CLAUSES)}
    positions = {id: position for position, id in enumerate(ids)}
    return sorted(cases, key=lambda case: (clauses[case.clause], positions.get(case.id, len(ids)), case.id))
