"""`diff` and `replay` as users call them."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from woollama_conformance.cli import main
from woollama_conformance.target.sandbox import REFERENCE

MINIATURE = shlex.join([sys.executable, str(Path(__file__).with_name("miniature.py"))])
SHORT = ["--profile", "gateway", "--scenarios", "1", "--seconds", "10", "--seed", "1"]
PLAIN = {
    "version": 1,
    "clause": "CHAT-9",
    "steps": [{"do": "chat", "answers": [{"text": ["é"]}]}],
    "expected": [{"outcome": "an answer", "text": "é"}],
}


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WOOLLAMA_TEST_CMD", raising=False)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


def save(name, **changes):
    Path(name).write_text(json.dumps(PLAIN | changes))


def test_the_reference_agrees_with_itself_and_with_the_model_and_nothing_is_left_behind(tmp_path):
    arguments = ["diff", REFERENCE, "--strict", "--profile", "all", "--scenarios", "7", "--seed", "1"]

    done = subprocess.run(
        [sys.executable, "-m", "woollama_conformance", *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert (done.returncode, list(tmp_path.iterdir())) == (0, []), done.stdout
    assert "7 scenarios" in done.stdout
    assert ", 0 as noise" in done.stdout


def test_a_search_that_is_ended_as_timeout_does_it_says_what_it_saw(tmp_path):
    argv = [sys.executable, "-m", "woollama_conformance", "diff", REFERENCE, "--scenarios", "200"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(argv, cwd=tmp_path, start_new_session=True, **pipes) as search:
        next(line for line in search.stdout if re.search(r" [1-9]\d* actions", line))

        os.killpg(search.pid, signal.SIGTERM)

        said = search.communicate(timeout=120)[0]

    assert (search.returncode, "scenarios of" in said, "Traceback" in said) == (2, True, False), said


def test_a_short_run_names_the_themes_that_it_did_not_reach(command):
    done = command("diff", REFERENCE, "--profile", "mcp", "--profile", "mcp-extras", "--scenarios", "1")

    assert "before the turn of these themes: gateway." in done.output


def test_a_disagreement_is_shrunk_saved_replayed_and_accepted(command):
    cannot_stream = f"{MINIATURE} sound"

    found = command("diff", cannot_stream, *SHORT, "--out", "my finds")

    assert (found.exit_code, "CMD breaks" in found.output, "OTHER_CMD break" in found.output) == (
        1,
        True,
        False,
    )
    saved = [json.loads(file.read_bytes())["steps"] for file in Path("my finds").iterdir()]
    assert any(len(steps) == 1 and steps[0].get("stream") for steps in saved)
    assert f"0 passed, {len(saved)} failed" in command("replay", "my finds", "--cmd", cannot_stream).output
    assert command("replay", "my finds").exit_code == 0
    assert command("diff", cannot_stream, *SHORT, "--write-baseline", "known.json").exit_code == 0
    assert command("diff", cannot_stream, *SHORT, "--baseline", "known.json").exit_code == 0
    assert command("diff", f"{MINIATURE} undated", *SHORT, "-x", "--baseline", "known.json").exit_code == 1


def test_a_failed_session_shows_the_traffic_of_the_step_that_failed(command):
    command("run", "--cmd", f"{MINIATURE} sound", "-k", "test_generated and routes", "--json", "report.json")

    cases = json.loads(Path("report.json").read_bytes())["cases"]
    failures = [each["failure"] for each in cases if each.get("failure") and "wire" not in each["id"]]
    assert failures
    for failure in failures:
        step = failure["message"].partition(" in:")[2]
        assert re.search(r"User_\d+_", step)[0] in str(failure["traffic"])


def test_a_version_1_scenario_of_every_kind_of_step_is_played_and_judged(command):
    old = Path(__file__).with_name("formats") / "scenario-1.json"
    Path("wrong.json").write_text(old.read_text().replace('"text": "ab"', '"text": "ba"'))

    done = command("replay", str(old), "wrong.json")

    assert "wrong.json: answer.text, in step 2" in done.output
    assert "1 passed, 1 failed" in done.output


def test_a_router_that_dies_fails_that_scenario_and_is_started_again(command):
    save("1.json", steps=[{"do": "chat", "model": "fake/org/m"}])
    save("2.json")

    done = command("replay", ".", "--cmd", f"{MINIATURE} dies")

    assert (done.exit_code, "1.json: crashes" in done.output) == (1, True)
    assert "1 passed, 1 failed" in done.output


@pytest.mark.parametrize(
    ("defect", "aspect"), [("hangs", "hangs"), ("agreeable", "outcome"), ("shouts", "outcome")]
)
def test_a_router_that_gives_no_answer_fails(command, defect, aspect):
    save("plain.json")

    done = command("replay", "plain.json", "--cmd", f"{MINIATURE} {defect}", "--timeout", "2")

    assert (done.exit_code, f"plain.json: {aspect}" in done.output) == (1, True)


def test_a_providers_own_words_are_no_leak_when_they_are_escaped(command):
    error = '{"error": {"message": "\\u0043omplaint_1_"}}'
    step = {"do": "ask", "dialect": "responses", "body": {"input": "hi"}}
    save(
        "a.json",
        version=2,
        expected=[],
        steps=[step | {"answers": [{"fails": "status 500", "error": error}]}],
    )

    assert "1 passed, 0 failed" in command("replay", "a.json").output


def test_an_image_in_a_result_may_be_given_the_usual_detail(command):
    image = {"type": "image", "source": {"type": "url", "url": "https://images.invalid/a.png"}}
    messages = [
        {"role": "user", "content": "hi"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [image]}]},
    ]
    step = {"do": "ask", "dialect": "messages", "model": "fake-responses/m"}
    steps = [step | {"body": {"messages": messages, "max_tokens": 16}}]
    save("a.json", version=2, expected=[], steps=steps, needs=["client.messages", "provider.responses"])

    assert "1 passed, 0 failed" in command("replay", "a.json", "--profile", "all").output


def test_a_failed_turn_may_stay_in_the_conversation_of_the_response_that_it_names(command):
    turn, items = {"do": "ask", "dialect": "responses"}, "/v1/conversations/$a1.conversation.id/items"
    added = {"items": [{"type": "message", "role": "assistant", "content": "Earlier_2_"}]}
    quirks = ["writes all but the last message"]
    steps = [
        turn | {"name": "a1", "body": {"input": "User_1_", "store": True}},
        {"do": "request", "method": "POST", "path": items, "body": added},
        turn | {"body": {"input": "User_3_", "previous_response_id": "$a1.id"}, "quirks": quirks},
        {"do": "request", "path": f"{items}?order=asc"},
    ]
    save("a.json", version=2, expected=[], steps=steps, world={"store": "rest"})

    assert "1 passed, 0 failed" in command("replay", "a.json", "--profile", "all").output


def test_a_file_with_a_byte_order_mark_and_crlf_plays_like_any_other(command):
    Path("a b.json").write_text(json.dumps(PLAIN, indent=2, ensure_ascii=False), "utf-8-sig", newline="\r\n")

    assert "1 passed, 0 failed" in command("replay", "a b.json", "--cmd", f"{MINIATURE} sound").output


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"version": 3}, "format version 3"),
        ({"clause": "NOPE-1"}, "there is no clause 'NOPE-1'"),
        ({"steps": [{"do": "dance"}]}, "'dance' is none of: chat, ollama"),
        ({"steps": [{"do": "chat", "steam": True}]}, "unknown field `steam`"),
        ({"steps": [{"do": "chat", "answers": [{"fails": "x"}]}]}, "$.steps[0].answers[0]"),
        ({"steps": [], "expected": []}, "it needs steps"),
        ({"expected": [{}]}, "with an `outcome`"),
        ({"expected": [{"outcome": "an answer", "txet": "é"}]}, "'txet' is none of"),
    ],
)
def test_a_faulty_file_is_no_verdict_and_the_fault_is_named(command, changes, complaint):
    save("bad.json", **changes)

    done = command("replay", "bad.json")

    assert (done.exit_code, "bad.json" in done.output, complaint in done.output) == (2, True, True), (
        done.output
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["replay", "."], "there is no .json file"),
        (["diff", REFERENCE, "--profile", "config"], "no surface"),
        (["diff", f"{MINIATURE} never-starts"], "no licence file"),
    ],
)
def test_a_run_of_nothing_is_no_verdict(command, arguments, complaint):
    done = command(*arguments)

    assert (done.exit_code, complaint in done.output) == (2, True)
