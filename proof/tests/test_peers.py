import re

import pytest
from click.testing import CliRunner

from bench.peers import PEERS
from proof import scoreboard
from proof.builds import ROOT
from proof.peers import BASELINES, peers
from woollama_conformance import files
from woollama_conformance.contract import CLAUSES
from woollama_conformance.verdict.baseline import Baseline
from woollama_conformance.verdict.results import Case, Failure, Report, Summary


@pytest.mark.parametrize("name", list(PEERS))
def test_every_known_failure_has_a_note_and_a_clause(name):
    known = files.read(BASELINES / f"{name}.json", Baseline).known

    assert known != []
    assert [entry.id for entry in known if not entry.note or entry.clause not in CLAUSES] == []


def test_plain_nginx_breaks_no_must():
    known = files.read(BASELINES / "nginx.json", Baseline).known

    assert [entry.id for entry in known if CLAUSES[entry.clause].level == "MUST"] == []


def test_the_findings_cite_only_clauses_that_some_peer_breaks():
    page = (ROOT / "docs/findings.md").read_text(encoding="utf-8")
    baselines = [files.read(BASELINES / f"{name}.json", Baseline) for name in PEERS]
    broken = {entry.clause for baseline in baselines for entry in baseline.known}

    assert set(re.findall(r"\b[A-Z]+-\d+\b", page)) - broken == set()


def report_of(name, *cases):
    facts = {"suite": "1", "command": name, "profiles": [], "strict": True, "started": "", "seconds": 0}
    facts |= {"gateway": name, "gateway_version": "7.1", "verdict": "conforms", "summary": Summary()}
    return Report(version=2, cases=list(cases), **facts)


def test_the_scoreboard_counts_known_failures_and_keeps_the_kinds_of_gateway_apart():
    chat = Case("CHAT-1/a", "CHAT-1", "MUST", "chat", "known", 0, Failure("why"), features=["client.chat"])
    mcp = Case("MCP-1/a", "MCP-1", "MUST", "mcp", "passed", 0, features=["mcp.tools"])

    page = scoreboard.page({"nginx": report_of("nginx", chat), "mcp-hub": report_of("mcp-hub", mcp)})

    totals, models, bridges = page.split("\n## ")
    assert "| [nginx 7.1](../examples/baselines/nginx.json) | 0 | 1 | 0 |" in totals
    assert "| Gateway | nginx 7.1 |" in models
    assert "| Gateway | mcp-hub 7.1 |" in bridges


@pytest.mark.parametrize(
    ("program", "words"),
    [("no-such-program", "was not judged: PEER_WOOLLAMA"), ("false", "exited with status 1")],
    ids=["cannot_be_had", "never_starts"],
)
def test_a_peer_without_a_verdict_breaks_the_gate_and_says_why(program, words):
    result = CliRunner().invoke(peers, ["woollama"], env={"PEER_WOOLLAMA": program})

    assert result.exit_code == 1
    assert words in result.output
