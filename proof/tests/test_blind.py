"""Many bugs share one build, so a failure has to be traced to the bug that causes it alone."""

import shlex
from pathlib import Path

from proof.blind import BlindBug, Failed, culprits, grouped

LIMIT = "MAX_TURNS = 8"


def marked(name):
    return BlindBug(name, [["engine/loop.py", LIMIT, f"{LIMIT}  # <{name}>"]])


def failing(command, checks):
    """A check fails if the build has all the bugs whose letters are in its name."""
    folder = shlex.split(command)[1].removeprefix("PYTHONPATH=").partition(":")[0]
    source = (Path(folder) / "woollama_reference/engine/loop.py").read_text("utf-8")
    return {check: Failed("wrong") for check in checks if all(f"<{name}>" in source for name in check)}


def test_a_failure_that_needs_two_bugs_catches_neither():
    found = culprits({name: marked(name) for name in "abcd"}, ["b", "cd", "x"], failing)

    assert [(name, check) for name, check, _ in found] == [("b", "b")]


def test_bugs_that_edit_the_same_text_get_builds_of_their_own():
    bugs = {name: BlindBug(name, [[LIMIT, f"MAX_TURNS = {name}"]]) for name in "67"}

    assert [list(group) for group in grouped(bugs)] == [["6"], ["7"]]
