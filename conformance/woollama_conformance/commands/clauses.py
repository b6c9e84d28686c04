"""`clauses`: read the contract."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import click
from rich.table import Table

from ..contract import AREAS, CLAUSES, PROFILES, SOURCES, Clause, claimed_areas
from ..reports.terminal import console
from . import options

PREFACE = """\
# The contract

<!-- Written by `nox -s docs` from conformance/woollama_conformance/contract. Edit the clauses there. -->

A broken MUST fails the run. A broken SHOULD warns, and fails under `--strict`. Where sources disagree, public
protocols come first, then the rule of no silent loss, then woollama's interface. What correct routers may do
differently is not asserted: wording, id formats, key order, extra fields, where deltas are cut, line endings,
comments, and how a tool's name is spelled on the wire.

Each area names the narrowest profile that claims it: `gateway` is what any OpenAI-compatible gateway owes,
`woollama` adds what woollama documents, and `all` adds what only the reference offers so far.

**No silent loss** means that a failure never looks like success, and that a field which changes the answer is
honoured or refused by name.
"""


def clause_or_area(text: str) -> str:
    return text if text in AREAS or text in PROFILES else options.successors_of(options.known_clause(text))[0]


@click.command()
@click.argument("id", required=False, type=clause_or_area, metavar="[ID|AREA]")
@options.profiles
@click.option("--markdown", is_flag=True, help="Print the contract as a page.")
def clauses(id: str | None, profiles: tuple[str, ...], markdown: bool) -> None:
    """List the contract's clauses or an area's, or show one with its source."""
    if id and id not in CLAUSES:
        profiles += (id,)
        id = None
    areas = claimed_areas(profiles or ["all"])
    chosen = [clause for clause in CLAUSES.values() if clause.area in areas]
    if id:
        clause = CLAUSES[id]
        click.echo(f"{id} ({clause.level}, area {clause.area}, profile {AREAS[clause.area].profile})")
        click.echo(f"{clause.text}\nSource: {clause.citation}")
    elif markdown:
        click.echo("\n".join(page(chosen)))
    else:
        for name, group in groupby(chosen, lambda clause: clause.area):
            table = Table(box=None, show_header=False)
            for clause in group:
                table.add_row(clause.id, clause.level, clause.text)
            console().print(f"\n{name}: {AREAS[name].title} (profile {AREAS[name].profile})", style="bold")
            console().print(table, soft_wrap=False)


def page(chosen: Sequence[Clause]) -> Iterator[str]:
    yield PREFACE.rstrip()
    for name, group in groupby(chosen, lambda clause: clause.area):
        yield f"\n## {name}\n\n{AREAS[name].title}. Profile `{AREAS[name].profile}`.\n"
        yield "| Clause | Level | Requirement | Source |\n|---|---|---|---|"
        for clause in group:
            source = SOURCES[clause.source]
            title = f"[{source.title}]({source.url})" if source.url else source.title.partition(":")[0]
            cells = [clause.id, clause.level, clause.text, ", ".join(filter(None, [title, clause.section]))]
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
