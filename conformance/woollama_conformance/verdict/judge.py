"""The rules of the gate. No I/O."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from .baseline import Baseline, Entry
from .results import Case, Stale, Summary, Verdict


@dataclass
class Judgement:
    cases: list[Case]
    stale: list[Stale] = field(default_factory=list)
    unexamined: list[Entry] = field(default_factory=list)
    """Baseline entries for cases that exist but did not run."""

    @property
    def verdict(self) -> Verdict:
        summary = summarise(self.cases)
        if summary.not_claimed == len(self.cases):
            return "no verdict"
        return "does not conform" if summary.failed or self.stale else "conforms"


def summarise(cases: Iterable[Case]) -> Summary:
    return Summary(**Counter[str](case.outcome for case in cases))


def judge(cases: Sequence[Case], all_ids: Collection[str], baseline: Baseline, strict: bool) -> Judgement:
    """`cases` come in as passed, failed or not claimed. `all_ids` names every case of the suite."""
    listed = {entry.id: entry for entry in baseline.known}
    judgement = Judgement([_weigh(case, listed.get(case.id), strict) for case in cases])
    ran = {case.id for case in cases if case.outcome != "not_claimed"}
    failing = {case.id for case in cases if case.failure}
    for entry in listed.values():
        witnesses = {id for id in entry.seen_in or [entry.id] if id in all_ids}
        if entry.id in failing:
            continue
        if not witnesses:
            judgement.stale.append(Stale(entry.id, "matches nothing"))
        elif witnesses <= ran:
            judgement.stale.append(Stale(entry.id, "now passes"))
        else:
            judgement.unexamined.append(entry)
    return judgement


def _weigh(case: Case, entry: Entry | None, strict: bool) -> Case:
    if not case.failure:
        return case
    if entry and entry.reason == case.failure.reason:
        return replace(case, outcome="known", failure=replace(case.failure, note=entry.note))
    if entry:
        return replace(case, failure=replace(case.failure, baseline_reason=entry.reason))
    return case if strict or case.level == "MUST" else replace(case, outcome="warned")
