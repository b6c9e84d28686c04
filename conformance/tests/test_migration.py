"""Baselines of an earlier release: they must not break a gate, lose a note or hide a new failure."""

import json
from pathlib import Path

import pytest

from woollama_conformance import files
from woollama_conformance.verdict import renamed
from woollama_conformance.verdict.baseline import Baseline, Entry, updated, with_current_ids
from woollama_conformance.verdict.judge import judge
from woollama_conformance.verdict.renamed import Changes, public_id, version_1_ids
from woollama_conformance.verdict.results import Case, Failure

IDS = ["A-1/x[chat]", "A-1/x[ollama]", "A-2/y"]
CHANGES = Changes(
    cases={"B-1/old": "A-1/x", "B-2/older": "A-1/x[chat]"},
    clauses={"B-1": "A-1"},
    retired={"B-3/wrong": "It blamed right routers."},
)


@pytest.fixture(autouse=True)
def changes(monkeypatch):
    monkeypatch.setattr(renamed, "recorded_changes", lambda: CHANGES)


def case(id, reason=None, **failure):
    outcome = "failed" if reason else "passed"
    return Case(id, id.partition("/")[0], "MUST", "chat", outcome, 0, reason and Failure(reason, **failure))


def old(id, reason="x == y: received None", **fields):
    return Entry(id, id.partition("/")[0], reason, migrated_from=[id], **fields)


def gate(entries, *cases):
    return judge(cases, IDS, with_current_ids(Baseline(2, entries), IDS), True)


def rewritten(judgement):
    return updated(judgement.cases, judgement.kept).known


@pytest.mark.parametrize("name", ["portkey", "woollamad"])
def test_a_real_baseline_accepts_the_same_cases_and_is_renewed_with_every_note(name):
    path = Path(__file__).parent / f"formats/baseline-1-{name}.json"
    notes = {public_id(entry["id"]): entry["note"] for entry in json.loads(path.read_text())["known"]}
    ids = set(version_1_ids().values())

    judgement = judge([case(id, "received null") for id in notes], ids, files.read(path, Baseline), True)

    assert judgement.verdict == "conforms"
    assert {entry.id: entry.note for entry in rewritten(judgement)} == notes
    assert [entry for entry in rewritten(judgement) if "::" in entry.id or entry.migrated_from] == []


def test_cases_that_merged_keep_both_notes_and_a_successor_that_passes_breaks_nothing():
    entries = [old("B-1/old", note="One."), old("B-2/older", note="Two.")]

    judgement = gate(entries, case("A-1/x[chat]", "received 1"), case("A-1/x[ollama]"))

    assert judgement.verdict == "conforms"
    assert judgement.outdated == 2
    assert rewritten(judgement) == [Entry("A-1/x[chat]", "A-1", "received 1", "One.\nTwo.")]


def test_an_entry_of_version_2_follows_its_case_too():
    judgement = gate([Entry("B-2/older", "B-2", "received 1")], case("A-1/x[chat]", "received 2"))

    assert judgement.cases[0].outcome == "known"
    assert judgement.cases[0].failure.unchecked


def test_a_narrow_rewrite_keeps_the_migrated_entries_that_it_could_not_renew():
    entries = rewritten(gate([old("B-2/older", note="Two.")], case("A-2/y")))

    assert gate(entries, case("A-1/x[chat]", "received 1")).cases[0].failure.note == "Two."


def test_a_retired_case_breaks_nothing_and_its_note_is_kept():
    judgement = gate([old("B-3/wrong", note="Keep.")], case("A-2/y"))

    assert judgement.verdict == "conforms"
    assert [entry.note for entry in rewritten(judgement)] == ["Keep."]


@pytest.mark.parametrize(
    "now",
    [
        case("A-2/y", "the router exited with status 1"),
        case("A-2/y", "gave up waiting for a reply", hung=True),
        case("A-2/y", "received 400"),
    ],
    ids=["crash", "hang", "another status"],
)
def test_a_migrated_entry_does_not_accept_what_is_plainly_new(now):
    assert gate([old("A-2/y", "reply.status == 429: received 502")], now).verdict == "does not conform"


def test_a_wire_finding_keeps_its_entry_when_its_wording_and_clause_change():
    entry = old("B-1/wire[lacks id]", "lacks id", note="Known.", seen_in=["B-2/older"])
    finding = case("A-1/wire[has no id]", "has no id", seen_in=["A-1/x[chat]"])

    judgement = gate([entry], case("A-1/x[chat]"), finding)

    assert judgement.verdict == "conforms"
    assert [(each.id, each.note) for each in rewritten(judgement)] == [(finding.id, "Known.")]


def test_the_id_of_a_users_own_recording_is_migrated():
    id = "recordings/test_replay.py::test_an_answer_is_relayed[mine/two_calls-whole]"

    assert public_id(id) == "REPLAY-1/an-answer-is-relayed[mine/two-calls-whole]"
