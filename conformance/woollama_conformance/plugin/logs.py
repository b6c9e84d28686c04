"""Keeps each case's part of a router's log apart, although a router may log after it has replied.

Waiting for late lines after every case would make a run slow. So the suite waits once after each kind of
ending, such as a 500 or a broken connection, and measures how late the router logs. After later cases with
the same ending it waits twice that long, which for most routers is not at all.

A router that always logs late would still slow down every case. So the waits after each kind of ending have
a budget. Once that is spent, only a failed case waits, and its log says that it may hold earlier lines.
"""

import time
from collections import defaultdict
from collections.abc import Hashable
from weakref import WeakSet

from woollama_fixtures.journal import Overdue

from ..target import Sandbox

FIRST_WAIT = 0.1
LONGEST_WAIT = 0.25
WAIT_AFTER_A_FAILURE = 0.03
BUDGET = 1
LONGEST_LOG = 6000
CUT = "… (the start of this log is cut)\n"
WHOLE = "(the router exited, so this log goes back to earlier cases)\n"
MIXED = "(the router logs late, so this log may start with lines of earlier cases)\n"

_waits: dict[Hashable, float] = {}
_spent: defaultdict[Hashable, float] = defaultdict(float)
_left_early: WeakSet[Sandbox] = WeakSet()
"""The sandboxes whose last case did not wait for as long as the router needs."""


def of_this_case(sandbox: Sandbox, failed: bool, shared: bool) -> tuple[str, str]:
    """Return stdout and stderr, if the case failed. `shared` says that earlier cases used the same router."""
    heading = MIXED if sandbox in _left_early else ""
    _left_early.discard(sandbox)
    if any(process.status is None for process in sandbox.processes):
        _wait_for_late_lines(sandbox, failed)
    if not failed:
        return "", ""
    written = _written(sandbox)
    stdout, stderr = ("".join(streams[index] for streams in written) for index in (0, 1))
    heading = WHOLE if shared and sandbox.crashed else heading
    return _marked(stdout, heading), _marked(stderr, heading)


def _wait_for_late_lines(sandbox: Sandbox, failed: bool) -> None:
    kinds = {(failed, ending) for ending in _endings(sandbox)}
    wait = max(_waits.get(kind, FIRST_WAIT) for kind in kinds)
    has_budget = any(_spent[kind] < BUDGET for kind in kinds)
    if failed and has_budget:
        wait = max(wait, WAIT_AFTER_A_FAILURE)
    elif wait and not failed and not has_budget:
        _left_early.add(sandbox)
        return
    lateness = _last_line_within(sandbox, wait)
    for kind in kinds:
        _waits[kind] = max(_waits.get(kind, 0), min(2 * lateness, LONGEST_WAIT))
        _spent[kind] += wait


def _endings(sandbox: Sandbox) -> set[int | str]:
    """Return the ways in which this case's replies ended.

    A router may log each server error in its own way. Other statuses count by their first digit.
    """
    endings: set[int | str] = set()
    for reply in sandbox.replies:
        if reply.broken or not reply.ended:
            endings.add("broken")
        else:
            endings.add(reply.status if reply.status >= 500 else reply.status // 100)
    return endings or {"no request"}


def _last_line_within(sandbox: Sandbox, seconds: float) -> float:
    """Wait this long, and return when the log last grew, or 0 if it did not."""
    began, lateness = time.monotonic(), 0.0
    while (left := began + seconds - time.monotonic()) > 0 and _grows_within(sandbox, left):
        lateness = time.monotonic() - began
    return lateness


def _grows_within(sandbox: Sandbox, seconds: float) -> bool:
    before = _written(sandbox)
    try:
        return sandbox.journal.wait_for("the log to grow", lambda: _written(sandbox) != before, seconds)
    except Overdue:
        return False


def _written(sandbox: Sandbox) -> list[tuple[str, str]]:
    return [process.written_in_case() for process in sandbox.processes]


def _marked(log: str, heading: str) -> str:
    if len(log) > LONGEST_LOG:
        log = CUT + log[-LONGEST_LOG:]
    return log and heading + log
