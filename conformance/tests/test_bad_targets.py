"""Tests that the suite fails a hostile router within its limits, and leaves no process behind."""

import json
import os
import resource
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

BABBLER = Path(__file__).with_name("babbler.py")
CPU_SECONDS, MEGABYTES = 60, 600
SELECTIONS = {
    "answer": ["--clause", "CHAT-3", "-x"],
    "failure": ["--clause", "ERR-8", "-x"],
    "mcp": ["--case", "mcp/test_protocol.py::test_ping[http]"],
    "stdio": ["--case", "mcp/test_protocol.py::test_each_kind_of_result_has_its_fields[stdio]"],
}


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (3 * MEGABYTES << 20,) * 2)


@pytest.mark.parametrize(
    ("defect", "selection"),
    [
        *((defect, "answer") for defect in ("chunks", "tiny-events", "blank-lines", "headers")),
        ("note-events", "mcp"),
        *((defect, "failure") for defect in ("chunks", "one-line")),
        *((defect, "stdio") for defect in ("notes", "blank-lines", "one-line", "junk", "pages", "deaf")),
    ],
)
def test_a_router_that_never_stops_fails_at_a_bounded_cost(tmp_path, defect, selection):
    (router := tmp_path / "router.py").symlink_to(BABBLER)
    waits = ["--start-timeout", "5"] if defect == "deaf" else []
    argv = [
        sys.executable,
        "-m",
        "woollama_conformance",
        "run",
        "-n",
        "0",
        "--json",
        tmp_path / "report.json",
    ]
    argv += ["--cmd", shlex.join([sys.executable, str(router), defect]), "--timeout", "3", *waits]
    argv += SELECTIONS[selection]

    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, preexec_fn=capped) as run:
        said = run.stdout.read()
        _, status, usage = os.wait4(run.pid, 0)

    assert (os.waitstatus_to_exitcode(status), b"Traceback" in said) == (1, False), said[-2000:]
    assert json.loads((tmp_path / "report.json").read_text())["summary"]["passed"] == 0
    assert usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10) < MEGABYTES
    assert (b"\x1b" in said, len(said) < 200_000) == (False, True)
    assert [p for p in psutil.process_iter(["cmdline"]) if str(router) in (p.info["cmdline"] or ())] == []
