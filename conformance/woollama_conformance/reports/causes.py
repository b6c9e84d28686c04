"""Groups failed cases that probably have one cause, so that a reader meets each defect once.

A black box does not show its defects, so this is an estimate. Where the baseline gives cases the same note,
they have one cause. Other cases are joined if they are variants of one case, if they break one clause in the
same way, or if they share a reason that is too particular to be a coincidence.
"""

import re
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from ..verdict.ids import CaseId, is_finding
from ..verdict.reasons import CRASH, UNMET
from ..verdict.results import Case

WORST_FIRST = ("failed", "warned", "known", "passed", "not_claimed")
COMMON_REASON = re.compile(
    rf"(received (-?\d+|null|true|false|\[]|\{{}}|\"\"|an object without .*|\w+ items than expected)|{UNMET})"
    r"( \(HTTP \d+\))?"
)
"""What many unrelated defects look like."""


class Cause(NamedTuple):
    cases: list[Case]
    """The worst first."""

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
    # Each case points to an earlier one of its group, or to itself if it is the first.
    parents = list(range(len(failing)))

    def first_of_group(index: int) -> int:
        while parents[index] != index:
            index = parents[index]
        return index

    first_with: dict[Hashable, int] = {}
    for index, case in enumerate(failing):
        for sign in _signs(case):
            other = first_with.setdefault((case.outcome == "known", sign), index)
            earlier, later = sorted([first_of_group(index), first_of_group(other)])
            parents[later] = earlier
    groups: dict[int, list[Case]] = {}
    for index, case in enumerate(failing):
        groups.setdefault(first_of_group(index), []).append(case)
    found = [Cause(sorted(group, key=_severity)) for group in groups.values()]
    return sorted(found, key=lambda cause: (_severity(cause.example), -len(cause.cases)))


def _signs(case: Case) -> list[Hashable]:
    """Two cases that have any of these in common have one cause."""
    assert case.failure
    reason = case.failure.reason
    if case.failure.note and case.outcome == "known":
        return [("note", case.failure.note)]
    if reason.startswith(CRASH):
        return [("reason", reason)]
    signs: list[Hashable] = [("clause", case.clause, reason)]
    if not is_finding(case.id):
        signs.append(("case", CaseId.parse(case.id).stem))
    if not COMMON_REASON.fullmatch(reason):
        signs.append(("reason", reason))
    return signs


def _severity(case: Case) -> tuple[int, bool, bool]:
    crashed = bool(case.failure and case.failure.reason.startswith(CRASH))
    return WORST_FIRST.index(case.outcome), not crashed, case.level != "MUST"
