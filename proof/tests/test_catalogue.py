import subprocess
import sys

import pytest

from proof.builds import Edit, edited
from proof.faults import Bug, bugs, trial
from woollama_conformance.contract import CLAUSES


def test_every_bug_still_fits_the_reference(tmp_path):
    """A bug that names something undefined would be caught for that, and not for what it is."""
    misfits = []
    for name, bug in bugs().items():
        try:
            for file, text in edited(bug.edits).items():
                (tmp_path / f"{name} {file.replace('/', '.')}").write_text(text, encoding="utf-8")
        except (ValueError, OSError) as error:
            misfits.append(f"{name}: {error}")
    check = [
        "ruff",
        "check",
        "--isolated",
        "--no-cache",
        "--quiet",
        "--select=F821",
        "--output-format=concise",
    ]
    undefined = subprocess.run([sys.executable, "-m", *check], cwd=tmp_path, capture_output=True, text=True)

    assert [*misfits, *undefined.stdout.splitlines(), *undefined.stderr.splitlines()] == []


def test_every_must_has_a_planted_bug():
    musts = {id for id, clause in CLAUSES.items() if clause.level == "MUST" and clause.area != "fakes"}

    assert musts - {bug.clause for bug in bugs().values()} == set()


@pytest.mark.parametrize(
    "new",
    ["pass", "raise SystemExit(1)"],
    ids=["no_bug_at_all", "a_build_that_cannot_start"],
)
def test_a_bug_counts_as_caught_only_if_its_clause_fails(new):
    bug = Bug("CHAT-6", [Edit("cli.py", "import argparse\n", f"import argparse\n{new}\n")])

    assert trial("control", bug, wide=False).caught == 0
