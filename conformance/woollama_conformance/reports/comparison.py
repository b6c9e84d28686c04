"""Aligns reports by case id. Runs of one gateway are held against the first. Different gateways are not.

A wire finding counts as fixed only if all the cases that showed it ran without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import NamedTuple

from msgspec.structs import replace

from ..verdict.renamed import Successors
from ..verdict.results import Case, Report
from .text import grouped

NOT_COMPARED = "Some report did not run the case: its profiles or selection left it out, or it stopped early"
CHANGES = {
    "regressed": "Fails in a later report, and did not in A",
    "changed": "Fails for another reason than in A",
    "fixed": "Passes in a later report, and did not in A",
    "now warns": "Passes in A, and breaks a SHOULD in a later report",
    "still failing": "Fails as in A",
    "still warns": "Breaks a SHOULD as in A",
    "not compared": NOT_COMPARED,
    "passing": "Passes in every report",
}
"""The groups of rows, with their meanings. A row that fits several takes the first."""
NEWS = ("regressed", "changed", "fixed", "now warns")
DIFFERENCES = {
    "mixed": "Some gateways pass, and some do not",
    "passing nowhere": "No gateway that ran the case passes",
    "passing": "Every gateway that ran the case passes",
}
"""The groups of rows where the reports are of different gateways."""
MOST_REPORTS = len(ascii_uppercase)


class Cell(NamedTuple):
    state: str
    """An outcome, "not run", or "not seen" for a wire finding whose cases ran without it."""
    case: Case | None = None

    @property
    def reason(self) -> str | None:
        return self.case.failure.reason if self.case and self.case.failure else None


class Row(NamedTuple):
    case: Case
    cells: list[Cell]


@dataclass
class Comparison:
    names: Sequence[str]
    reports: Sequence[Report]
    rows: dict[str, list[Row]]
    """By group, with MUST clauses first."""
    across_gateways: bool

    @property
    def letters(self) -> str:
        return ascii_uppercase[: len(self.reports)]

    @property
    def meanings(self) -> dict[str, str]:
        return DIFFERENCES if self.across_gateways else CHANGES

    @property
    def conclusion(self) -> str:
        counts = [f"{len(rows)} {name}" for name, rows in self.rows.items() if rows or name in NEWS[:3]]
        return f"{'Cases' if self.across_gateways else 'Against A'}: {', '.join(counts)}."


def compare(names: Sequence[str], reports: Sequence[Report]) -> Comparison:
    newest = max(reversed(reports), key=lambda report: not report.migrated)
    runs = [_cases_by_id(report, newest) for report in reports]
    by_id = grouped((case for run in runs for case in run.values()), lambda case: case.id)
    rows = [Row(cases[0], _cells(cases, runs)) for cases in by_id.values()]
    by_clause = (row for members in grouped(rows, lambda row: row.case.clause).values() for row in members)
    across_gateways = len({report.gateway for report in reports if report.gateway}) > 1

    def group_of(row: Row) -> str:
        if across_gateways:
            return _difference(row.cells)
        changes = (
            _change(row.cells[0], cell, comparable=report.migrated == reports[0].migrated)
            for cell, report in zip(row.cells[1:], reports[1:], strict=True)
        )
        return min(changes, key=list(CHANGES).index)

    groups = grouped(sorted(by_clause, key=lambda row: row.case.level != "MUST"), group_of)
    ordered = {name: groups.get(name, []) for name in (DIFFERENCES if across_gateways else CHANGES)}
    return Comparison(names, reports, ordered, across_gateways)


def _cases_by_id(report: Report, newest: Report) -> dict[str, Case]:
    """Index the cases that ran. Those of another release go under the ids that the newest report uses."""
    ran = [case for case in report.cases if case.outcome != "not_claimed"]
    if (report.suite, report.migrated) == (newest.suite, newest.migrated):
        return {case.id: case for case in ran}
    successors = Successors(case.id for case in newest.cases)
    # Where several cases have merged into one, a failure among them comes last, and so stands for them all.
    ran.sort(key=lambda case: bool(case.failure))
    return {id: replace(case, id=id) for case in ran for id in successors.of(case.id) or [case.id]}


def _cells(cases: list[Case], runs: list[dict[str, Case]]) -> list[Cell]:
    witnesses = {id for case in cases if case.failure for id in case.failure.seen_in}
    cells = []
    for run in runs:
        # A finding is new if one of its cases ran without it before. It is gone only if all its cases now run
        # without it.
        enough = any if run is runs[0] else all
        if case := run.get(cases[0].id):
            cells.append(Cell("refused" if case.refused else case.outcome, case))
        else:
            cells.append(
                Cell("not seen" if witnesses and enough(id in run for id in witnesses) else "not run")
            )
    return cells


def _change(before: Cell, after: Cell, comparable: bool) -> str:
    """Name what changed between two runs of a case.

    `comparable` says that both reasons were written in the same format.
    """
    if "not run" in (before.state, after.state):
        return "not compared"
    if after.reason is None:
        return "passing" if before.reason is None else "fixed"
    if after.state == "warned":
        return "now warns" if before.reason is None else "still warns"
    if before.reason is None:
        return "regressed"
    return "changed" if comparable and before.reason != after.reason else "still failing"


def _difference(cells: Sequence[Cell]) -> str:
    passes = [cell.reason is None for cell in cells if cell.state != "not run"]
    if all(passes):
        return "passing"
    return "mixed" if any(passes) else "passing nowhere"
