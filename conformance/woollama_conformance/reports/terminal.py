"""A run in the terminal: progress, then each failure, then a table by area."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import asdict
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from ..verdict.judge import summarise
from ..verdict.results import Case, Report
from .text import hanging, printable, sections

COLOURS = {"passed": "green", "failed": "red", "warned": "yellow", "known": "cyan"}
TOLD_IN_FULL = 10


def console() -> Console:
    """Bound to the real stdout, with nothing in the text taken for markup."""
    return Console(file=sys.stdout, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def progress() -> Iterator[Callable[[int, int, str], None]]:
    """A bar on a terminal. In a log, a line for every tenth of the work."""
    screen = Console(file=sys.stderr, markup=False, highlight=False)
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    live = screen.is_terminal
    with Progress(*columns, console=screen, transient=True, disable=not live, redirect_stdout=False) as bar:
        task, told = bar.add_task("starting the router", total=None), 0

        def advance(done: int, total: int, status: str) -> None:
            nonlocal told
            bar.update(task, completed=done, total=total or None, description=status)
            if not live and total >= 20 and (tenths := 10 * done // total) > told:
                told = tenths
                screen.print(f"{done}/{total} {status}")

        yield advance


def show(report: Report) -> None:
    out = console()
    troubled = [case for case in report.cases if case.failure]
    failed = [case for case in troubled if case.outcome == "failed"]
    # In a narrow run, the reader came for the story even of a warning or a known failure.
    narrow = len(report.cases) - report.summary.not_claimed <= TOLD_IN_FULL
    told = troubled if narrow else failed[:TOLD_IN_FULL]
    for case in told:
        out.print(_headline(case))
        for label, text in sections(case, report):
            out.print(Text.assemble((f"{label:10}", "bold"), hanging(text)))
        out.print()
    for case in troubled:
        if case.failure and case not in told and case.outcome != "known":
            out.print(_headline(case), Text(f"\n    {printable(case.failure.reason)}", "dim"))
    if len(failed) > len(told):
        out.print("\nAdd --case ID to see one of these in full, or --html FILE for all of them.")
    for stale in report.stale:
        out.print(f"STALE {printable(stale.id)} {stale.why}: remove it from the baseline", style="red")
    if report.verdict != "no verdict":
        out.print(_areas(report))
    if report.stopped:
        out.print(printable(report.stopped), style="red")
    out.print(conclusion(report), style="bold green" if report.verdict == "conforms" else "bold red")


def conclusion(report: Report) -> str:
    counts = [
        f"{n} {name.replace('_', ' ')}" for name, n in asdict(report.summary).items() if n or name == "failed"
    ]
    if report.stale:
        counts.append(f"{len(report.stale)} stale in the baseline")
    details = "" if report.verdict == "no verdict" else f": {', '.join(counts)} in {report.seconds:.1f} s"
    return f"{report.verdict.capitalize()}{details}."


def _headline(case: Case) -> Text:
    return Text.assemble(
        (case.outcome.upper(), f"bold {COLOURS[case.outcome]}"), f" {case.clause} {printable(case.id)}"
    )


def _areas(report: Report) -> Table:
    table = Table("area", box=box.SIMPLE_HEAD)
    for outcome, colour in COLOURS.items():
        table.add_column(outcome, justify="right", style=colour)
    for area in dict.fromkeys(case.area for case in report.cases if case.outcome != "not_claimed"):
        counts = summarise(case for case in report.cases if case.area == area)
        table.add_row(area, *(str(getattr(counts, outcome) or "") for outcome in COLOURS))
    return table
