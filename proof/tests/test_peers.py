import pytest
from click.testing import CliRunner

from bench.peers import PEERS
from proof.builds import ROOT
from proof.peers import BASELINES, WOOLLAMAS, peers
from woollama_conformance import files
from woollama_conformance.contract import CLAUSES
from woollama_conformance.verdict.baseline import Baseline


@pytest.mark.parametrize("name", [name for name in PEERS if (BASELINES / f"{name}.json").exists()])
def test_every_known_failure_has_a_note_and_a_clause(name):
    known = files.read(BASELINES / f"{name}.json", Baseline).known

    assert known != []
    assert [entry.id for entry in known if not entry.note or entry.clause not in CLAUSES] == []


@pytest.mark.parametrize("name", WOOLLAMAS)
def test_a_woollamas_notes_are_the_titles_of_its_findings(name):
    page = (ROOT / "docs/findings.md").read_text(encoding="utf-8")
    notes = {entry.note for entry in files.read(BASELINES / f"{name}.json", Baseline).known}

    assert sorted(note for note in notes if f"**{note}**" not in page) == []


@pytest.mark.parametrize(
    ("program", "words"),
    [("no-such-program", "was not judged: PEER_WOOLLAMA"), ("false", "exited with status 1")],
    ids=["cannot_be_had", "never_starts"],
)
def test_a_peer_without_a_verdict_breaks_the_gate_and_says_why(program, words):
    result = CliRunner().invoke(peers, ["woollama"], env={"PEER_WOOLLAMA": program})

    assert result.exit_code == 1
    assert words in result.output
