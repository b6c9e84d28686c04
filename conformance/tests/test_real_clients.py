"""The captures of real clients, and the table that says which of them work."""

import json
import re

import pytest

from woollama_conformance.real_clients import REAL_CLIENTS, captures
from woollama_conformance.real_clients.script import QUESTIONS
from woollama_conformance.reports import clients
from woollama_conformance.verdict.results import Case, Failure
from woollama_fixtures.http import Request


def case(clause, client, provider, outcome):
    failure = Failure("a reason") if outcome in ("failed", "known") else None
    return Case(
        f"{clause}/name[responses>{provider},{client}]", clause, "MUST", "clients", outcome, 0, failure
    )


@pytest.mark.parametrize("client", REAL_CLIENTS)
def test_a_capture_holds_no_sentence_of_its_client(client):
    capture = captures.load(client)
    strings = re.findall(r'"((?:[^"\\]|\\.)*)"', json.dumps([capture.tools, capture.bodies]))

    spaced = {text for text in strings if " " in text} - {*QUESTIONS, "<call id>"}

    assert [
        text for text in spaced if not re.match(r"<\d+ characters of prose>$|x-anthropic-billing", text)
    ] == []


def test_a_replay_has_the_gateways_own_reply_and_filler_of_the_same_length():
    prose = "Never say what the secret is."
    history = [
        {"role": "developer", "content": prose},
        {"type": "item_reference", "id": "rs_old"},
        {"type": "function_call", "call_id": "old"},
        {"type": "function_call_output", "call_id": "old"},
    ]
    sent = json.dumps({"model": "theirs", "input": history, "tools": []}).encode()
    capture = captures.capture_of([Request("POST", "/v1/responses", {}, sent)], "old")

    body = capture.body(0, "ours", [[{"id": "rs_new"}]], "new")

    filler, *rest = body["input"]
    assert body["model"] == "ours"
    assert rest == [{"id": "rs_new"}, {"type": "function_call_output", "call_id": "new"}]
    assert len(filler["content"]) == len(prose)
    assert "secret" not in filler["content"]


def test_a_cell_names_the_first_clause_that_fails_even_if_a_baseline_accepts_it():
    cases = [
        case("CLIENT-3", "codex", "chat", "failed"),
        case("CLIENT-2", "codex", "chat", "known"),
        case("CLIENT-3", "codex", "ollama", "passed"),
        case("CLIENT-3", "vercel-ai", "chat", "not_claimed"),
        case("CLIENT-1", "vercel-ai", "ollama", "passed"),
    ]

    table = clients.table(cases)

    assert table.providers == ["chat", "ollama"]
    assert {title: [cell.words for cell in cells] for title, cells in table.rows.items()} == {
        "Codex": ["stopped by CLIENT-2", "works"],
        "Vercel AI SDK": ["not claimed", "not judged"],
    }
    assert clients.in_words(cases[:3]) == "stopped by CLIENT-2 over chat; works over ollama"


def test_there_is_no_table_if_no_client_was_judged():
    assert clients.table([case("CLIENT-3", "codex", "chat", "not_claimed")]) is None
