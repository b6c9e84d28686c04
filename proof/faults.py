"""Plants each bug of the catalogue, and sees whether the cases of its clause catch it."""

import os
import pkgutil
import random
import subprocess
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple, cast

import click
import pytest

from woollama_conformance.contract import CLAUSES
from woollama_conformance.contract.claim import Claim
from woollama_conformance.plugin.ids import case_id
from woollama_conformance.plugin.outcomes import SANDBOX
from woollama_conformance.plugin.plan import Plan
from woollama_conformance.runner import Run, launching
from woollama_conformance.target import Launch, NeverStarted, Sandbox
from woollama_conformance.verdict.results import Failure

from . import bugs as package
from .bugs import Bug
from .builds import ROOT, build, catalogue, edited
from .proxy import Side, idle
from .trials import OnDemandLaunches, crash_in, in_a_new_process

TIMEOUT, START_TIMEOUT = 12, 20
"""These seconds are generous, so that a busy machine is not mistaken for a router that hangs."""
ROUTE_TIMEOUT = 4
"""The timeout for a bug with routes. It is short, since a bug that hangs costs this on each route."""
ROUTE_IS_BROKEN = "expected a plain request to be served first"
NO_CASE_ON_ROUTES = (
    "no case of its clause runs on its routes. Only a case with @on has routes: "
    "for any other, such as one that uses the `router` fixture, leave out the bug's `routes` argument"
)


class Result(NamedTuple):
    outcome: Literal["caught", "SURVIVED", "CRASHED", "BROKEN"]
    detail: str
    cases: tuple[str, ...] = ()
    """The cases that caught the bug."""


def bugs() -> dict[str, Bug]:
    """Return the whole catalogue, in the order of the clauses."""
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    found = catalogue(Path(package.__path__[0]).glob("*.toml"), Bug)
    if twice := found.keys() & package.PROXY_BUGS.keys():
        raise ValueError(f"the name {min(twice)} is used twice")
    position = {id: number for number, id in enumerate(CLAUSES)}
    return dict(
        sorted((found | package.PROXY_BUGS).items(), key=lambda item: position.get(item[1].clause, -1))
    )


def _matches(route: str, globs: str) -> bool:
    hits = [glob for glob in globs.split() if fnmatchcase(route, glob.removeprefix("!"))]
    return bool(hits) and not any(glob.startswith("!") for glob in hits)


@dataclass(eq=False)
class _Trial(Run):
    """Runs the cases of one clause. On each of the bug's routes it stops at the first that fails."""

    bug: Bug = field(kw_only=True)
    catches: dict[str, tuple[str, Failure] | None] = field(default_factory=dict)
    """For each route, the case that failed. The one key is "" if the bug names no routes."""
    crash: str = ""

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.register(OnDemandLaunches())

    def _route(self, item: pytest.Item) -> str:
        callspec = getattr(item, "callspec", None)
        return str(callspec.params.get("route", "")) if callspec and self.bug.routes else ""

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self.bug.routes:
            items[:] = [item for item in items if _matches(self._route(item), f"{self.bug.routes} !")]
        self.catches = dict.fromkeys(map(self._route, items))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            if not self.catches[route := self._route(item)] and not self.stopped:
                # The next case is not yet chosen. Naming the session instead keeps its routers up.
                item.ihook.pytest_runtest_protocol(item=item, nextitem=cast(pytest.Item, session))
                failure = case.failure if (case := self.cases.get(case_id(item))) else None
                self.catches[route] = (case_id(item), failure) if failure else None
                if sandbox := item.stash.get(SANDBOX, None):
                    log = "".join(process.output for process in sandbox.processes)
                    self.crash = self.crash or crash_in(log, failure)
        self.stopped = self.stopped or "the trial has ended"
        return True


def starts(launch: Launch) -> bool:
    with closing(Sandbox(launch)) as sandbox:
        try:
            return bool(sandbox.start())
        except NeverStarted:
            return False


