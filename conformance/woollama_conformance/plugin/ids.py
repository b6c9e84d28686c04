"""Gives each collected case its public id."""

import re

import pytest

from ..contract import CLAUSES, Clause
from ..verdict.ids import LIVE, CaseId

PARAMETER = re.compile(r"\d{4}-\d\d-\d\d|[^-]+")
"""pytest joins the ids of several parameters with dashes. The dashes of a date are its own."""
_ID = pytest.StashKey[str]()


def clause_of(item: pytest.Item) -> Clause:
    marker = item.get_closest_marker("clause")
    if marker is None or marker.args[0] not in CLAUSES:
        raise pytest.UsageError(f"{item.nodeid} names no clause of the contract")
    return CLAUSES[marker.args[0]]


def case_id(item: pytest.Item) -> str:
    """Turn `test_any_framing[whole-one_write]` of CHAT-16 into `CHAT-16/any-framing[whole,one-write]`."""
    if _ID not in item.stash:
        item.stash[_ID] = _spelled(item)
    return item.stash[_ID]


def _spelled(item: pytest.Item) -> str:
    name = item.name.partition("[")[0].removeprefix("test_")
    if item.config.rootpath.name == "live":
        name = LIVE + name
    parameters: list[str] = []
    if callspec := getattr(item, "callspec", None):
        parameters = PARAMETER.findall(callspec.id) if len(callspec.params) > 1 else [callspec.id]
    return str(CaseId(clause_of(item).id, name, tuple(parameters))).replace("_", "-")


def pytest_itemcollected(item: pytest.Item) -> None:
    """Let `-k` match the words of the public id too."""
    if (marker := item.get_closest_marker("clause")) and marker.args[0] in CLAUSES:
        item.extra_keyword_matches.add(as_keywords(case_id(item)))


def as_keywords(text: str) -> str:
    """Respell an id or a `-k` expression, since pytest takes neither a route's ">" nor a comma in a word."""
    return text.replace(">", ":").replace(",", "+")
