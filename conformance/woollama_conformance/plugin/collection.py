"""Loads only the files that may hold a case of the wanted clauses. Loading all of them takes seconds."""

import re
from collections.abc import Iterable
from pathlib import Path

import pytest

from ..verdict.ids import CaseId
from ..verdict.renamed import may_have_moved, public_id
from .plan import PLAN

_NEEDED = pytest.StashKey[set[Path]]()
_COMPUTES_A_CLAUSE = re.compile(r'clause\((?!")')


def may_hold(file: Path, clauses: Iterable[str]) -> bool:
    """Tell whether a file spells out one of these clauses, or computes the clauses of its cases."""
    text = file.read_text(encoding="utf-8")
    return any(f'"{id}"' in text for id in clauses) or bool(_COMPUTES_A_CLAUSE.search(text))


def pytest_sessionstart(session: pytest.Session) -> None:
    plan = session.config.stash[PLAN]
    if plan.lists_all_cases or plan.after or any(map(may_have_moved, plan.cases)):
        return
    if clauses := {*plan.clauses, *(CaseId.parse(public_id(id)).clause for id in plan.cases)}:
        files = {file for file in session.config.rootpath.rglob("test_*.py") if may_hold(file, clauses)}
        session.config.stash[_NEEDED] = files.union(*(path.parents for path in files))


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    if _NEEDED in config.stash and collection_path not in config.stash[_NEEDED]:
        return True
    return None
