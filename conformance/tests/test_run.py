"""`woollama-conformance run` as users call it, against routers that are wrong on purpose."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import ANY
from xml.etree import ElementTree

import psutil
import pytest

from woollama_conformance.target import Process
from woollama_fixtures.journal import Journal

MINIATURE = Path(__file__).with_name("miniature.py")
RUN = [sys.executable, "-m", "woollama_conformance", "run"]
CHAT_6 = "CHAT-6/the-provider-gets-the-model-after-the-first-slash"
PLAIN = f"{CHAT_6}[plain]"


def miniature(*arguments):
    return shlex.join([sys.executable, str(MINIATURE), *map(str, arguments)])


@pytest.fixture
def run(tmp_path):
    def run(command, *arguments, **env):
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        env = os.environ | {"WOOLLAMA_TEST_CMD": command} | env
        done = subprocess.run(
            [*RUN, "--json", report, *arguments], cwd=tmp_path, env=env, capture_output=True
        )
        done.text = (done.stdout + done.stderr).decode()
        done.report = json.loads(report.read_text()) if report.exists() else None
        done.outcomes = done.report and {case["id"]: case["outcome"] for case in done.report["cases"]}
        return done

    return run


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_relative_command_works_and_the_callers_pytest_configuration_is_ignored(run, tmp_path):
    (tmp_path / "my build").mkdir()
    shutil.copy(MINIATURE, tmp_path / "my build")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    (tmp_path / "conftest.py").write_text("raise SystemExit('loaded')")

    done = run(
        f"{sys.executable} 'my build/miniature.py' sound", "--clause", "CHAT-6", PYTEST_ADDOPTS="--bad"
    )

    assert (done.returncode, done.report["summary"]["passed"]) == (0, 3)
    assert "pytest" not in done.text.replace(str(tmp_path), "")


def test_the_router_sees_nothing_of_the_callers_environment(run, tmp_path):
    run(miniature("tells", "env.json"), "--case", PLAIN, OPENAI_API_KEY="sk-real", HTTPS_PROXY="http://real")

    env = json.loads((tmp_path / "env.json").read_text())
    assert [name for name, value in env.items() if "real" in value and name != "PATH"] == []
    assert env["https_proxy"].startswith("http://127.0.0.1:")
    assert not Path(env["HOME"]).exists()


def test_a_failure_tells_its_whole_story_and_its_rerun_command_works(run, tmp_path):
    done = run(miniature("keeps-prefix"), "--case", PLAIN, "--junit", "junit.xml")

    story = [
        "CHAT-6 (MUST)",
        "Source",
        'Expected  "m"',
        'Received  "fake/m"',
        "client → router",
        "router → provider",
    ]
    assert done.returncode == 1
    assert sorted(story, key=done.text.index) == story
    assert ElementTree.parse(tmp_path / "junit.xml").find("testsuite").get("failures") == "1"
    rerun = shlex.split(done.report["cases"][0]["failure"]["rerun"])
    assert "1 failed" in subprocess.run(rerun, capture_output=True, text=True).stdout


def test_a_failure_shows_what_the_router_printed_during_that_case_alone(run, tmp_path):
    done = run(miniature("chatters"), "--clause", "CHAT-6", "--html", "page.html")

    printed = [case["failure"]["stdout"] for case in done.report["cases"]]
    assert (printed[0], [text.count("asked for") for text in printed]) == ("asked for fake/m\n", [1, 1, 1])
    assert "Stdout    asked for fake/m\n" in done.text
    assert "<pre>asked for fake/m</pre>" in (tmp_path / "page.html").read_text()


def test_a_late_log_line_is_shown_with_its_own_case(run):
    done = run(miniature("logs-late"), "--clause", "CHAT-6")

    assert list(done.outcomes.values()) == ["passed", "failed", "passed"]
    assert done.report["cases"][1]["failure"]["stdout"] == "served fake/org/model:7b\n"


def test_a_log_that_is_cut_says_so(run):
    log = run(miniature("rambles"), "--case", PLAIN).report["cases"][0]["failure"]["stdout"]

    assert log.startswith("… (the start of this log is cut)")
    assert log.endswith("the end\n")


def test_the_rerun_command_reproduces_a_fault_that_needs_earlier_cases(run):
    first = run(miniature("tires"), "--clause", "CHAT-6")
    (failed,) = (case for case in first.report["cases"] if case["outcome"] == "failed")
    rerun = shlex.split(failed["failure"]["rerun"])

    again = run(miniature("tires"), *rerun[2:])
    alone = run(miniature("tires"), "--case", failed["id"])

    assert again.outcomes == {failed["id"]: "failed"}
    assert alone.outcomes == {failed["id"]: "passed"}


def test_a_version_1_baseline_still_gates_and_keeps_its_note_when_it_is_renewed(run, tmp_path):
    old_id = "gateway/test_requests.py::test_the_provider_gets_the_model_after_the_first_slash[plain]"
    entry = {"id": old_id, "clause": "CHAT-6", "reason": "x == model: received 'fake/m'", "note": "Soon."}
    (tmp_path / "known.json").write_text(json.dumps({"version": 1, "known": [entry]}))

    def gate(defect, option="--baseline"):
        return run(miniature(defect), "--case", old_id, option, "known.json")

    before = gate("keeps-prefix")
    gate("keeps-prefix", "--write-baseline")

    assert before.returncode == 0
    assert "--write-baseline" in before.text
    renewed = {"id": PLAIN, "clause": "CHAT-6", "reason": 'received "fake/m"', "note": "Soon."}
    written = json.loads((tmp_path / "known.json").read_text())
    assert written == {"version": 2, "known": [renewed | {"expected": ANY}]}
    assert gate("loses-model").returncode == 1


@pytest.mark.parametrize(
    ("command", "said", "options"),
    [
        ("./no-such-router --flag", "No such file", ["--clause", "LIFE-1"]),
        (miniature("never-starts"), "no licence file", []),
        (miniature("never-listens"), "warming up", ["--clause", "CHAT-6", "--start-timeout", "1.5"]),
    ],
    ids=["missing", "exits", "never_listens"],
)
def test_a_router_that_never_starts_gets_no_verdict_and_one_message(run, command, said, options):
    done = run(command, *options)

    assert (done.returncode, done.report["verdict"]) == (2, "no verdict")
    assert (done.text.count(said), done.text.count(command)) == (1, 1)


@pytest.mark.parametrize(
    ("command", "mode", "advice"),
    [("router", 0o755, "put ./"), ("./router", 0o644, "chmod +x"), ("./router", 0o755, "foreground")],
)
def test_a_common_slip_in_the_command_gets_advice(run, tmp_path, command, mode, advice):
    (tmp_path / "router").write_text("#!/bin/sh\n")
    (tmp_path / "router").chmod(mode)

    assert advice in " ".join(run(command, "--case", PLAIN).text.split())


@pytest.mark.parametrize("command", ["", "router 'unclosed"])
def test_a_command_that_is_no_command_is_bad_usage(run, command):
    assert run(command).returncode == 2


@pytest.mark.parametrize(
    "selection",
    [
        ["-k", "no_such_case"],
        ["--case", "nope"],
        ["-k", "a and"],
        ["--profile", "chat", "--clause", "CHAT-6", "--clause", "LOOP-7"],
    ],
)
def test_a_run_without_a_case_is_never_green(run, selection):
    assert run(miniature("sound"), *selection).returncode == 2


@pytest.mark.parametrize("mistake", [["-k", "a and"], ["--after", "x"]])
def test_a_mistaken_selection_is_told_without_the_warnings_of_pytest(run, mistake):
    done = run(miniature("sound"), "--clause", "CHAT-6", *mistake)

    assert mistake[1] in done.text
    assert "warning" not in done.text.lower()
    assert "snapshot" not in done.text


def test_a_run_names_the_reports_that_it_wrote_and_ends_with_the_verdict(run, tmp_path):
    done = run(miniature("sound"), "--case", PLAIN, "--html", "out/page.html")

    *_, data, page, verdict = done.stdout.decode().splitlines()
    assert (data, page) == (f"Report: {tmp_path}/report.json", f"Report: {tmp_path}/out/page.html")
    assert verdict.startswith("Conforms")


def test_a_router_that_dies_fails_that_case_and_is_restarted(run):
    done = run(miniature("dies"), "--clause", "CHAT-6")

    assert list(done.outcomes.values()) == ["passed", "failed", "passed"]
    assert "exited with status 7" in done.text
    assert "out of cheese" in done.text


def test_a_router_that_hangs_stops_the_run(run):
    done = run(miniature("hangs"), "--profile", "chat", "--timeout", "0.2", "-n", "0")

    assert (done.returncode, done.report["summary"]["passed"]) == (1, 0)
    assert "Stopped early" in done.text


def test_endless_junk_is_a_failure_like_any_other(run):
    done = run(miniature("floods"), "--clause", "WIRE-1")

    assert done.returncode == 1
    assert len(done.text) < 200_000


def test_what_a_router_says_stays_text(run, tmp_path):
    done = run(miniature("shouts"), "--clause", "WIRE-1", "--junit", "junit.xml")

    assert "\x1b" not in done.text
    assert r"\x1b]0;title\x07[bold]<script>" in done.text
    assert "[red]</testcase>" in ElementTree.parse(tmp_path / "junit.xml").find("*/*/failure").text


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, "2"), (signal.SIGTERM, "0")])
def test_an_interrupted_run_leaves_no_process_behind(tmp_path, number, workers):
    pids = tmp_path / "pids"
    arguments = ["--cmd", miniature("clings", pids), "--clause", "CHAT-1", "-n", workers]
    with subprocess.Popen([*RUN, *arguments], stdout=subprocess.PIPE, text=True, process_group=0) as process:
        while process.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.05)
        os.killpg(process.pid, number)
        said = process.stdout.read()

    assert (process.returncode, "interrupted" in said) == (2, True)
    assert [pid for pid in map(int, pids.read_text().split()) if not gone(pid)] == []


def test_one_flaw_on_the_wire_is_one_finding(run):
    done = run(miniature("undated"), "--clause", "CHAT-6")

    finding = "CHAT-1/wire[chat_completion: lacks created]"
    assert [id for id, outcome in done.outcomes.items() if outcome != "passed"] == [finding]
    assert done.returncode == 1


def test_a_baseline_accepts_its_failures_and_no_others(run, tmp_path):
    def gate(defect, option="--baseline"):
        return run(miniature(defect), "--clause", "CHAT-6", option, "known.json")

    assert gate("keeps-prefix", "--write-baseline").returncode == 0
    file = tmp_path / "known.json"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))

    same, changed, fixed = gate("keeps-prefix"), gate("loses-model"), gate("sound")

    assert (same.returncode, same.report["summary"]["known"]) == (0, 3)
    assert (changed.returncode, "for another reason" in changed.text) == (1, True)
    assert (fixed.returncode, len(fixed.report["stale"])) == (1, 3)


def test_a_baseline_that_cannot_be_read_is_named_and_kept(run, tmp_path):
    (tmp_path / "known.json").write_text('{"version": 1,\n"known": [],}')

    done = run(miniature("sound"), "--case", PLAIN, "--write-baseline", "known.json")

    assert (done.returncode, "known.json" in done.text, "line 2" in done.text) == (2, True, True)
    assert (tmp_path / "known.json").read_text().endswith(",}")


def test_a_router_that_was_only_allowed_to_exit_is_still_asked_to(tmp_path):
    process = Process(["sleep", "60"], {"PATH": os.defpath}, str(tmp_path), Journal())
    process.expected_to_exit = True

    process.end()

    assert process.status == -signal.SIGTERM
