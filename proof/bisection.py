"""Finds out which of many bugs the suite catches, in few runs of the suite.

A whole run for each bug would take hours. So one build gets many bugs at once, and the suite runs on that.
Whatever fails there is tried on each half of the bugs, and so on down to builds with one bug. A bug is
caught only by a check that fails on its own build, and that the unchanged reference passes. Two bugs may hide
each other, so the count can be too low but not too high.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from threading import BoundedSemaphore
from typing import NamedTuple, TypeAlias

import click

from woollama_conformance.contract.claim import Claim
from woollama_conformance.plugin.plan import Plan
from woollama_conformance.runner import Run, launching
from woollama_conformance.verdict.results import Case

from .builds import compared, judged, replayed
from .trials import crash_in, in_a_new_process

GAVE_UP = re.compile("gave up|did not answer|timed out")
TIMEOUT, START_TIMEOUT = 10, 60
MOST_TIMEOUTS = 5
_TIMEOUTS = "--timeout", str(TIMEOUT), "--start-timeout", str(START_TIMEOUT)
_TRIALS_AT_ONCE = BoundedSemaphore(2 * (os.cpu_count() or 1))


class Failed(NamedTuple):
    reason: str
    crash: str = ""
    timed_out: bool = False


class Caught(NamedTuple):
    bug: str
    check: str
    failed: Failed


Failures: TypeAlias = dict[str, Failed]
"""The failed checks. A check is the id of a case, or the path of a scenario that `diff` saved."""
Checker: TypeAlias = Callable[[str, list[str]], Failures]
"""A function that tries some checks on the router that a command starts."""
Builder: TypeAlias = Callable[[list[str]], AbstractContextManager[str]]
"""A function that builds a reference with the named bugs, and gives its command."""


def _failures(cases: list[Case]) -> Failures:
    return {
        id: Failed(
            failure.reason,
            crash_in(failure.stdout + failure.stderr, failure),
            failure.hung or bool(GAVE_UP.search(failure.reason)),
        )
        for case in cases
        if (failure := case.failure)
        for id in failure.seen_in or [case.id]
    }


def _run(command: str, ids: list[str]) -> Failures:
    with launching(command, TIMEOUT, START_TIMEOUT) as launch:
        run = Run(Plan(launch=launch, claim=Claim.of(["all"]), cases=ids))
        run.execute()
    if run.broken:
        raise click.ClickException(run.stopped)
    return _failures([*run.findings.values(), *run.cases.values()])


def failing_cases(command: str, ids: list[str]) -> Failures:
    return in_a_new_process(_run, command, ids)


def failing_scenarios(command: str, paths: list[str]) -> Failures:
    output = replayed(command, *paths, *_TIMEOUTS)
    return {
        path: Failed(aspect, aspect * aspect.startswith("crashes"), aspect.startswith("hangs"))
        for path, aspect in re.findall(r"^FAILED (\S+): (.*)", output, re.MULTILINE)
    }


class Bisection(NamedTuple):
    build: Builder
    checker: Checker

    def tried(self, bugs: list[str], checks: list[str]) -> Failures:
        with _TRIALS_AT_ONCE, self.build(bugs) as command:
            return self.checker(command, checks) if checks else {}

    def culprits(self, bugs: list[str], checks: list[str]) -> Iterator[Caught]:
        """Yield each of these bugs that fails one of the checks by itself. A timeout counts if it repeats."""
        failures = self.tried(bugs, checks)
        if failures and len(bugs) > 1:
            yield from self._in_halves(bugs, list(failures))
            return
        for check, failed in sorted(
            failures.items(), key=lambda each: (bool(each[1].crash), each[1].timed_out)
        ):
            if not failed.timed_out or self.tried(bugs, [check]):
                yield Caught(bugs[0], check, failed)
                return

    def _in_halves(self, bugs: list[str], checks: list[str]) -> Iterator[Caught]:
        halves = filter(None, [bugs[: len(bugs) // 2], bugs[len(bugs) // 2 :]])
        with ThreadPoolExecutor() as threads:
            for found in threads.map(lambda half: list(self.culprits(half, checks)), halves):
                yield from found

    def explain(self, bugs: list[str], failed_checks: list[str]) -> list[Caught]:
        """Trace the checks that failed on a build with all these bugs to single bugs."""
        unsound = self.tried([], failed_checks)
        click.echo(
            f"{len(bugs)} bugs fail {len(failed_checks)} checks. The reference fails {sorted(unsound)}."
        )
        return list(self._in_halves(bugs, [each for each in failed_checks if each not in unsound]))


def by_run(bugs: list[str], build: Builder) -> list[Caught]:
    """Return the bugs that `run --profile all --strict` catches.

    One bug may make dozens of cases time out, and each step of the search would wait for all of them. So the
    other failures are traced first, and only if they catch nothing are a few timeouts traced. Then the suite
    runs again without the bugs that were caught.
    """
    with build(bugs) as command:
        report = judged(command, "--profile", "all", "--strict", *_TIMEOUTS)
    if report.verdict == "no verdict":
        raise click.ClickException(f"no verdict on the build with {', '.join(bugs)}:\n{report.stopped}")
    failures = _failures(report.cases)
    slow = [check for check, failed in failures.items() if failed.timed_out]
    bisection = Bisection(build, failing_cases)
    caught = bisection.explain(bugs, [check for check in failures if check not in slow])
    if slow and not caught:
        caught = bisection.explain(bugs, slow[:: len(slow) // MOST_TIMEOUTS + 1])
    others = [bug for bug in bugs if bug not in {each.bug for each in caught}]
    return caught + (by_run(others, build) if slow and caught and others else [])


def by_diff(bugs: list[str], build: Builder, seconds: float) -> Iterator[Caught]:
    """Yield the bugs that `diff` catches in its first seconds with one fixed seed.

    It keeps one scenario for each kind of difference, so one bug can hide another of its kind. Therefore the
    same scenarios are played again without the bugs that were caught, until no more are.
    """
    while bugs:
        with tempfile.TemporaryDirectory() as folder:
            with build(bugs) as command:
                done = compared(
                    command, "--seconds", str(seconds), "--seed", "1", "--out", folder, *_TIMEOUTS
                )
            if done.returncode not in (0, 1):
                raise click.ClickException(f"diff gave no verdict:\n{done.stdout}{done.stderr}")
            click.echo(done.stdout[done.stdout.rfind("\n\n") + 1 :].strip())
            caught = Bisection(build, failing_scenarios).explain(bugs, list(map(str, Path(folder).iterdir())))
        if not caught:
            return
        yield from caught
        bugs = [bug for bug in bugs if bug not in {each.bug for each in caught}]
