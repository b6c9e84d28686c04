"""Shows findings in the terminal."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os.path import commonprefix
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..contract import Clause
from ..reports.text import printable
from .actions import Step
from .data import as_json
from .findings import BOTH, OURS, THEIRS, Finding, Sighting
from .scenario import World

LONGEST_VALUE = 600
LONGEST_NOISE = 150
LONGEST_STEP = 1200
MOST_STEPS = 8


def lines_of(world: World, steps: Sequence[Step]) -> list[str]:
    """Return the last steps, after the recipes that they name."""
    written = [as_json(step) for step in steps[-MOST_STEPS:]]
    used = [name for name in world.recipes if any(f"/{name}{end}" in "".join(written) for end in '"/')]
    lines = [f"recipe {name}: {as_json(world.recipes[name])}" for name in used]
    lines += [f"({len(steps) - MOST_STEPS} earlier steps)"] if len(steps) > MOST_STEPS else []
    return [line if len(line) <= LONGEST_STEP else f"{line[:LONGEST_STEP]}…" for line in lines + written]


def story(screen: Console, title: str, clause: Clause, lines: list[str], sides: Mapping[str, Any]) -> None:
    screen.print(printable(title), style="bold red")
    screen.print(f"  {clause.id} ({clause.level}): {clause.text}")
    for line in lines:
        screen.print(printable(f"  {line}"), style="cyan")
    table = Table()
    for name in sides:
        table.add_column(name, overflow="fold")
    table.add_row(*(Text(printable(text)) for text in excerpts(sides.values(), LONGEST_VALUE)))
    screen.print(table)


def excerpts(values: Iterable[Any], length: int) -> list[str]:
    """Write values as JSON, and cut long ones to the part where they begin to differ."""
    texts = [json.dumps(value, ensure_ascii=False, sort_keys=True, default=sorted) for value in values]
    alike = len(commonprefix(texts))  # noqa: RUF071  These are not paths.
    start = max(0, alike - length // 3) if max(map(len, texts)) > length else 0
    return [
        ("…" if start else "") + text[start : start + length] + ("…" if text[start + length :] else "")
        for text in texts
    ]


def findings(screen: Console, found: Iterable[Finding], folder: Path) -> None:
    """Tell the smallest finding of each aspect in full, and name the other areas that have it."""
    groups: defaultdict[str, list[Finding]] = defaultdict(list)
    for each in sorted(found, key=lambda each: (not each.sighting.blamed, len(as_json(each.steps)))):
        groups[each.kind.aspect].append(each)
    for first, *others in groups.values():
        seen = first.sighting
        sides = {OURS: seen.ours, THEIRS: seen.theirs}
        sides |= {} if seen.expected is None else {"the scenario calls for": seen.expected}
        title = f"{first.kind.area}: {seen.words or seen.aspect}"
        story(screen, title, first.clause, lines_of(first.world, first.steps), sides)
        screen.print(printable(f"  {_blame(first)}: {folder / first.file_name}"))
        for each in others:
            screen.print(
                printable(f"  {_blame(each)} in {each.kind.area}: {folder / each.file_name}"), style="dim"
            )
        screen.print()


def noise(screen: Console, sightings: Iterable[Sighting]) -> None:
    for each in sightings:
        ours, theirs = excerpts([each.ours, each.theirs], LONGEST_NOISE)
        line = f"  Seen, but not again: {each.area}: {each.aspect}: {ours} against {theirs}"
        screen.print(printable(line), style="dim")


def _blame(finding: Finding) -> str:
    caveat = "" if finding.replays else " (only after earlier scenarios, so `replay` may pass)"
    if not (blamed := finding.sighting.blamed):
        return f"They differ{caveat}"
    return f"{blamed} {'break' if blamed == BOTH else 'breaks'} {finding.clause.id}{caveat}"
