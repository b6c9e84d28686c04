"""Disagreements in the terminal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..contract import Clause
from ..reports.text import printable
from .scenario import Steps, as_json
from .search import Finding

LONGEST_VALUE = 600


def story(screen: Console, title: str, clause: Clause, steps: Steps, sides: Mapping[str, Any]) -> None:
    screen.print(printable(title), style="bold red")
    screen.print(f"  {clause.id} ({clause.level}): {clause.text}")
    for step in steps:
        screen.print(printable(f"  {as_json(step)}"), style="cyan")
    table = Table()
    for name in sides:
        table.add_column(name, overflow="fold")
    table.add_row(*(Text(printable(as_json(value)[:LONGEST_VALUE])) for value in sides.values()))
    screen.print(table)


def findings(screen: Console, found: Sequence[Finding], folder: Path) -> None:
    """The simplest way to break a clause in an aspect is told in full, and the others by their cause."""
    groups: defaultdict[tuple[str, Clause], list[Finding]] = defaultdict(list)
    for each in sorted(found, key=lambda each: (each.kind.area, len(each.kind.cause), each.kind.cause)):
        groups[f"{each.kind.area}: {each.kind.aspect}", each.clause].append(each)
    for (title, clause), (first, *others) in groups.items():
        sides = {"CMD": first.difference.ours, "OTHER_CMD": first.difference.theirs}
        story(screen, title, clause, first.steps, sides | {"the script calls for": first.expected})
        screen.print(printable(f"  {_blame(first)}: {folder / first.file_name}"))
        for each in others:
            cause = ", ".join(each.kind.cause)
            screen.print(printable(f"  {_blame(each)} with {cause}: {folder / each.file_name}"), style="dim")
        screen.print()


def _blame(finding: Finding) -> str:
    _, _, ours, theirs = finding.difference
    wrong = [name for name, seen in (("CMD", ours), ("OTHER_CMD", theirs)) if seen != finding.expected]
    return f"{'Both break' if len(wrong) > 1 else f'{wrong[0]} breaks'} {finding.clause.id}"
