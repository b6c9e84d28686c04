"""Reads and updates baselines: the failures that a project accepts for now, each with its reason.

Nothing here is particular to `run`. Any command that gives its findings an id and a reason can use it.
"""

import re
from collections.abc import Collection, Iterable
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from .ids import CaseId, is_finding
from .reasons import CRASH, masked
from .renamed import Successors, public_id
from .results import Case, Failure

WITNESSES = 3
LONGEST_EXPECTATION = 200
RECEIVED_STATUS = re.compile(r"received (?:HTTP )?([2-5]\d\d)$")


class Entry(Struct, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    clause: str = ""
    reason: str = ""
    note: str = ""
    """The project's own remark. It is kept for as long as the entry is."""
    seen_in: list[str] = []
    """For a wire finding, the cases that showed it. The entry is stale once they all run without it."""
    flaky: bool = False
    """The case may pass, or fail for any reason but a new crash. A rewrite leaves the entry as it is."""
    migrated_from: list[str] = []
    """The ids that an earlier release listed. The reason is theirs, so it cannot be compared in full."""
    expected: str = ""
    """What the case called for. It is for the reader and is never compared, so a case can be reworded."""
    oracle: str = ""
    """For a generated case, a checksum of the oracle that generated it."""

    def accepts(self, failure: Failure) -> bool:
        """Say whether this entry covers a failure.

        Normally the reasons must be equal. A flaky entry covers any failure but a new crash. A migrated
        entry, whose reason an earlier release worded, covers any failure but a new crash, a new hang or
        another status.
        """
        if self.reason == failure.reason:
            return True
        if failure.reason.startswith(CRASH) and CRASH not in self.reason:
            return False
        if self.flaky:
            return True
        if not self.migrated_from or (failure.hung and "gave up waiting" not in self.reason):
            return False
        # An HTTP status reads the same in every release, so it can be compared if the case is the same.
        old, new = RECEIVED_STATUS.search(self.reason), RECEIVED_STATUS.search(failure.reason)
        return not (self.migrated_from == [self.id] and old and new and old[1] != new[1])


class Baseline(Struct, forbid_unknown_fields=True):
    version: Literal[2]
    known: list[Entry]

    @classmethod
    def migrate(cls, content: dict[str, Any]) -> Self:
        """Open version 1, whose ids were pytest's and whose reasons quoted the source of the case."""
        baseline = msgspec.convert(content | {"version": 2}, cls)
        for entry in baseline.known:
            entry.id, entry.seen_in = public_id(entry.id), [*map(public_id, entry.seen_in)]
            entry.migrated_from = [entry.id]
        return baseline


EMPTY = Baseline(2, [])


def with_current_ids(baseline: Baseline, all_ids: Collection[str]) -> Baseline:
    """Move each entry to the cases that have replaced its own. Entries that meet there are merged."""
    successors = Successors(all_ids)
    entries: dict[str, Entry] = {}
    for old in baseline.known:
        old = replace(old, seen_in=successors.of_all(old.seen_in) or old.seen_in)
        for id in successors.of(old.id) or [old.id]:
            new = old if id == old.id else moved(old, id)
            entries[id] = _merged(entries[id], new) if id in entries else new
    return Baseline(2, list(entries.values()))


def moved(entry: Entry, id: str) -> Entry:
    return replace(
        entry, id=id, clause=CaseId.parse(id).clause, migrated_from=entry.migrated_from or [entry.id]
    )


def _merged(one: Entry, other: Entry) -> Entry:
    """Merge two entries for one case. Both notes are kept, and a reason that was not migrated wins."""
    note = "\n".join(dict.fromkeys([*one.note.splitlines(), *other.note.splitlines()]))
    if one.migrated_from and other.migrated_from:
        reason = " | ".join(dict.fromkeys([one.reason, other.reason]))
        one = replace(one, reason=reason, migrated_from=[*one.migrated_from, *other.migrated_from])
    kept = other if one.migrated_from and not other.migrated_from else one
    return replace(kept, note=note, flaky=one.flaky or other.flaky)


def entries_by_id(baseline: Baseline, failing: Collection[str]) -> dict[str, Entry]:
    """Index the entries, and match migrated wire findings whose wording or clause has changed.

    The id of a finding is its wording, so no table lists those changes. A migrated finding that this run did
    not see stands for an unlisted finding of the same clause.
    """
    listed = {entry.id: entry for entry in baseline.known}
    unseen = [
        each
        for each in baseline.known
        if each.migrated_from and is_finding(each.id) and each.id not in failing
    ]
    successors = Successors(())
    for id in sorted(id for id in failing if is_finding(id) and id not in listed):
        for entry in unseen:
            if CaseId.parse(id).clause in successors.of_clause(CaseId.parse(entry.id).clause):
                listed[id] = _merged(listed[id], moved(entry, id)) if id in listed else moved(entry, id)
    return listed


def _entry(case: Case, failure: Failure) -> Entry:
    witnesses = failure.seen_in[:WITNESSES]
    return Entry(
        case.id, case.clause, failure.reason, failure.note, witnesses, expected=_expectation(failure)
    )


def _expectation(failure: Failure) -> str:
    """Put what a check called for into one line. Return "" if the reason already says all that is known."""
    words = failure.message.partition("\n")[0]
    if words.startswith("expected "):
        words = failure.expected or ""
    elif failure.expected:
        words += f": {failure.expected}"
    words = masked(words)
    if failure.reason.startswith(words[:LONGEST_EXPECTATION]):
        return ""
    return words if len(words) <= LONGEST_EXPECTATION else f"{words[:LONGEST_EXPECTATION]}…"


def updated(cases: Iterable[Case], kept: Iterable[Entry]) -> Baseline:
    """List the failures among these judged cases, and the old entries that stay as they are."""
    entries = {
        case.id: _entry(case, case.failure) for case in cases if case.failure and case.outcome != "warned"
    }
    for entry in kept:
        # A flaky case that now crashes the router needs the crash as its reason to be accepted.
        crashed = entry.id in entries and entries[entry.id].reason.startswith(CRASH)
        entries[entry.id] = replace(entry, reason=entries[entry.id].reason) if crashed else entry
    return Baseline(2, sorted(entries.values(), key=lambda entry: entry.id))
