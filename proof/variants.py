"""Builds right routers that differ from the reference, and sees whether the suite blames one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeAlias

import click
from msgspec import Struct

from woollama_conformance import files
from woollama_conformance.verdict.results import Report

from .builds import Edit, build, catalogue, compared, edited, judged, packed
from .tour import observe


class Variant(Struct, forbid_unknown_fields=True):
    sign: tuple[str, str]
    rules: list[str] = []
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
    """Pack the variants into few builds, in which none clashes with another."""
    return packed(variants, lambda group: not any(group.keys() & each.clashes for each in group.values()))


def texts(group: Group) -> dict[str, str]:
    changed = edited(edit for variant in group.values() for edit in variant.edits)
    return {file: f"{text}\nfrom proof import quirks\n" for file, text in changed.items()}


def built(group: Group) -> AbstractContextManager[str]:
    rules = [f"proof.quirks.rules:{rule}" for variant in group.values() for rule in variant.rules]
    return build(texts(group), rules=rules)


def unseen(group: Group, command: str) -> list[str]:
    """Return the variants whose sign this router does not show. Such a variant would prove nothing."""
    seen = observe(command, (variant.sign[0] for variant in group.values()))
    return [name for name, variant in group.items() if not variant.shows_in(seen)]


def rows(group: Group, report: Report) -> Iterator[str]:
    *others, last = group
    yield from (f"{name:36}(in one build with the next)" for name in others)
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
@click.option("--diff", is_flag=True, help="Compare each with the reference instead. OPTIONS go to `diff`.")
def variants(
    options: tuple[str, ...], patterns: tuple[str, ...], together: bool, keep: Path | None, diff: bool
) -> None:
    """Judge right routers that differ. OPTIONS go to `run`, in place of `--profile all`."""
    chosen = {n: v for n, v in known().items() if any(fnmatchcase(n, glob) for glob in patterns or ["*"])}
    if not diff:
        click.echo(f"{'variant':36}{'passed':>8}{'warned':>8}{'failed':>8}")
    cleared = 0
    for group in grouped(chosen) if together else [{name: variant} for name, variant in chosen.items()]:
        with built(group) as command:
            if missing := unseen(group, command):
                raise click.ClickException(f"no sign of {', '.join(missing)}: fix it in variants.toml")
            if diff:
                done = compared(command, *options)
                click.echo(f"{', '.join(group)}\n{done.stdout}{done.stderr}")
                cleared += len(group) * (done.returncode == 0)
                continue
            report = judged(command, *(options or ["--profile", "all"]))
        click.echo("\n".join(rows(group, report)))
        cleared += len(group) * (report.verdict == "conforms")
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            files.write(keep / f"{next(iter(group))}.json", report)
    click.echo(
        f"{cleared} of {len(chosen)} variants {'agree with the reference' if diff else 'pass every MUST'}"
    )
    raise SystemExit(cleared < len(chosen) or not chosen)
