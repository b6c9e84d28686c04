"""Builds right routers that differ from the reference, and sees whether the suite blames one."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeAlias

import click
from msgspec import Struct

from woollama_conformance import files
from woollama_conformance.verdict.results import Report

from .builds import Edit, build, catalogue, edited, judged
from .tour import sights

HOOK = "        _announce(engine, sockets)\n"


class Variant(Struct, forbid_unknown_fields=True):
    sign: tuple[str, str]
    habit: str = ""
    edits: list[Edit] = []
    clashes: list[str] = []
    """Earlier variants that would undo or hide it."""

    def shows_in(self, seen: Mapping[str, str]) -> bool:
        stop, pattern = self.sign
        return bool(re.search(pattern, seen[stop], re.DOTALL))


Group: TypeAlias = dict[str, Variant]
"""Variants that share one build."""


def known() -> Group:
    return catalogue([Path(__file__).with_suffix(".toml")], Variant)


def grouped(variants: Group) -> list[Group]:
    """In few builds."""
    groups: list[Group] = []
    for name, variant in variants.items():
        group = next((group for group in groups if not group.keys() & variant.clashes), None)
        if group is None:
            groups.append(group := {})
        group[name] = variant
    return groups


def texts(group: Group) -> dict[str, str]:
    edits = [edit for variant in group.values() for edit in variant.edits]
    if habits := ", ".join(f"replies.{variant.habit}" for variant in group.values() if variant.habit):
        wrapping = (
            f"        from proof.habits import edge, replies\n        app = edge.Edge(app, [{habits}])\n"
        )
        edits.append(Edit("serving/router.py", HOOK, wrapping + HOOK))
    return {file: f"{text}\nfrom proof import habits\n" for file, text in edited(edits).items()}


def unseen(group: Group, command: str) -> list[str]:
    """The variants whose sign this router does not show."""
    seen = sights(command, (variant.sign[0] for variant in group.values()))
    return [name for name, variant in group.items() if not variant.shows_in(seen)]


def rows(group: Group, report: Report) -> Iterator[str]:
    *others, last = group
    yield from others
    yield f"{last:36}{report.summary.passed:>8}{report.summary.warned:>8}{report.summary.failed:>8}"
    for case in report.cases:
        if case.failure:
            yield f"    {case.level} {case.clause} {case.id}: {case.failure.reason}"
    if report.stopped:
        yield f"    {report.stopped}"


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
@click.option("--only", "patterns", multiple=True, metavar="GLOB", help="Only variants of such a name.")
@click.option("--together", is_flag=True, help="Put all variants that do not clash in one build.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A folder for the reports.")
def variants(options: tuple[str, ...], patterns: tuple[str, ...], together: bool, keep: Path | None) -> None:
    """Judge right routers that differ. OPTIONS go to `run`, in place of `--profile all`."""
    chosen = {n: v for n, v in known().items() if any(fnmatchcase(n, glob) for glob in patterns or ["*"])}
    click.echo(f"{'variant':36}{'passed':>8}{'warned':>8}{'failed':>8}")
    cleared = 0
    for group in grouped(chosen) if together else [{name: variant} for name, variant in chosen.items()]:
        with build(texts(group)) as command:
            if missing := unseen(group, command):
                raise click.ClickException(f"no sign of {', '.join(missing)}: mend it in variants.toml")
            report = judged(command, *(options or ["--profile", "all"]))
        click.echo("\n".join(rows(group, report)))
        cleared += len(group) * (report.verdict == "conforms")
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            files.write(keep / f"{next(iter(group))}.json", report)
    click.echo(f"{cleared} of {len(chosen)} variants pass every MUST")
    raise SystemExit(cleared < len(chosen) or not chosen)
