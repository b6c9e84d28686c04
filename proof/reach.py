"""Measures how much of the reference the cases reach from outside, and which cases reach each line."""

import json
import shlex
import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import click
import coverage

from woollama_conformance.commands import options
from woollama_conformance.contract.claim import Claim
from woollama_conformance.plugin.plan import Plan
from woollama_conformance.runner import Run, launching

from . import under_coverage
from .builds import PACKAGE, ROOT
from .under_coverage import FOLDER

MEASURED = FOLDER / PACKAGE.relative_to(ROOT)
"""The copy that was measured. Its line numbers stay valid while the reference is changed."""
LIBRARY_ONLY = ("__init__.py", "library.py", "lm/frames.py", "lm/stage.py")
"""Modules that serve programs which use the reference as a library, and no request."""
TIMEOUT, START_TIMEOUT = 30, 90


def measure(workers: int, selection: Sequence[str]) -> Run:
    shutil.rmtree(FOLDER, ignore_errors=True)
    shutil.copytree(PACKAGE, MEASURED)
    (FOLDER / "examples").symlink_to(ROOT / "examples")
    command = shlex.join(
        ["env", f"PYTHONPATH={MEASURED.parent}", sys.executable, "-P", under_coverage.__file__]
    )
    with launching(command, TIMEOUT, START_TIMEOUT) as launch:
        run = Run(Plan(launch=launch, claim=Claim.of(["all"])))
        run.execute(workers, ["-p", under_coverage.__name__, *selection])
    return run


def measured() -> coverage.Coverage:
    result = coverage.Coverage(FOLDER / "data", branch=True, config_file=False, source=[str(MEASURED)])
    result.load()
    return result


@cache
def sandboxes() -> dict[str, list[str]]:
    """Return the ids of the cases that ran in each sandbox."""
    return {path.name: path.read_text("utf-8").splitlines() for path in FOLDER.glob("*.cases")}


def cases_by_line(file: str) -> dict[int, set[str]]:
    found: dict[int, set[str]] = defaultdict(set)
    for line, contexts in measured().get_data().contexts_by_lineno(str(MEASURED / file)).items():
        for context in contexts:
            found[line].update([context] if "/" in context else sandboxes().get(context, []))
    return found


def _totals(result: coverage.Coverage, omit: list[str]) -> str:
    share = result.json_report(omit=omit, outfile=str(FOLDER / "totals.json"))
    totals = json.loads((FOLDER / "totals.json").read_bytes())["totals"]
    lines = "{covered_lines} of {num_statements} statements, {covered_branches} of {num_branches} branches"
    return f"{share:.1f}% ({lines.format_map(totals)})"


@click.command()
@click.option("-k", "expression", metavar="EXPR", help="Only cases whose names match, as in pytest.")
@click.option("-n", "workers", type=click.IntRange(0), default=options.default_workers, help="Cases at once.")
def reach(expression: str | None, workers: int) -> None:
    """Print the reference's branch coverage under the cases alone."""
    run = measure(workers, ["-k", expression] if expression else [])
    if run.broken:
        raise click.ClickException(run.stopped)
    result = measured()
    result.combine([str(FOLDER)])
    result.save()
    result.report(show_missing=True, skip_covered=True, precision=1)
    library = [str(MEASURED / file) for file in LIBRARY_ONLY]
    click.echo(f"From {len(run.cases)} cases, the whole package: {_totals(result, [])}")
    click.echo(f"Without {', '.join(LIBRARY_ONLY)}: {_totals(result, library)}")
    failed = [id for id, case in run.cases.items() if case.failure]
    for id in failed:
        click.echo(f"failed while measured: {id}")
    raise SystemExit(bool(failed))
