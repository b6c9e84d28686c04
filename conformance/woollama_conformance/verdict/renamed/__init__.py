"""Finds today's cases for an id that an earlier release wrote into a baseline, a report or a command.

`version-1.tsv` gives the public id of every case of the first release, whose ids were pytest's. The TOML
files beside it say what has become of a case since. docs/adding-a-case.md explains how to write them.
"""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from ..ids import CaseId, finding_id

FOLDER = Path(__file__).parent
VERSION_1_FINDING = re.compile(r"wire::([A-Z]+-\d+)\[(.*)]", re.DOTALL)


class Changes(msgspec.Struct, forbid_unknown_fields=True):
    cases: dict[str, str | list[str]] = {}
    """An old id and its successors. An id without parameters stands for all its parameters."""
    clauses: dict[str, str | list[str]] = {}
    """An old clause, and the clauses that took over its cases under their old names."""
    retired: dict[str, str] = {}
    """An old id, and why no case took its place."""


@cache
def version_1_ids() -> dict[str, str]:
    lines = (FOLDER / "version-1.tsv").read_text(encoding="utf-8").splitlines()
    return {old: new for old, _, new in (line.partition("\t") for line in lines)}


@cache
def recorded_changes() -> Changes:
    merged = Changes()
    for path in sorted(FOLDER.glob("*.toml")):
        changes = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8")), Changes)
        merged.retired |= changes.retired
        for table, additions in (merged.cases, changes.cases), (merged.clauses, changes.clauses):
            for old, new in additions.items():
                table[old] = [*_listed(table.get(old, [])), *_listed(new)]
    return merged


def public_id(id: str) -> str:
    """Spell an id of format version 1 as a public id. Return any other id as it is."""
    if finding := VERSION_1_FINDING.fullmatch(id):
        return finding_id(*finding.groups())
    if id in version_1_ids() or "::" not in id:
        return version_1_ids().get(id, id)
    # Either no parameters are given, or they name one of the user's own recordings.
    function, bracket, parameters = id.partition("[")
    stem = _version_1_stems().get(function)
    return stem + bracket + parameters.replace("_", "-") if stem else id


@cache
def _version_1_stems() -> dict[str, str]:
    return {old.partition("[")[0]: CaseId.parse(new).stem for old, new in version_1_ids().items()}


def may_have_moved(id: str) -> bool:
    """Tell whether the cases that this id stands for may belong to another clause than the one it names."""
    case, changes = CaseId.parse(public_id(id)), recorded_changes()
    return str(case) in changes.cases or case.stem in changes.cases or case.clause in changes.clauses


class Successors:
    """Follows the recorded changes from an old id to the cases that exist."""

    def __init__(self, existing: Iterable[str], changes: Changes | None = None) -> None:
        self._changes = changes or recorded_changes()
        self._by_stem: dict[str, list[CaseId]] = {}
        for id in map(CaseId.parse, existing):
            self._by_stem.setdefault(id.stem, []).append(id)

    def of(self, id: str) -> list[str]:
        """Return the id itself if it exists, else the cases that replace it. There may be none."""
        old = CaseId.parse(public_id(id))
        if old in self._by_stem.get(old.stem, ()):
            return [str(old)]
        return [] if self.why_retired(id) else list(dict.fromkeys(map(str, self._follow(old, set()))))

    def of_all(self, ids: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(new for id in ids for new in self.of(id)))

    def of_clause(self, clause: str) -> list[str]:
        """Return the clause itself, and those that took over cases from it."""
        return [clause, *_listed(self._changes.clauses.get(clause, []))]

    def why_retired(self, id: str) -> str:
        old = CaseId.parse(public_id(id))
        return self._changes.retired.get(str(old)) or self._changes.retired.get(old.stem, "")

    def _follow(self, old: CaseId, visited: set[CaseId]) -> list[CaseId]:
        if old in visited:
            return []
        visited = visited | {old}
        if str(old) in self._changes.cases:
            named = map(CaseId.parse, _listed(self._changes.cases[str(old)]))
            return [found for new in named for found in self._with(new) or self._follow(new, visited)]
        # A case that has gained parameters, such as a route, needs no record.
        if same := self._with(old):
            return same
        if old.stem in self._changes.cases:
            named = map(CaseId.parse, _listed(self._changes.cases[old.stem]))
            return [found for new in named for found in self._closest(new, old, visited)]
        moved = (old._replace(clause=clause) for clause in self.of_clause(old.clause)[1:])
        return [found for new in moved for found in self._follow(new, visited)]

    def _closest(self, new: CaseId, old: CaseId, visited: set[CaseId]) -> list[CaseId]:
        """Return the cases of `new` that have the most parameters in common with `old`."""
        candidates = self._with(new) or self._follow(new, visited)
        shared = {id: len(set(id.parameters) & set(old.parameters)) for id in candidates}
        return [id for id in candidates if shared[id] == max(shared.values())]

    def _with(self, wanted: CaseId) -> list[CaseId]:
        """Return the cases of this clause and name that have at least these parameters."""
        return [
            id for id in self._by_stem.get(wanted.stem, ()) if set(wanted.parameters) <= set(id.parameters)
        ]


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
