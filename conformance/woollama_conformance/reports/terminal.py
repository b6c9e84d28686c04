"""Shows runs in the terminal: progress, failures, a table by area, and reports side by side."""

import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from ..verdict.judge import summarise
from ..verdict.results import Case, Report
from . import clients, scoreboard
from .causes import Cause, causes, tally
from .comparison import NEWS, NOT_COMPARED, Comparison
from .text import (
    LABEL_WIDTH,
    conclusion,
    counted,
    grouped,
    hanging,
    outdated_notice,
    printable,
    refusal,
    sections,
    subject,
    wording,
)

COLOURS = {"passed": "green", "refused": "blue", "failed": "red", "warned": "yellow", "known": "cyan"}
NARROW_RUN = 10
STORIES = 3
LISTED_PER_CAUSE = 3
LISTED_UNCHECKED = 10
LISTED_PER_CHANGE = 20
LOG_WIDTH = 160


def console() -> Console:
    """Return a console that writes to the real stdout, and reads no text as markup."""
    width = None if sys.stdout.isatty() else LOG_WIDTH
    return Console(file=sys.stdout, width=width, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def progress() -> Iterator[Callable[[int, int, str], None]]:
    """Show progress as a bar on a terminal. In a log, print a line for every tenth of the work."""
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


def show(report: Report, written: Sequence[Path] = ()) -> None:
    """Show a report, and name the files that it was written to. The verdict is always the last line."""
    out = console()
    # A user who runs few cases wants every detail, even of a warning or a known failure.
    if len(report.cases) - report.summary.not_claimed <= NARROW_RUN:
        for case in report.cases:
            if case.failure or case.refused:
                tell(case, report)
    else:
        _overview(out, report)
    if report.outdated:
        _outdated_baseline(out, report)
    for stale in report.stale:
        out.print(f"STALE {printable(stale.id)} {stale.why}: remove it from the baseline", style="red")
    if report.verdict != "no verdict":
        out.print(_areas(report))
        if by_client := clients.table(report.cases):
            out.print()
            out.print(_clients(by_client))
        out.print(f"\nRouter: {printable(subject(report))}", style="dim")
    name_files(written)
    if report.stopped:
        out.print(printable(report.stopped), style="red")
    out.print(conclusion(report), style="bold green" if report.verdict == "conforms" else "bold red")


def name_files(written: Sequence[Path]) -> None:
    """Say where reports were written. Each path is absolute, so that it can be pasted into a browser."""
    for path in written:
        console().print(printable(f"Report: {path.absolute()}"))


def tell(case: Case, report: Report, whole: bool = True) -> None:
    out = console()
    out.print(_headline(case, f"{case.id}, {refusal(case)}" if case.refused else case.id))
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
        out.print(Text.assemble((letter, "bold"), printable(f"  {name}: {subject(report)}")))
        out.print(f"   {conclusion(report)}", style="green" if report.verdict == "conforms" else "red")
    for change in () if comparison.across_gateways else NEWS:
        if rows := comparison.rows[change]:
            out.print(f"\n{change.capitalize()} ({len(rows)})", style="bold")
        for row in rows[:LISTED_PER_CHANGE]:
            out.print(printable(f"  {row.case.id}"))
            for letter, cell in zip(letters, row.cells, strict=True):
                reason = _beside(f"    {letter} {cell.state:9} ", cell.reason or "", out.width)
                out.print(reason, style=COLOURS.get(cell.state, "dim"))
        if len(rows) > LISTED_PER_CHANGE:
            out.print(f"  and {len(rows) - LISTED_PER_CHANGE} more; --html FILE shows all", style="dim")
    tables = scoreboard.tables(comparison.reports)
    for heading, scores in (each for each in tables if each is tables[0] or each.heading == "Client"):
        table = _table(f"passed, by {heading.lower()}", letters)
        for name, columns in scores.items():
            cells = (
                each.verdict or f"({each.refused} refused) " * bool(each.refused) + each.fraction
                for each in columns
            )
            table.add_row(printable(name), *cells)
        out.print()
        out.print(table)
    out.print(f"\n{comparison.conclusion}", style="bold")
    if comparison.rows.get("not compared"):
        out.print(f"Not compared: {NOT_COMPARED}.", style="dim")


def _overview(out: Console, report: Report) -> None:
    """Show the worst few causes in full. If there are more, also list every cause in a few lines."""
    found = causes(report.cases)
    failed = [cause for cause in found if cause.example.outcome == "failed"]
    warned = [cause for cause in found if cause.example.outcome == "warned"]
    for cause in failed[:STORIES]:
        tell(cause.example, report, whole=report.summary.failed <= STORIES)
    if len(failed) <= STORIES and all(len(cause.cases) == 1 for cause in failed):
        failed = []
    if failed:
        out.print(f"{tally(found)}, worst first:", style="bold")
    for cause in failed:
        _list(out, cause, report)
    for cause in warned:
        headline = _headline(cause.example, f"{_extent(cause)} {wording(cause.example.clause, report).text}")
        headline.truncate(out.width, overflow="ellipsis")
        out.print(headline)
    if failed or warned:
        out.print(
            "\nFor the whole story, run with --case ID or --clause ID, or open the page of --html FILE.\n"
        )


def _list(out: Console, cause: Cause, report: Report) -> None:
    out.print(_headline(cause.example, _extent(cause)))
    out.print(textwrap.indent(_wrapped(wording(cause.example.clause, report).text, out.width - 2), "  "))
    for case in cause.cases[:LISTED_PER_CAUSE]:
        _case_and_reason(out, case)
    if len(cause.cases) > LISTED_PER_CAUSE:
        out.print(f"    and {len(cause.cases) - LISTED_PER_CAUSE} more", style="dim")


def _extent(cause: Cause) -> str:
    warned = sum(case.outcome == "warned" for case in cause.cases)
    share = f", {warned} of them only warned" if 0 < warned < len(cause.cases) else ""
    return f"{', '.join(cause.clauses)} ({counted(len(cause.cases), 'case')}{share})"


def _case_and_reason(out: Console, case: Case) -> None:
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


def _outdated_baseline(out: Console, report: Report) -> None:
    """Repeat in every run what a migrated baseline accepts unchecked, so that no new failure hides there."""
    out.print(_wrapped(outdated_notice(report), out.width), style="yellow")
    unchecked = [case for case in report.cases if case.failure and case.failure.unchecked]
    for case in unchecked[:LISTED_UNCHECKED]:
        _case_and_reason(out, case)
    if len(unchecked) > LISTED_UNCHECKED:
        out.print(f"    and {len(unchecked) - LISTED_UNCHECKED} more; --html FILE shows all", style="dim")
    out.print()


def _headline(case: Case, rest: str) -> Text:
    style = f"bold {COLOURS.get(case.outcome, '')}"
    return Text.assemble((case.outcome.upper(), style), printable(f" {rest}"))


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


def _clients(by_client: clients.ClientTable) -> Table:
    table = _table("client", [f"over {printable(provider)}" for provider in by_client.providers])
    for title, cells in by_client.rows.items():
        table.add_row(title, *(Text(printable(cell.words), COLOURS.get(cell.kind, "dim")) for cell in cells))
    return table


def _areas(report: Report) -> Table:
    outcomes = [name for name in COLOURS if getattr(report.summary, name) or name in ("passed", "failed")]
    table = _table("area", ["of which refused" if name == "refused" else name for name in outcomes])
    ran = (case for case in report.cases if case.outcome != "not_claimed")
    for area, cases in grouped(ran, lambda case: case.area).items():
        counts = summarise(cases)
        table.add_row(printable(area), *(str(getattr(counts, outcome) or "") for outcome in outcomes))
    return table
