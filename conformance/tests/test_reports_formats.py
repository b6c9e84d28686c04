"""Tests that users' stored files still open. Add to the samples in formats/, but never edit one."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import msgspec
import pytest

from woollama_conformance import files
from woollama_conformance.reports import page, schemas
from woollama_conformance.verdict.baseline import Baseline
from woollama_conformance.verdict.renamed import public_id
from woollama_conformance.verdict.results import Report
from woollama_conformance.wire import schema

HERE = Path(__file__).parent
FROZEN = [("report", Report), ("baseline", Baseline)]


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {(path, value)}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, child in children for leaf in leaves(child, (*path, key))}


@pytest.mark.parametrize(
    ("path", "kind"), schemas.FILES.items(), ids=lambda value: getattr(value, "name", "")
)
def test_the_schemas_are_fresh(path, kind):
    assert path.read_text() == schemas.render(kind), "run `nox -s docs`"


@pytest.mark.parametrize(("name", "kind"), FROZEN)
def test_a_version_1_file_opens_whole(name, kind):
    path = HERE / f"formats/{name}-1.json"

    opened = files.read(path, kind)

    kept = dict(leaves(msgspec.to_builtins(opened)))
    for where, value in leaves(json.loads(path.read_text())):
        if "id" in where or "seen_in" in where:
            assert kept[where] == public_id(value)
        elif where[-1] == "reason" and kind is Report:
            # Only the line of the case is taken out, and the message still has it.
            assert value in (kept[where], f"{kept[*where[:-1], 'message'].splitlines()[0]}: {kept[where]}")
        elif where != ("version",):
            assert kept[where] == value


def test_a_version_1_report_is_shown_whole():
    report = files.read(HERE / "formats/report-1.json", Report)

    html = page.of_report(report)

    assert html.count('class="story"') == 4
    assert [id for id in report.clauses if f'id="clause-{id}"' not in html] == []


@pytest.mark.parametrize("kind", [Report, Baseline])
def test_a_file_from_a_newer_release_asks_for_an_upgrade(tmp_path, kind):
    (path := tmp_path / "new.json").write_text('{"cases": 7, "known": 7, "version": 3}')

    with pytest.raises(files.NoVerdict, match=r"new\.json has format version 3.*Upgrade"):
        files.read(path, kind)


def test_a_real_run_writes_valid_files_a_page_and_a_job_summary(tmp_path):
    router = shlex.join([sys.executable, str(HERE / "miniature.py"), "undated"])
    run = [sys.executable, "-m", "woollama_conformance", "run", "--cmd", router, "--clause", "CHAT-6"]
    outputs = ["--json", "report.json", "--write-baseline", "baseline.json", "--html", "new folder/page.html"]
    env = os.environ | {"GITHUB_STEP_SUMMARY": "summary.md"}

    subprocess.run([*run, *outputs], cwd=tmp_path, env=env, capture_output=True, check=True)

    for name in "report.json", "baseline.json":
        written = json.loads((tmp_path / name).read_text())
        jsonschema.validate(written, schema.load(name))
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(written | {"version": 3}, schema.load(name))
    assert "router → provider" in (tmp_path / "new folder/page.html").read_text()
    assert "Conforms: 3 passed, 0 failed, 1 known" in (tmp_path / "summary.md").read_text()
