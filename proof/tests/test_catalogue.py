import pytest

from proof.builds import Edit, edited
from proof.faults import Bug, bugs, trial
from woollama_conformance.contract import CLAUSES


def test_every_bug_still_fits_the_reference():
    misfits = []
    for name, bug in bugs().items():
        try:
            for file, text in edited(bug.edits).items():
                if file.endswith(".py"):
                    compile(text, file, "exec")
        except (ValueError, OSError, SyntaxError) as error:
            misfits.append(f"{name}: {error}")

    assert misfits == []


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
