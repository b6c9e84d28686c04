"""Tests `woollama-conformance live` on a machine that lacks the real programs."""

import json
import shlex
import subprocess
import sys

import pytest

from woollama_fixtures import says
from woollama_fixtures.journal import Journal
from woollama_fixtures.provider import Provider


@pytest.fixture
def live(tmp_path):
    def live(*arguments, **variables):
        command = [sys.executable, "-m", "woollama_conformance", "live", *arguments]
        bare = {"HOME": str(tmp_path), "PATH": str(tmp_path), **variables}
        done = subprocess.run(command, env=bare, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return live


@pytest.fixture
def ollama(tmp_path):
    provider = Provider(Journal(), tmp_path)
    provider.catalogues["ollama"] = ["m:latest"]
    yield provider
    provider.close()


def test_every_missing_prerequisite_is_named_and_nothing_is_downloaded_unasked(live, tmp_path):
    status, output = live()

    assert (status, list(tmp_path.iterdir())) == (2, [])
    for words in "Ollama is not installed", "server-everything is not", "claude-code is not", "--install":
        assert words in output


def test_installing_without_micromamba_names_it(live):
    status, output = live("--install", "--only", "ollama")

    assert (status, "neither is micromamba" in output, "claude" in output) == (2, True, False)


def test_a_model_that_the_users_ollama_lacks_is_named(live, ollama):
    status, output = live("--only", "ollama", "--ollama", ollama.url, "--model", "other")

    assert (status, "has no model other; it has: m:latest" in output) == (2, True)


def test_a_run_in_which_nothing_ran_has_no_verdict(live, ollama):
    status, output = live("--only", "ollama", "--ollama", ollama.url, "--model", "m", "-k", "no_such_case")

    assert (status, "No case matches" in output) == (2, True)


def test_a_wrong_answer_fails_and_its_rerun_names_the_same_ollama(live, ollama, tmp_path):
    ollama.always(says("Lyon."))
    where, case = (
        ["--ollama", ollama.url, "--model", "m"],
        "CHAT-9/live-a-question-is-answered[whole]",
    )

    status, _ = live(*where, "--case", case, "--json", "report.json")

    (failed,) = json.loads((tmp_path / "report.json").read_bytes())["cases"]
    assert (status, shlex.split(failed["failure"]["rerun"])[1:]) == (1, ["live", *where, "--case", case])


def test_a_part_selects_no_case_of_another_part_with_a_similar_name(live):
    status, output = live("--only", "claude", "--clause", "CLIENT-6", WOOLLAMA_LIVE_CLAUDE=sys.executable)

    assert (status, "No case matches" in output) == (2, True)
