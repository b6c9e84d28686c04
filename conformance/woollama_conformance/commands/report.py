"""`report`: show saved reports."""

from pathlib import Path

import click

from .. import files
from ..reports import page, terminal
from ..reports.comparison import MOST_REPORTS, compare
from ..verdict.results import Report
from . import options


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.FILE, metavar="A.json [B.json ...]")
@click.option("--case", "id", metavar="ID", help="Show only this case, in full.")
@click.option("--html", "html_file", type=options.FILE, help="Write a page too.")
def report(paths: tuple[Path, ...], id: str | None, html_file: Path | None) -> None:
    """Show a report that `run --json` wrote, or several side by side, each held against the first."""
    if len(paths) > MOST_REPORTS:
        raise click.UsageError(f"at most {MOST_REPORTS} reports fit side by side")
    reports = [files.read(path, Report) for path in paths]
    # `--html A.json B.json` is an easy slip.
    if html_file and html_file.suffix == ".json":
        raise click.UsageError(f"--html would overwrite {html_file}; give it the name of a page")
    comparison = compare([str(path) for path in paths], reports) if len(reports) > 1 else None
    if id:
        found = [(case, each) for each in reports for case in each.cases if case.id == id]
        if not found:
            raise files.NoVerdict(f"no report holds the case {id}")
        for case, each in found:
            terminal.tell(case, each)
    elif comparison:
        terminal.side_by_side(comparison)
    else:
        terminal.show(reports[0])
    if html_file:
        files.write(html_file, page.of_comparison(comparison) if comparison else page.of_report(reports[0]))
