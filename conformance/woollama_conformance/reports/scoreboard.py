"""Scores several reports side by side: one column for each, and one row for each feature, client or area."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..contract import FEATURES
from ..verdict.results import Case, Report
from . import clients
from .text import counted, subject, visible

TABLES: dict[str, Callable[[Case], Sequence[str]]] = {
    "Feature": lambda case: case.features,
    "Client": clients.client_of,
    "Area": lambda case: [case.area],
}
"""For each table, the rows in which a case counts. A table in which no case counts is left out."""
LEGEND = (
    "A cell gives the cases that passed, of those that ran. A case counts under every feature that it needs. "
    "A failure counts even if a baseline accepts it. A refusal by name passes, but the work was not done."
)


class Score(NamedTuple):
    passed: int = 0
    refused: int = 0
    """How many of those that passed were refused by name."""
    must: int = 0
    """How many cases broke a MUST."""
    should: int = 0
    not_claimed: int = 0
    verdict: str = ""
    """In a client's row: whether it works, or which clause stops it."""

    @classmethod
    def of(cls, cases: Sequence[Case], heading: str = "") -> "Score":
        return cls(
            verdict=clients.in_words(cases) if heading == "Client" else "",
            passed=sum(case.outcome == "passed" for case in cases),
            refused=sum(bool(case.refused) for case in cases),
            must=sum(bool(case.failure) and case.level == "MUST" for case in cases),
            should=sum(bool(case.failure) and case.level == "SHOULD" for case in cases),
            not_claimed=sum(case.outcome == "not_claimed" for case in cases),
        )

    @property
    def ran(self) -> int:
        return self.passed + self.must + self.should

    @property
    def fraction(self) -> str:
        if self.ran:
            return f"{self.passed}/{self.ran}"
        return "not claimed" if self.not_claimed else "not run"

    @property
    def remarks(self) -> str:
        counts = {"MUST failed": self.must, "SHOULD failed": self.should, "refused": self.refused}
        return self.verdict or ", ".join(f"{number} {what}" for what, number in counts.items() if number)


class Table(NamedTuple):
    heading: str
    rows: dict[str, list[Score]]


def tables(reports: Sequence[Report]) -> list[Table]:
    columns = [_with_features_for_findings(report.cases) for report in reports]
    positions = {name: position for position, name in enumerate(FEATURES)}
    found = []
    for heading, rows_of in TABLES.items():
        ran = (case for cases in columns for case in cases if case.outcome != "not_claimed")
        names = list(dict.fromkeys(name for case in ran for name in rows_of(case)))
        if heading == "Feature":
            names.sort(key=lambda name: positions.get(name, len(positions)))
        rows = {
            name: [Score.of([case for case in cases if name in rows_of(case)], heading) for cases in columns]
            for name in names
        }
        # A report of version 1 has no features, and its column would wrongly say that nothing ran.
        if rows and not (heading == "Feature" and any(report.migrated for report in reports)):
            found.append(Table(heading, rows))
    return found


def _with_features_for_findings(cases: Sequence[Case]) -> list[Case]:
    """Give each wire finding the features that are common to all the cases that showed it."""
    features = {case.id: set(case.features) for case in cases}

    def completed(case: Case) -> Case:
        if not (case.failure and case.failure.seen_in):
            return case
        shared = set.intersection(*(features.get(id, set()) for id in case.failure.seen_in))
        return replace(case, features=sorted(shared))

    return [completed(case) for case in cases]


def markdown(reports: Sequence[Report]) -> str:
    return "\n".join(_markdown_lines(reports)) + "\n"


def _markdown_lines(reports: Sequence[Report]) -> Iterator[str]:
    names = [_escaped(subject(report)) for report in reports]
    rule = "|---" * (len(reports) + 1) + "|"
    yield f"{LEGEND}\n"
    yield from (_row("Gateway", *names), rule)
    yield _row("All cases", *(_cell(Score.of(report.cases)) for report in reports))
    yield _row("Judged", *(_escaped(f"{report.started[:10]}, by suite {report.suite}") for report in reports))
    if any(report.stopped for report in reports):
        stops = (
            f"stopped after {counted(Score.of(each.cases).ran, 'case')}" * bool(each.stopped)
            for each in reports
        )
        yield _row("Incomplete", *stops)
    for heading, rows in tables(reports):
        yield from ("", _row(heading, *names), rule)
        for name, scores in rows.items():
            yield _row(_escaped(name), *map(_cell, scores))


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(score: Score) -> str:
    return f"{score.fraction} ({score.remarks})" if score.remarks else score.fraction


def _escaped(text: str) -> str:
    """Keep a gateway's name and version as text in a cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$@:]", r"\\\g<0>", " ".join(visible(text).split()))
