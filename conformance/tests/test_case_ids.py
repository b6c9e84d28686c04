"""Public case ids, and the way from every earlier id to a case of today."""

import re
from collections import Counter
from pathlib import Path

import pytest

from woollama_conformance.contract import CLAUSES
from woollama_conformance.plugin.collection import may_hold
from woollama_conformance.verdict.renamed import (
    Changes,
    Successors,
    public_id,
    recorded_changes,
    version_1_ids,
)


@pytest.fixture(scope="module")
def ids(cases):
    return [case["public_id"] for case in cases]


def test_a_run_of_one_clause_loads_every_file_that_has_a_case_of_it(cases):
    places = {(case["clause"], Path(case["file"])) for case in cases}

    assert [(clause, file) for clause, file in places if not may_hold(file, [clause])] == []


def test_no_id_is_used_twice(ids):
    assert [id for id, count in Counter(ids).items() if count > 1] == []


def test_an_id_is_a_clause_a_name_and_named_parameters(ids):
    shape = re.compile(r"[A-Z]+-\d+/(?!wire(\[|$))[a-z0-9-]+(\[[\w>/.,+-]+])?")

    assert [id for id in ids if not shape.fullmatch(id) or ".py" in id] == []


def test_every_case_of_the_first_release_has_a_successor_or_a_reason_to_have_none(ids):
    successors = Successors(ids)

    lost = [id for id in version_1_ids().values() if not successors.of(id) and not successors.why_retired(id)]

    assert not lost, "record these in verdict/renamed:\n" + "\n".join(lost)


def test_every_recorded_change_leads_somewhere(ids):
    changes, successors = recorded_changes(), Successors(ids)

    assert [new for news in changes.cases.values() for new in news if not successors.of(new)] == []
    assert [new for news in changes.clauses.values() for new in news if new not in CLAUSES] == []


TODAY = ["A-1/x[chat,crlf]", "A-1/x[chat,lf]", "A-1/x[ollama,crlf]", "A-2/y"]


@pytest.mark.parametrize(
    ("old", "changes", "expected"),
    [
        ("A-2/y", Changes(), ["A-2/y"]),
        ("A-1/x[crlf]", Changes(), ["A-1/x[chat,crlf]", "A-1/x[ollama,crlf]"]),
        ("A-1/x[cr]", Changes(), []),
        ("A-1/x[cr]", Changes(cases={"A-1/x[cr]": "A-1/x[lf]"}), ["A-1/x[chat,lf]"]),
        ("B-1/z[crlf]", Changes(cases={"B-1/z": "A-1/x[chat]"}), ["A-1/x[chat,crlf]"]),
        (
            "B-1/z[other]",
            Changes(cases={"B-1/z": ["A-1/x[ollama]", "A-2/y"]}),
            ["A-1/x[ollama,crlf]", "A-2/y"],
        ),
        ("B-1/y", Changes(clauses={"B-1": ["A-1", "A-2"]}), ["A-2/y"]),
        ("B-1/z", Changes(cases={"B-1/z": "C-1/z", "C-1/z": "A-2/y"}), ["A-2/y"]),
        ("B-1/z", Changes(cases={"B-1/z": "C-1/z", "C-1/z": "B-1/z"}), []),
        ("B-1/y", Changes(clauses={"B-1": "A-2"}, retired={"B-1/y": "It blamed right routers."}), []),
    ],
)
def test_the_successors_of_an_id(old, changes, expected):
    assert Successors(TODAY, changes).of(old) == expected


def test_an_id_of_the_first_release_is_spelled_anew():
    assert public_id("gateway/test_replies.py::test_a_completion") == "CHAT-1/a-completion"
    assert public_id("wire::CHAT-1[chunk: lacks a[0], b]") == "CHAT-1/wire[chunk: lacks a[0], b]"
