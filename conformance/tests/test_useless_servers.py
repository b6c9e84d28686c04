"""A server that serves nothing passes nothing."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

AREAS = ["chat", "errors", "models", "embeddings", "images", "ollama", "responses"]


def judged_cases(kind, folder, *selection):
    """Run the areas against that kind of server, and return the cases that were run."""
    server = shlex.join([sys.executable, str(Path(__file__).with_name("useless.py")), kind])
    run = [sys.executable, "-m", "woollama_conformance", "run", "-n", "0", "--cmd", server, *selection]
    profiles = [f"--profile={area}" for area in AREAS]

    ended = subprocess.run([*run, *profiles, "--json", folder / "report.json"], capture_output=True)

    assert ended.returncode == 1, ended.stdout[-2000:]
    cases = json.loads((folder / "report.json").read_text())["cases"]
    return [case for case in cases if case["outcome"] != "not_claimed" and "/wire[" not in case["id"]]


@pytest.fixture(scope="module")
def quoted(tmp_path_factory):
    return judged_cases("quoting", tmp_path_factory.mktemp("quoting"))


def test_a_server_that_refuses_and_quotes_every_request_passes_no_case(quoted):
    assert [case["id"] for case in quoted if case["outcome"] == "passed"] == []
    assert {case["area"] for case in quoted} >= set(AREAS)


@pytest.mark.parametrize("kind", ["not-found", "failing", "agreeing"])
def test_a_server_with_one_answer_to_everything_passes_no_case(quoted, tmp_path, kind):
    """Its answer is the same whatever a case sends, so one set of each case's parameters stands for all."""
    one_of_each = {case["id"].partition("[")[0]: case["id"] for case in quoted}

    cases = judged_cases(kind, tmp_path, *(f"--case={id}" for id in one_of_each.values()))

    assert [case["id"] for case in cases if case["outcome"] == "passed"] == []
    assert len(cases) == len(one_of_each)
