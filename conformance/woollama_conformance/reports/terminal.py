"""Runs in the terminal: progress, failures, a table by area, and reports side by side."""

import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from ..verdict.judge import summarise
from ..verdict.results import Case, Report
from .comparison import CHANGES, Comparison
from .text import LABEL_WIDTH, conclusion, counted, grouped, hanging, printable, sections, wording

COLOURS = {"passed": "green", "failed": "red", "warned": "yellow", "known": "cyan"}
NARROW_RUN = 10
STORIES = 3
LISTED_PER_CLAUSE = 3
LISTED_PER_CHANGE = 20
LOG_WIDTH = 160


def console() -> Console:
    """Bound to the real stdout, with nothing in the text taken for markup."""
    width = None if sys.stdout.isatty() else LOG_WIDTH
    return Console(file=sys.stdout, width=width, markup=False, emoji=False, highlight=False, soft_wrap=True)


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
    # In a narrow run, the reader came for the whole story, even of a warning or a known failure.
    if len(report.cases) - report.summary.not_claimed <= NARROW_RUN:
        for case in troubled:
            tell(case, report)
    else:
        _overview(out, troubled, report)
    for stale in report.stale:
        out.print(f"STALE {printable(stale.id)} {stale.why}: remove it from the baseline", style="red")
    if report.verdict != "no verdict":
        out.print(_areas(report))
        out.print(f"\nRouter: {printable(report.command)}", style="dim")
    if report.stopped:
        out.print(printable(report.stopped), style="red")
    out.print(conclusion(report), style="bold green" if report.verdict == "conforms" else "bold red")


def tell(case: Case, report: Report, whole: bool = True) -> None:
    out = console()
    out.print(_headline(case, case.id))
    for label, text in sections(case, report) if case.failure else ():
        if label in ("Clause", "Source"):
            text = _wrapped(text, out.width - LABEL_WIDTH)
        elif not whole and label in ("Traffic", "Stdout", "Stderr"):
            text = _cropped(text, out.width - LABEL_WIDTH)
        out.print(Text.assemble((f"{label:{LABEL_WIDTH}}", "bold"), hanging(text)))
    out.print()


def side_by_side(comparison: Comparison) -> None:
    out = console()
    letters = comparison.letters
    for letter, name, report in zip(letters, comparison.names, comparison.reports, strict=True):
        out.print(Text.assemble((letter, "bold"), printable(f"  {name}: {report.command}")))
        out.print(f"   {conclusion(report)}", style="green" if report.verdict == "conforms" else "red")
    for change in CHANGES[:3]:
        if rows := comparison.rows[change]:
            out.print(f"\n{change.capitalize()} ({len(rows)})", style="bold")
        for row in rows[:LISTED_PER_CHANGE]:
            out.print(printable(f"  {row.case.clause} {row.case.id}"))
            for letter, cell in zip(letters, row.cells, strict=True):
                reason = _beside(f"    {letter} {cell.state:9} ", cell.reason or "", out.width)
                out.print(reason, style=COLOURS.get(cell.state, "dim"))
        if len(rows) > LISTED_PER_CHANGE:
            out.print(f"  and {len(rows) - LISTED_PER_CHANGE} more; --html FILE shows all", style="dim")
    table = _table("passed in", letters)
    for area, tallies in comparison.areas.items():
        table.add_row(printable(area), *(f"{passed}/{ran}" if ran else "-" for passed, ran in tallies))
    out.print()
    out.print(table)
    out.print(f"\n{comparison.conclusion}", style="bold")


def _overview(out: Console, troubled: list[Case], report: Report) -> None:
    """A few stories, each of another clause, then every broken clause in a few lines, if more is left."""
    failed = grouped((case for case in troubled if case.outcome == "failed"), lambda case: case.clause)
    warned = grouped((case for case in troubled if case.outcome == "warned"), lambda case: case.clause)
    whole = report.summary.failed <= STORIES
    for first, *_ in list(failed.values())[:STORIES]:
        tell(first, report, whole)
    if whole and all(len(cases) == 1 for cases in failed.values()):
        failed = {}
    for clause, cases in warned.items():
        headline = _headline(cases[0], f"({counted(len(cases), 'case')}) {wording(clause, report).text}")
        headline.truncate(out.width, overflow="ellipsis")
        out.print(headline)
    for clause, cases in failed.items():
        out.print(_headline(cases[0], f"({counted(len(cases), 'case')})"))
        out.print(textwrap.indent(_wrapped(wording(clause, report).text, out.width - 2), "  "))
        for case in cases[:LISTED_PER_CLAUSE]:
            assert case.failure
            listed = case.failure.baseline_reason
            out.print(printable(f"    {case.id}{' (in the baseline for another reason)' if listed else ''}"))
            if case.failure.seen_in:
                out.print(printable(f"      seen in {case.failure.seen_in[0]}"), style="dim")
            elif listed:
                out.print(_beside("      was ", listed, out.width), style="dim")
                out.print(_beside("      now ", case.failure.reason, out.width), style="dim")
            else:
                out.print(_beside(" " * 6, case.failure.reason, out.width), style="dim")
        if len(cases) > LISTED_PER_CLAUSE:
            out.print(f"    and {len(cases) - LISTED_PER_CLAUSE} more", style="dim")
    if failed or warned:
        out.print("\nFor the whole story, run with --case ID, --clause ID or --html FILE.\n")


def _headline(case: Case, rest: str) -> Text:
    style = f"bold {COLOURS.get(case.outcome, '')}"
    return Text.assemble((case.outcome.upper(), style), printable(f" {case.clause} {rest}"))


def _wrapped(text: str, width: int) -> str:
    return printable(textwrap.fill(text, max(width, 20), break_long_words=False, break_on_hyphens=False))


def _beside(label: str, reason: str, width: int) -> str:
    lines = textwrap.wrap(reason, max(width - len(label), 20), max_lines=4, placeholder="…")
    return printable(label + f"\n{' ' * len(label)}".join(lines)).rstrip()


def _cropped(text: str, width: int) -> str:
    lines = printable(text).split("\n")
    return "\n".join(line if len(line) <= width else f"{line[: max(width, 20) - 1]}…" for line in lines)


def _table(corner: str, columns: Sequence[str]) -> Table:
    table = Table(corner, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(column, justify="right", style=COLOURS.get(column, ""))
    return table


def _areas(report: Report) -> Table:
    outcomes = [name for name in COLOURS if getattr(report.summary, name) or name in ("passed", "failed")]
    table = _table("area", outcomes)
    ran = (case for case in report.cases if case.outcome != "not_claimed")
    for area, cases in grouped(ran, lambda case: case.area).items():
        counts = summarise(cases)
        table.add_row(printable(area), *(str(getattr(counts, outcome) or "") for outcome in outcomes))
    return table
