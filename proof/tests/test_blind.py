"""Many bugs share one build, so a failure has to be traced to the bug that causes it alone."""

from contextlib import nullcontext

from proof.bisection import Bisection, Failed
from proof.blind import BlindBug, grouped

LIMIT = "MAX_TURNS = 8"


def failing(build, checks):
    """A check fails if the build has all the bugs whose letters are in its name."""
    return {check: Failed("wrong") for check in checks if set(check) <= set(build)}


def test_a_failure_that_needs_two_bugs_or_none_catches_no_bug():
    caught = Bisection(nullcontext, failing).explain(list("abcd"), ["b", "cd", "x", ""])

    assert [(each.bug, each.check) for each in caught] == [("b", "b")]


def test_bugs_that_edit_the_same_text_get_builds_of_their_own():
    bugs = {name: BlindBug(name, [[LIMIT, f"MAX_TURNS = {name}"]]) for name in "67"}

    assert [list(group) for group in grouped(bugs)] == [["6"], ["7"]]
