"""Attaches each case's result to pytest's report, with its traffic and the findings of the wire checks."""

import json
import signal
from collections.abc import Generator
from contextlib import suppress
from typing import Literal

import msgspec
import pytest

from woollama_fixtures.journal import Entry

from ..client import Hung
from ..contract import CLAUSES
from ..target import Sandbox
from ..verdict.ids import finding_id
from ..verdict.reasons import CRASH, masked
from ..verdict.refusals import take_refusals
from ..verdict.results import Case, Failure, Traffic
from . import logs
from .explain import IN_A_TRANSCRIPT, Comparison, explain
from .history import ONLY_PREPARES, earlier_users, record_use
from .ids import case_id, clause_of
from .plan import PLAN, Result
from .selection import case_of, starts_its_own_router

SANDBOX = pytest.StashKey[Sandbox]()
NEVER_STARTED = pytest.StashKey[str]()
COMPARISONS = pytest.StashKey[list[Comparison]]()
CASE_TIMEOUT_FACTOR = 4
"""A case is stopped after this many times the sum of the start timeout and the request timeout.

That ends a hang that has no timeout of its own, such as a call into an SDK.
"""

# Without this, a failed `assert` in a helper of the cases would not say what it compared.
pytest.register_assert_rewrite("woollama_conformance.cases")


def pytest_assertrepr_compare(config: pytest.Config, op: str, left: object, right: object) -> None:
    config.stash[COMPARISONS].append(Comparison(left, op, right))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    item.config.stash[COMPARISONS] = []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    def give_up(*_: object) -> None:
        raise Hung("gave up waiting for the case to end")

    signal.signal(signal.SIGALRM, give_up)
    launch = item.config.stash[PLAN].launch
    signal.setitimer(signal.ITIMER_REAL, CASE_TIMEOUT_FACTOR * (launch.timeout + launch.time_to_start))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
    """Build the report of a case.

    pytest's own report is replaced, because its traceback is slow to make and never shown.
    """
    # A case that skips has shown nothing, so it fails like any other that raises.
    outcome: Literal["failed", "passed"] = "failed" if call.excinfo else "passed"
    assert call.when != "collect"
    report = pytest.TestReport(item.nodeid, item.location, {}, outcome, "", call.when, duration=call.duration)
    if call.when == "call" or call.excinfo:
        result = _result(item, call)
        if ONLY_PREPARES not in item.stash:
            report.user_properties.append(("result", json.dumps(msgspec.to_builtins(result))))
    return report


def _result(item: pytest.Item, call: pytest.CallInfo[None]) -> Result:
    clause, config = clause_of(item), item.config
    sandbox = item.stash.get(SANDBOX, None)
    # A session's last reply says nothing about its faults, and only the first of its cases to run has one.
    status = None if clause.area == "sessions" else _last_status(sandbox)
    failure = call.excinfo and explain(call.excinfo, config.stash[COMPARISONS], config.rootpath, status)
    findings: list[Case] = []
    if sandbox:
        failure, findings = _inspect(item, sandbox, failure)
    case = case_of(case_id(item), clause, failure, round(call.duration, 3))
    refused = take_refusals()
    case.refused = [] if failure else refused
    return Result(case, findings, config.stash.get(NEVER_STARTED, ""))


def _last_status(sandbox: Sandbox | None) -> int | None:
    exchange = sandbox.replies[-1].exchange if sandbox and sandbox.replies else None
    return exchange.status if exchange else None


def _inspect(
    item: pytest.Item, sandbox: Sandbox, failure: Failure | None
) -> tuple[Failure | None, list[Case]]:
    """Look for a crash and for flaws on the wire, and attach the evidence to whatever failed."""
    # Work that a failed case cut short may still be queued in the router, where no fake can see it.
    unfinished = any(not reply.ended for reply in sandbox.replies)
    sandbox.stuck |= bool(failure and (failure.hung or unfinished))
    failure = _crash(sandbox, failure) or failure
    findings = []
    for violation in sorted(sandbox.violations()):
        found = Failure(masked(violation.detail), violation.detail)
        found.traffic = _traffic(sandbox.earlier_violations.get(violation, []))
        if violation.clause != clause_of(item).id:
            findings.append(
                case_of(finding_id(violation.clause, found.reason), CLAUSES[violation.clause], found)
            )
        # A flaw that is named says more than the line of a transcript in which it shows.
        elif not failure or failure.reason.endswith(IN_A_TRANSCRIPT):
            failure = found
    record_use(item, sandbox)
    failures = list(filter(None, [failure, *(finding.failure for finding in findings)]))
    if not failures and starts_its_own_router(item):
        return None, []  # Its log is not shown, and a late line can reach no other case.
    after = earlier_users(sandbox) if failures else ""
    stdout, stderr = logs.of_this_case(sandbox, failed=bool(failures), shared=bool(after))
    for each in failures:
        each.traffic = each.traffic or _traffic(sandbox.journal.entries)
        each.stdout, each.stderr, each.after = stdout, stderr, after
    return failure, findings


def _traffic(entries: list[Entry]) -> list[Traffic]:
    return [Traffic(*entry) for entry in entries]


def _crash(sandbox: Sandbox, failure: Failure | None) -> Failure | None:
    # A dying router's connections break a moment before its exit can be seen.
    if failure and any(reply.broken and not reply.abandoned for reply in sandbox.replies):
        with suppress(AssertionError):
            sandbox.journal.wait_for("an exit", lambda: sandbox.crashed, 0.2)
    if process := sandbox.crashed:
        reason = f"{CRASH} {process.status}"
        return Failure(reason, reason)
    return None
