"""Failures that a project has accepted for now, each tied to the reason it fails for."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from .results import Case


class Entry(Struct, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    clause: str
    reason: str
    note: str = ""
    """The project's own remark. It is kept while the reason stays the same."""
    seen_in: list[str] = []
    """For a wire finding: cases that showed it. It is stale once they all run without it."""


class Baseline(Struct, forbid_unknown_fields=True):
    version: Literal[1]
    known: list[Entry]


EMPTY = Baseline(1, [])
WITNESSES = 3


def updated(old: Baseline, cases: Iterable[Case], unexamined: Iterable[Entry]) -> Baseline:
    """This run's failures, and the old entries on which it has nothing to say."""
    notes = {(entry.id, entry.reason): entry.note for entry in old.known}
    entries = [
        Entry(case.id, case.clause, why.reason, notes.get((case.id, why.reason), ""), why.seen_in[:WITNESSES])
        for case in cases
        if (why := case.failure) and (case.outcome != "warned" or (case.id, why.reason) in notes)
    ]
    return Baseline(1, sorted([*entries, *unexamined], key=lambda entry: entry.id))
