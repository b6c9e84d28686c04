import subprocess
import sys

from proof.builds import edited
from proof.faults import bugs
from woollama_conformance.contract import CLAUSES, features_of

FIND_UNDEFINED_NAMES = "ruff check --isolated --no-cache --quiet --select=F821 --output-format=concise"


def test_every_bug_still_fits_the_reference(tmp_path):
    """If you changed a line that a bug quotes, change the bug so that it still makes the same mistake."""
    misfits = []
    for name, bug in bugs().items():
        try:
            for file, text in edited(bug.edits).items():
                (tmp_path / f"{name} {file.replace('/', '.')}").write_text(text, encoding="utf-8")
        except ValueError as error:
            misfits.append(f"{name}: {error}")
    command = [sys.executable, "-m", *FIND_UNDEFINED_NAMES.split()]
    undefined = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    problems = [*misfits, *undefined.stdout.splitlines(), *undefined.stderr.splitlines()]
    assert not problems, "\n".join(problems)


def test_every_bug_names_a_clause_and_changes_something():
    wrong = [name for name, bug in bugs().items() if bug.clause not in CLAUSES or not bug.edits + bug.rules]

    assert wrong == []


def test_every_must_has_a_planted_bug():
    """No bug in the reference can break a clause about our own fakes, or about a feature that it lacks."""
    musts = [
        id
        for id, clause in CLAUSES.items()
        if clause.level == "MUST" and clause.area != "fakes" and {*clause.needs} <= features_of("all")
    ]
    planted = {bug.clause for bug in bugs().values()}

    missing = [id for id in musts if id not in planted]
    assert not missing, f"these need a bug in proof/bugs: {' '.join(missing)}"
