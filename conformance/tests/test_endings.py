"""Tests that a failure still counts if it comes after the last check of a case or of a run."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROUTER = shlex.join([sys.executable, str(Path(__file__).with_name("miniature.py")), "sound"])
LATE_DEATH = """
from woollama_conformance.cases import clause

@clause("CHAT-6")
def test_it(request, sandbox, router):
    request.addfinalizer(lambda: sandbox.journal.wait_for("an exit", lambda: sandbox.crashed))
    request.addfinalizer(router.process.popen.kill)
"""
RUN_FOLDER = """
import pathlib, sys
from woollama_conformance.contract.claim import Claim
from woollama_conformance.runner import Plan, Run, launching

with launching(sys.argv[1]) as launch:
    (run := Run(Plan(launch=launch, claim=Claim.of(["chat"])))).execute(folder=pathlib.Path.cwd())
print([case.failure and case.failure.reason for case in run.cases.values()])
"""


def test_a_router_that_dies_just_after_a_case_fails_it(tmp_path):
    (tmp_path / "test_late.py").write_text(LATE_DEATH)

    said = subprocess.check_output([sys.executable, "-c", RUN_FOLDER, ROUTER], cwd=tmp_path, text=True)

    assert said == "['the router exited with status -9']\n"


def test_the_report_is_written_even_if_nobody_reads_the_output(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = ["run", "--cmd", ROUTER, "--clause", "CHAT-6", "--json", tmp_path / "report.json"]

    subprocess.run([sys.executable, "-m", "woollama_conformance", *arguments], stdout=writing)
    os.close(writing)

    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "conforms"
