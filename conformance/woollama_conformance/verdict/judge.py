"""Decides which failures break a run, and which baseline entries are stale."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from .baseline import Baseline, Entry, entries_by_id
from .renamed import Successors
from .results import Case, Stale, Summary, Verdict


@dataclass
class Judgement:
    cases: list[Case]
    stale: list[Stale] = field(default_factory=list)
    kept: list[Entry] = field(default_factory=list)
    """Baseline entries that a rewrite leaves alone, such as those for cases that did not run."""
    outdated: int = 0
    """How many migrated entries the run could not check in full, or found to be no longer needed."""

    @property
    def verdict(self) -> Verdict:
        summary = summarise(self.cases)
        if summary.not_claimed == len(self.cases):
            return "no verdict"
        return "does not conform" if summary.failed or self.stale else "conforms"


def summarise(cases: Iterable[Case]) -> Summary:
    counts = Counter[str]()
    for case in cases:
        counts[case.outcome] += 1
        counts["refused"] += bool(case.refused)
    return Summary(**counts)


def judge(cases: Sequence[Case], all_ids: Collection[str], baseline: Baseline, strict: bool) -> Judgement:
    """Compare the results of a run with a baseline. `all_ids` names every case of the suite.

    Each case gets its outcome from `weigh`. An entry whose case did not fail is stale if that case ran and
    passed, or no longer exists. It is kept if the case did not run or is flaky. An entry for a wire finding
    goes by its *witnesses*: the cases that showed the finding.
    """
    ran = {case.id for case in cases if case.outcome != "not_claimed"}
    failing = {case.id for case in cases if case.failure}
    listed = entries_by_id(baseline, failing)
    judgement = Judgement([weigh(case, listed.get(case.id), strict) for case in cases])
    judgement.outdated = sum(bool(case.failure and case.failure.unchecked) for case in judgement.cases)
    successors = Successors(())
    for entry in listed.values():
        sources = entry.seen_in or [entry.id]
        witnesses = {id for id in sources if id in all_ids}
        if entry.id in failing:
            judgement.kept += [entry] if entry.flaky else []
        elif not witnesses and all(map(successors.why_retired, sources)):
            judgement.kept += [entry] if entry.note else []
        elif not witnesses:
            judgement.stale.append(Stale(entry.id, "matches nothing"))
        elif entry.flaky or not witnesses <= ran:
            judgement.kept.append(entry)
        elif entry.migrated_from:
            # The case may pass because the suite changed, and that must not break a user's gate.
            judgement.outdated += 1
        else:
            judgement.stale.append(Stale(entry.id, "now passes"))
    return judgement


def weigh(case: Case, entry: Entry | None, strict: bool) -> Case:
    """Give a case its outcome, in view of its entry in the baseline if it has one."""
    if not case.failure:
        return case
    if not entry:
        return case if strict or case.level == "MUST" else replace(case, outcome="warned")
    accepted, differs = entry.accepts(case.failure), entry.reason != case.failure.reason
    failure = replace(
        case.failure,
        note=entry.note,
        flaky=entry.flaky and accepted,
        unchecked=accepted and differs and not entry.flaky,
        baseline_reason=entry.reason if differs and entry.reason else None,
    )
    return replace(case, outcome="known" if accepted else "failed", failure=failure)
