"""Disagreements in the terminal."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..contract import Clause
from ..reports.text import printable
from .scenario import Steps, as_json

LONGEST_VALUE = 600


def value(seen: Any) -> Text:
    text = "yes" if seen is True else "none" if seen is None else as_json(seen)
    return Text(printable(text[:LONGEST_VALUE]))


def headline(out: Console, title: str, clause: Clause) -> None:
    out.print(printable(title), style="bold red")
    out.print(f"  {clause.id} ({clause.level}): {clause.text}")


def story(out: Console, steps: Steps, sides: Mapping[str, Any]) -> None:
    """The steps, then each side's value next to the others."""
    for step in steps:
        out.print(printable(f"  {as_json(step)}"), style="cyan")
    table = Table(box=box.SQUARE)
    for name in sides:
        table.add_column(Text(printable(name)), overflow="fold")
    table.add_row(*map(value, sides.values()))
    out.print(table)