def _try(command: str, bug: Bug) -> Result:
    with launching(command, ROUTE_TIMEOUT if bug.routes else TIMEOUT, START_TIMEOUT) as launch:
        run = _Trial(Plan(launch=launch, claim=Claim.of(["all"]), clauses=[bug.clause]), bug=bug)
        run.execute()
        catches = [catch for catch in run.catches.values() if catch]
        if run.broken:
            return Result("BROKEN", run.stopped)
        if not run.catches:
            return Result("BROKEN", NO_CASE_ON_ROUTES if bug.routes else "its clause has no case")
        # Some bugs keep one config from starting. One that keeps all from starting has broken no clause.
        if any(failure.reason.startswith("the router") for _, failure in catches) and not starts(launch):
            return Result("BROKEN", "the build does not start")
    if run.crash and not bug.crashes:
        return Result("CRASHED", run.crash)
    if spoiled := [id for id, failure in catches if ROUTE_IS_BROKEN in failure.message + failure.reason]:
        return Result("BROKEN", f"{spoiled[0]} failed before it came to its point")
    if missed := [route for route, catch in run.catches.items() if not catch]:
        return Result("SURVIVED", f"on {' '.join(missed)}" if bug.routes else f"all {len(run.cases)} cases")
    id, failure = catches[0]
    routes = f"on {len(catches)} routes, first " * (len(catches) > 1)
    detail = f"{routes}by {id.partition('/')[2]}: {failure.reason[:80]}"
    return Result("caught", detail, tuple(id for id, _ in catches))


def _failing(command: str, cases: list[str]) -> dict[str, str]:
    with launching(command, TIMEOUT, START_TIMEOUT) as launch:
        run = Run(Plan(launch=launch, claim=Claim.of(["all"]), cases=cases))
        run.execute()
    unrun = {id: "it did not run" for id in cases if id not in run.cases}
    return unrun | {id: case.failure.reason for id, case in run.cases.items() if case.failure}


def failing_without_a_bug(cases: set[str], sides: Iterable[Side] = ()) -> dict[str, str]:
    """Run the control: return the cases that fail on the unchanged reference too, each with its reason.

    The proxy stands on these sides, as it did in the trial, but its rules change nothing.
    """
    with build({}, rules=[f"{idle.__name__}:{side}" for side in sides]) as command:
        return in_a_new_process(_failing, command, sorted(cases))


def _sides_of(bug: Bug) -> frozenset[Side]:
    return frozenset(rule.hook.side for name in bug.rules for rule in pkgutil.resolve_name(name))


def _caught_in_vain(caught: dict[str, tuple[str, ...]], known: dict[str, Bug]) -> Iterator[tuple[str, str]]:
    """Yield each bug that was caught by a case which fails without the bug too, and says so."""
    for sides in {_sides_of(known[name]) for name in caught}:
        alike = {name: cases for name, cases in caught.items() if _sides_of(known[name]) == sides}
        failing = failing_without_a_bug({id for cases in alike.values() for id in cases}, sides)
        for name, cases in alike.items():
            if case := min(failing.keys() & cases, default=None):
                yield name, f"{case} fails without the bug too: {failing[case]}"


def trial(bug: Bug) -> Result:
    try:
        texts = edited(bug.edits)
    except ValueError as misfit:
        return Result("BROKEN", str(misfit))
    with build(texts, rules=bug.rules) as command:
        return in_a_new_process(_try, command, bug)


def this_commit() -> str:
    return subprocess.run(
        ["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True
    ).stdout.strip()


def sampled(names: list[str], size: int, seed: str) -> list[str]:
    drawn = set(random.Random(seed).sample(sorted(names), min(size, len(names))))
    return [name for name in names if name in drawn]


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--sample", type=click.IntRange(1), help="Only this many bugs, drawn at random.")
@click.option("--seed", default=this_commit, help="Fixes the draw.  [default: the commit's hash]")
@click.option(
    "--jobs", type=click.IntRange(1), default=2 * (os.cpu_count() or 1), help="Bugs to try at once."
)
def faults(patterns: tuple[str, ...], sample: int | None, seed: str, jobs: int) -> None:
    """Try the planted bugs, and fail unless each is caught. PATTERNS are globs for names or clauses."""
    known = bugs()
    names = [
        name
        for name, bug in known.items()
        if any(fnmatchcase(name, glob) or fnmatchcase(bug.clause, glob) for glob in patterns or ["*"])
    ]
    if sample:
        click.echo(f"drawn with --sample {sample} --seed {seed!r}")
        names = sampled(names, sample, seed)
    caught: dict[str, tuple[str, ...]] = {}
    with ThreadPoolExecutor(jobs) as threads:
        for name, result in zip(names, threads.map(trial, map(known.__getitem__, names)), strict=True):
            click.echo(f"{known[name].clause:11} {name:56} {result.outcome} {result.detail}")
            if result.outcome == "caught":
                caught[name] = result.cases
    for name, why in list(_caught_in_vain(caught, known)):
        del caught[name]
        click.echo(f"{known[name].clause:11} {name:56} BROKEN {why}")
    click.echo(f"{len(caught)} of {len(names)} planted bugs caught")
    raise SystemExit(len(caught) < len(names) or not names)
