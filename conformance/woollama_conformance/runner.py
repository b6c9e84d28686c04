"""Runs the cases under pytest and gathers their results. The caller's own pytest configuration is ignored."""

import io
import json
import os
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import pytest

from . import files
from .plugin.plan import Inventory, Plan, Result
from .target import launching as launching
from .verdict.results import Case

CASES = Path(__file__).parent / "cases"
UNUSED = ("cacheprovider", "logging", "unraisableexception", "doctest", "unittest", "junitxml")
PLUGINS = ("syrupy", "woollama_conformance.plugin", *(f"no:{name}" for name in UNUSED))


@dataclass(eq=False)
class Run:
    """Gathers the results of a run. It is the pytest plugin of the controlling process."""

    plan: Plan
    watch: Callable[["Run", Case], str | None] = lambda run, case: None
    """Called with each result. If it returns a reason, the run stops."""
    cases: dict[str, Case] = field(default_factory=dict)
    findings: dict[str, Case] = field(default_factory=dict)
    stopped: str = ""
    broken: bool = False
    """Whether the run ended in a way that allows no verdict."""
    _inventory: Inventory | None = None

    @property
    def inventory(self) -> Inventory:
        if self._inventory is None and self.plan.inventory_file.exists():
            self._inventory = files.read(self.plan.inventory_file, Inventory)
        return self._inventory or Inventory([], [], {}, 0)

    def execute(self, workers: int = 0, options: Sequence[str] = (), folder: Path = CASES) -> None:
        for name in [name for name in os.environ if name.startswith("PYTEST_")]:
            del os.environ[name]
        plugins = [*PLUGINS, *(["xdist.plugin"] if workers else [])]
        arguments = [
            *(str(folder), "-c", str(CASES / "pytest.ini"), f"--rootdir={folder}", f"--confcutdir={folder}"),
            *("--disable-plugin-autoload", "--capture=no", "-q", "--snapshot-disable-unused"),
            *(word for plugin in plugins for word in ("-p", plugin)),
            # The plugin has put the batches in order, which xdist must keep.
            *((f"--numprocesses={workers}", "--dist=loadgroup", "--no-loadscope-reorder") if workers else ()),
            f"--plan={msgspec.json.encode(self.plan).decode()}",
            *options,
        ]
        with redirect_stdout(io.StringIO()) as noise, redirect_stderr(io.StringIO()) as errors:
            status = pytest.main(arguments, [self])
        if (
            not self.stopped
            and len(self.cases) < self.inventory.selected
            and status == pytest.ExitCode.INTERRUPTED
        ):
            self._break("The run was interrupted.")
        elif not self.stopped and (len(self.cases) < self.inventory.selected or not self.inventory.ids):
            # A mistake in the options is told on stderr, and pytest's summary would only bury it.
            summary = "" if status == pytest.ExitCode.USAGE_ERROR else noise.getvalue()
            self._break(f"The suite could not run:\n{(summary + errors.getvalue()).strip()}")

    def _break(self, why: str) -> None:
        self.broken, self.stopped = True, self.stopped or why

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._break(f"The suite could not load {report.nodeid}:\n{report.longreprtext}")
            self.plan.stop_file.touch()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for _, text in report.user_properties:
            self._take(msgspec.convert(json.loads(str(text)), Result))
        if self.stopped:
            self.plan.stop_file.touch()

    def _take(self, result: Result) -> None:
        case = result.case
        case.features = self.inventory.claimed.get(case.id, [])
        if result.never_started:
            why, _, output = result.never_started.partition("\n")
            label = "URL" if self.plan.launch.is_running else "Command"
            self._break(f"{why[0].upper()}{why[1:]}.\n{label}: {self.plan.launch.command}\n{output}".strip())
            return
        # A case reports a second time only if its clean-up failed.
        if case.id not in self.cases or not self.cases[case.id].failure:
            self.cases[case.id] = case
        for found in result.findings:
            known = self.findings.setdefault(found.id, found)
            assert found.failure
            assert known.failure
            seen_in = sorted({*known.failure.seen_in, case.id})
            # The evidence shown is that of the first case by name, whatever the order of the run.
            known.failure = found.failure if seen_in[0] == case.id else known.failure
            known.failure.seen_in = seen_in
        for each in case, *result.findings:
            self.stopped = self.stopped or self.watch(self, each) or ""
