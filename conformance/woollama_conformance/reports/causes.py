"""Groups failed cases that probably have one cause, so that a reader meets each defect once.

A black box does not show its defects, so this is an estimate. Where the baseline gives cases the same note,
they have one cause. So do cases in which the router crashes in the same way. Other cases are grouped by
clause, and clauses are joined if all their failures share a reason that is too particular to be chance.

The terminal and the page count the causes in the same words, each under the worst outcome of its cases.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ..verdict.reasons import CRASH, UNMET
from ..verdict.results import Case
from .text import counted, grouped

WORST_FIRST = ("failed", "warned", "known", "passed", "not_claimed")
COMMON_REASON = re.compile(
    rf"(received ((HTTP )?-?\d+|null|true|false|\[]|\{{}}|\"\"|an object without .*"
    rf"|\w+ items than expected)|{UNMET})( \(HTTP \d+\))?"
)
"""Matches the reasons that many unrelated defects share. Such a reason never joins two clauses."""
EFFECTS = {"failed": "of failures", "warned": "of warnings alone", "known": "of known failures"}


class Cause(NamedTuple):
    cases: list[Case]
    """The cases with this cause, worst first."""

    @property
    def example(self) -> Case:
        return self.cases[0]

    @property
    def clauses(self) -> list[str]:
        return list(dict.fromkeys(case.clause for case in self.cases))

    @property
    def note(self) -> str:
        return self.example.failure.note if self.example.failure else ""


def causes(cases: Iterable[Case]) -> list[Cause]:
    """Order by outcome, then crashes, then MUST before SHOULD, and then by how many cases a cause fails."""
    failing = [case for case in cases if case.failure]
    reasons: dict[tuple[str, str], set[str]] = {}
    for case in failing:
        assert case.failure
        reasons.setdefault((_age(case), case.clause), set()).add(case.failure.reason)
    groups = grouped(failing, lambda case: _cause_of(case, reasons[_age(case), case.clause]))
    found = [Cause(sorted(group, key=_severity)) for group in groups.values()]
    return sorted(found, key=lambda cause: (_severity(cause.example), -len(cause.cases)))


def tally(found: list[Cause]) -> str:
    """Count the causes, in all and by their worst outcome. The terminal and the page show these words."""
    counts = Counter(cause.example.outcome for cause in found)
    total = counted(len(found), "likely cause")
    if len(counts) == 1:
        return f"{total} {EFFECTS[found[0].example.outcome]}"
    return f"{total} ({', '.join(f'{count} {EFFECTS[outcome]}' for outcome, count in counts.items())})"


def _cause_of(case: Case, reasons_of_clause: set[str]) -> str:
    assert case.failure
    reason, note = case.failure.reason, case.failure.note
    if note and case.outcome == "known":
        return f"note {note}"
    if reason.startswith(CRASH) or (len(reasons_of_clause) == 1 and not COMMON_REASON.fullmatch(reason)):
        return f"{_age(case)} reason {reason}"
    return f"{_age(case)} clause {case.clause}"


def _age(case: Case) -> str:
    """Tell whether a failure is known or new. What a baseline accepts is kept apart from what is new."""
    return "known" if case.outcome == "known" else "new"


def _severity(case: Case) -> tuple[int, bool, bool]:
    crashed = bool(case.failure and case.failure.reason.startswith(CRASH))
    return WORST_FIRST.index(case.outcome), not crashed, case.level != "MUST"
