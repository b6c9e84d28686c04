"""Measures the suite on bugs that were written by someone who had seen neither the cases nor the oracle.

The folder holds TOML files with one table for each bug:

    [drops-the-last-delta]
    description = "The last piece of a streamed answer is lost."
    edits = [["providers/relay.py", "the old text, which occurs once in that file", "the new text"]]

Only a first try counts. Each result is written down at once, and a later run never tries that bug again.
"""

import hashlib
from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, TypeAlias

import click
import msgspec
from msgspec import Struct

from .bisection import Caught, by_diff, by_run
from .builds import Edit, build, catalogue, edited, packed

Outcome: TypeAlias = Literal["caught by run", "caught by diff", "passed run", "survived", "crashed", "unfit"]


class BlindBug(Struct):
    description: str
    edits: list[Edit]

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self.edits)).hexdigest()[:16]


class Result(Struct):
    name: str
    digest: str
    """A digest of the bug's edits. It shows whether the bug was changed after its first try."""
    outcome: Outcome
    detail: str = ""


Bugs: TypeAlias = dict[str, BlindBug]


def _texts(bugs: Bugs) -> dict[str, str]:
    return edited(edit for bug in bugs.values() for edit in bug.edits)


def misfit(bugs: Bugs) -> str:
    """Say why these bugs cannot be in one build, if they cannot."""
    try:
        _texts(bugs)
    except ValueError as error:
        return str(error)
    return ""


def grouped(bugs: Bugs) -> list[Bugs]:
    """Pack the bugs into few builds, in which no two edit the same text."""
    return packed(bugs, lambda group: not misfit(group))


def summary(results: list[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    caught = counts["caught by run"] + counts["caught by diff"]
    return (
        f"{caught} of {caught + counts['survived']} caught at the first try: "
        f"{counts['caught by run']} by run, {counts['caught by diff']} by diff. "
        f"Not counted: {counts['crashed']} crashed, {counts['unfit']} did not fit"
    )


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--results",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where results are kept, one a line.  [default: FOLDER/results.jsonl]",
)
@click.option("--seconds", default=60.0, show_default=True, help="How long `diff` looks for the survivors.")
def blind(folder: Path, path: Path | None, seconds: float) -> None:
    """Try an outsider's bugs on `run` and then on `diff`. Run it again to go on after an interruption."""
    if not (bugs := catalogue(folder.glob("*.toml"), BlindBug)):
        raise click.ClickException(f"there is no TOML file with a bug in {folder}")
    ledger = path or folder / "results.jsonl"
    earlier = msgspec.json.Decoder(Result).decode_lines(ledger.read_bytes() if ledger.exists() else b"")
    results = {each.name: each for each in earlier if each.name in bugs and each.outcome != "unfit"}
    if changed := [name for name, result in results.items() if result.digest != bugs[name].digest]:
        raise click.ClickException(f"{changed[0]} has changed since its first try, which {ledger} records")

    def record(name: str, outcome: Outcome, detail: str = "") -> None:
        results[name] = Result(name, bugs[name].digest, outcome, detail)
        with ledger.open("ab") as file:
            file.write(msgspec.json.encode(results[name]) + b"\n")

    def record_catch(caught: Caught, outcome: Outcome) -> None:
        bug, check, failed = caught
        record(bug, "crashed" if failed.crash else outcome, f"{check}: {failed.crash or failed.reason}")

    def build_with(names: list[str]) -> AbstractContextManager[str]:
        return build(_texts({name: bugs[name] for name in names}))

    def passed_run() -> Bugs:
        return {name: bugs[name] for name in results if results[name].outcome == "passed run"}

    for name, bug in bugs.items():
        if name not in results and (why := misfit({name: bug})):
            record(name, "unfit", why)
    for group in grouped({name: bug for name, bug in bugs.items() if name not in results}):
        for caught in by_run(list(group), build_with):
            record_catch(caught, "caught by run")
        for name in sorted(group.keys() - results.keys()):
            record(name, "passed run")
    for group in grouped(passed_run()):
        for caught in by_diff(list(group), build_with, seconds):
            record_catch(caught, "caught by diff")
    for name in passed_run():
        record(name, "survived")
    for name in bugs:
        click.echo(f"{name:48} {results[name].outcome:14} {results[name].detail[:160]}".rstrip())
    click.echo(summary(list(results.values())))
