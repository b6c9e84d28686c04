"""Measures the suite on bugs that were written by someone who had seen neither the cases nor the oracle.

The folder holds TOML files with one table for each bug:

    [drops-the-last-delta]
    description = "The last piece of a streamed answer is lost."
    edits = [["providers/relay.py", "the old text, which occurs once in that file", "the new text"]]

Only a first try counts. So each result is written down at once, and a later run never tries that bug again.
"""

import hashlib
import os
import re
from collections import Counter
from pathlib import Path
from typing import Literal, TypeAlias

import click
import msgspec
from msgspec import Struct

from woollama_conformance.verdict.results import Case

from .builds import Edit, build, catalogue, compared, edited, judged
from .trials import crash_in

Outcome: TypeAlias = Literal[
    "caught by run", "caught by diff", "survived", "crashed", "did not start", "unfit"
]
_CLAUSE = re.compile(r"\b[A-Z]{3,}-\d+\b")


class BlindBug(Struct):
    description: str
    edits: list[Edit]


class Result(Struct):
    name: str
    digest: str
    """Of the bug's edits, which shows whether it was changed after its first try."""
    outcome: Outcome
    clause: str = ""
    detail: str = ""


def _digest(bug: BlindBug) -> str:
    return hashlib.sha256(msgspec.json.encode(bug.edits)).hexdigest()[:16]


def _crash(case: Case) -> str:
    return crash_in(case.failure.stdout + case.failure.stderr, case.failure) if case.failure else ""


def _passes_alone(case: Case) -> bool:
    """Tell whether the unchanged reference passes a case. If it does not, that failure shows nothing."""
    with build({}) as command:
        ids = (case.failure and case.failure.seen_in[:1]) or [case.id]
        return judged(command, "--profile", "all", "--strict", "-n0", "--case", *ids).verdict == "conforms"


def trial(bug: BlindBug, selection: list[str], seconds: float) -> tuple[Outcome, str, str]:
    """Return the outcome, the clause that caught the bug, and a detail."""
    try:
        texts = edited(bug.edits)
    except ValueError as misfit:
        return "unfit", "", str(misfit)
    with build(texts) as command:
        report = judged(command, *selection, "--strict", "-x", f"-n{os.cpu_count() or 1}")
        if report.verdict == "no verdict":
            return "did not start", "", report.stopped
        if failed := [case for case in report.cases if case.failure]:
            case = min(failed, key=lambda case: bool(_crash(case)))
            if not _passes_alone(case):
                raise click.ClickException(
                    f"the unchanged reference fails {case.id}, so nothing can be measured"
                )
            detail = _crash(case) or (case.failure.reason if case.failure else "")
            return "crashed" if _crash(case) else "caught by run", case.clause, f"{case.id}: {detail}"
        done = compared(command, "--seconds", str(seconds), "--seed", "1", "-x")
    if done.returncode == 0:
        return "survived", "", ""
    if done.returncode != 1:
        raise click.ClickException(f"diff gave no verdict:\n{done.stdout}{done.stderr}")
    clause = match[0] if (match := _CLAUSE.search(done.stdout)) else ""
    crash = crash_in(done.stdout)
    return "crashed" if crash else "caught by diff", clause, crash or done.stdout


def summary(results: list[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    caught = counts["caught by run"] + counts["caught by diff"]
    return (
        f"{caught} of {caught + counts['survived']} caught at the first try: "
        f"{counts['caught by run']} by run, {counts['caught by diff']} by diff. Not counted: "
        f"{counts['crashed']} crashed, {counts['did not start']} did not start, {counts['unfit']} did not fit"
    )


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--results",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where results are kept, one a line.  [default: FOLDER/results.jsonl]",
)
@click.option("--seconds", default=60.0, show_default=True, help="How long `diff` looks for a survivor.")
@click.option("--profile", default="all", show_default=True, help="What `run` judges.")
def blind(folder: Path, path: Path | None, seconds: float, profile: str) -> None:
    """Try an outsider's bugs on `run` and then on `diff`. Run it again to go on after an interruption."""
    if not (bugs := catalogue(folder.glob("*.toml"), BlindBug)):
        raise click.ClickException(f"there is no TOML file with a bug in {folder}")
    path = path or folder / "results.jsonl"
    earlier = msgspec.json.Decoder(Result).decode_lines(path.read_bytes() if path.exists() else b"")
    results = {result.name: result for result in earlier if result.outcome != "unfit"}
    for name, bug in bugs.items():
        if name not in results:
            results[name] = Result(name, _digest(bug), *trial(bug, ["--profile", profile], seconds))
            with path.open("ab") as file:
                file.write(msgspec.json.encode(results[name]) + b"\n")
        if (result := results[name]).digest != _digest(bug):
            raise click.ClickException(f"{name} has changed since its first try, which {path} records")
        detail = result.detail.strip().partition("\n")[0][:160]
        click.echo(f"{name:48} {result.outcome:14} {result.clause:11} {detail}".rstrip())
    click.echo(summary([results[name] for name in bugs]))
