"""A server that serves nothing passes nothing."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

AREAS = ["chat", "errors", "models", "embeddings", "images", "ollama", "responses"]
PROFILES = [f"--profile={area}" for area in AREAS]


def judged_cases(kind, folder, *options):
    """Run the suite against that kind of server, and return the cases that were run."""
    server = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("useless.py")), kind])
    run = [sys.executable, "-m", "woollama_conformance", "run", "--cmd", server, *options]

    ended = subprocess.run([*run, "--json", "report.json"], cwd=folder, capture_output=True)

    report = json.loads((folder / "report.json").read_text())
    assert report["stopped"] == "", ended.stdout[-2000:]
    cases = report["cases"]
    return [case for case in cases if case["outcome"] != "not_claimed" and "/wire[" not in case["id"]]


@pytest.fixture(scope="module")
def quoted(tmp_path_factory):
    return judged_cases("quoting", tmp_path_factory.mktemp("quoting"), "-n0", *PROFILES)


@pytest.mark.xdist_group("quoted")
def test_a_server_that_refuses_and_quotes_every_request_passes_no_case(quoted):
    assert [case["id"] for case in quoted if case["outcome"] == "passed"] == []
    assert {case["area"] for case in quoted} >= set(AREAS)


@pytest.mark.xdist_group("quoted")
@pytest.mark.parametrize("kind", ["not-found", "failing"])
def test_a_server_with_one_answer_to_everything_passes_no_case(quoted, tmp_path, kind):
    """Its answer is the same whatever a case sends, so one set of each case's parameters stands for all."""
    one_of_each = {case["id"].partition("[")[0]: case["id"] for case in quoted}

    cases = judged_cases(kind, tmp_path, *PROFILES, *(f"--case={id}" for id in one_of_each.values()))

    assert [case["id"] for case in cases if case["outcome"] == "passed"] == []
    assert len(cases) == len(one_of_each)


def test_agreeing_to_everything_passes_no_case_that_involves_a_request(tmp_path):
    # While it writes a baseline, a run goes on however many cases are left waiting.
    quickly = ["--timeout", "0.3", "--start-timeout", "2", "-n", "4", "--write-baseline", "all.json"]

    cases = judged_cases("agreeing", tmp_path, "--profile", "all", *quickly)

    assert [case["id"] for case in cases if case["outcome"] == "passed"] == [
        "LIFE-8/a-port-that-is-taken-is-a-failure"
    ]
