"""Reports aligned by case id. Each later one is held against the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import NamedTuple

from ..verdict.results import Case, Report
from .text import grouped

CHANGES = ("regressed", "changed", "fixed", "still failing", "not compared", "passing")
"""A row that fits several takes the first."""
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

    @property
    def change(self) -> str:
        first, *later = self.cells
        return min((_change(first, cell) for cell in later), key=CHANGES.index)


class Tally(NamedTuple):
    passed: int
    ran: int


@dataclass
class Comparison:
    names: Sequence[str]
    reports: Sequence[Report]
    rows: dict[str, list[Row]]
    """By change, with MUST clauses first."""
    areas: dict[str, list[Tally]]

    @property
    def letters(self) -> str:
        return ascii_uppercase[: len(self.reports)]

    @property
    def conclusion(self) -> str:
        counts = [f"{len(rows)} {name}" for name, rows in self.rows.items() if rows or name in CHANGES[:3]]
        return f"Against A: {', '.join(counts)}."


def compare(names: Sequence[str], reports: Sequence[Report]) -> Comparison:
    runs = [{case.id: case for case in report.cases if case.outcome != "not_claimed"} for report in reports]
    by_id = grouped((case for run in runs for case in run.values()), lambda case: case.id)
    rows = [Row(cases[0], _cells(cases, runs)) for cases in by_id.values()]
    by_clause = (row for members in grouped(rows, lambda row: row.case.clause).values() for row in members)
    by_change = grouped(sorted(by_clause, key=lambda row: row.case.level != "MUST"), lambda row: row.change)
    areas = {
        area: [_tally(column) for column in zip(*(row.cells for row in members), strict=True)]
        for area, members in grouped(rows, lambda row: row.case.area).items()
    }
    return Comparison(names, reports, {change: by_change.get(change, []) for change in CHANGES}, areas)


def _cells(cases: list[Case], runs: list[dict[str, Case]]) -> list[Cell]:
    witnesses = {id for case in cases if case.failure for id in case.failure.seen_in}
    cells = []
    for run in runs:
        # One case that was free of a finding shows that it is new. Only all of them show that it is gone.
        enough = any if run is runs[0] else all
        if case := run.get(cases[0].id):
            cells.append(Cell(case.outcome, case))
        else:
            cells.append(
                Cell("not seen" if witnesses and enough(id in run for id in witnesses) else "not run")
            )
    return cells


def _change(before: Cell, after: Cell) -> str:
    match before.reason, after.reason:
        case _ if "not run" in (before.state, after.state):
            return "not compared"
        case None, None:
            return "passing"
        case None, _:
            return "regressed"
        case _, None:
            return "fixed"
        case _:
            return "still failing" if before.reason == after.reason else "changed"


def _tally(cells: Sequence[Cell]) -> Tally:
    return Tally(sum(cell.state == "passed" for cell in cells), sum(bool(cell.case) for cell in cells))
