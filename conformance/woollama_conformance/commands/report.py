"""`report`: show saved reports."""

from pathlib import Path

import click

from .. import files
from ..reports import page, scoreboard, terminal
from ..reports.comparison import MOST_REPORTS, compare
from ..verdict.renamed import Successors
from ..verdict.results import Report
from . import options


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.FILE, metavar="A.json [B.json ...]")
@click.option("--case", "id", metavar="ID", help="Show only this case, in full.")
@click.option("--html", "html_file", type=options.FILE, help="Write a page too.")
@click.option("--markdown", "markdown_file", type=options.FILE, help="Write the scoreboard as Markdown too.")
def report(
    paths: tuple[Path, ...], id: str | None, html_file: Path | None, markdown_file: Path | None
) -> None:
    """Show a report that `run --json` wrote, or several side by side with a scoreboard."""
    if len(paths) > MOST_REPORTS:
        raise click.UsageError(f"at most {MOST_REPORTS} reports fit side by side")
    reports = [files.read(path, Report) for path in paths]
    # It is easy to type `--html A.json B.json` by mistake, which would overwrite a report.
    for option, path in ("--html", html_file), ("--markdown", markdown_file):
        if path and path.suffix == ".json":
            raise click.UsageError(f"{option} would overwrite {path}; give it the name of a page")
    comparison = compare([str(path) for path in paths], reports) if len(reports) > 1 else None
    # Write the files first, because printing ends the program if a pipe's reader, such as `head`, has exited.
    if html_file:
        files.write(html_file, page.of_comparison(comparison) if comparison else page.of_report(reports[0]))
    if markdown_file:
        files.write(markdown_file, scoreboard.markdown(reports))
    if id:
        _tell(id, reports)
    elif comparison:
        terminal.side_by_side(comparison)
    else:
        terminal.show(reports[0])
    terminal.name_files([path for path in (html_file, markdown_file) if path])


def _tell(id: str, reports: list[Report]) -> None:
    found = []
    for each in reports:
        wanted = {id, *Successors(case.id for case in each.cases).of(id)}
        found += [(case, each) for case in each.cases if case.id in wanted]
    if not found:
        raise files.NoVerdict(f"no report holds the case {id}")
    for case, each in found:
        terminal.tell(case, each)
