"""Measures the suite on bugs that were written by someone who had seen neither the cases nor the oracle.

The folder holds TOML files with one table for each bug:

    [drops-the-last-delta]
    description = "The last piece of a streamed answer is lost."
    edits = [["providers/relay.py", "the old text, which occurs once in that file", "the new text"]]

A whole run for each bug would take hours. So one build gets many bugs at once, and the suite runs on that.
Whatever fails there is tried on each half of the bugs, and so on down to builds with one bug. A bug is
caught only by a check that fails on its own build, and that the unchanged reference passes. Two bugs may hide
each other, so the figure can be too low but not too high.

Only a first try counts. Each result is written down at once, and a later run never tries that bug again.
"""

import hashlib
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import click
import msgspec
from msgspec import Struct

from woollama_conformance.contract.claim import Claim
from woollama_conformance.plugin.plan import Plan
from woollama_conformance.runner import Run, launching
from woollama_conformance.verdict.ids import CaseId
from woollama_conformance.verdict.results import Case

from .builds import Edit, build, catalogue, compared, edited, judged, replayed
from .mutants import GAVE_UP
from .trials import crash_in, in_a_new_process, only_files_of

Outcome: TypeAlias = Literal["caught by run", "caught by diff", "passed run", "survived", "crashed", "unfit"]
TIMEOUT, START_TIMEOUT = 30, 120
"""In seconds. They are long, so that a busy machine does not pass for a router that hangs."""
_TIMEOUTS = "--timeout", str(TIMEOUT), "--start-timeout", str(START_TIMEOUT)


class BlindBug(Struct):
    description: str
    edits: list[Edit]

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self.edits)).hexdigest()[:16]


class Result(Struct):
    name: str
    digest: str
    """Of the bug's edits, which shows whether it was changed after its first try."""
    outcome: Outcome
    detail: str = ""


class Failed(NamedTuple):
    reason: str
    crash: str = ""
    timed_out: bool = False


Bugs: TypeAlias = dict[str, BlindBug]
Failures: TypeAlias = dict[str, Failed]
"""By check, which is the id of a case or the path of a scenario that `diff` saved."""
Checker: TypeAlias = Callable[[str, list[str]], Failures]
"""Tries these checks on the router that a command starts."""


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
    groups: list[Bugs] = []
    for name, bug in bugs.items():
        group = next((group for group in groups if not misfit(group | {name: bug})), None)
        if group is None:
            groups.append(group := {})
        group[name] = bug
    return groups


def _failures(cases: list[Case]) -> Failures:
    return {
        id: Failed(
            failure.reason,
            crash_in(failure.stdout + failure.stderr, failure),
            failure.hung or bool(GAVE_UP.search(failure.reason)),
        )
        for case in cases
        if (failure := case.failure)
        for id in failure.seen_in or [case.id]
    }


def _run(command: str, ids: list[str]) -> Failures:
    with launching(command, TIMEOUT, START_TIMEOUT) as launch:
        run = Run(Plan(launch=launch, claim=Claim.of(["all"]), cases=ids))
        run.execute(options=only_files_of(CaseId.parse(id).clause for id in ids))
    if run.broken:
        raise click.ClickException(run.stopped)
    return _failures([*run.findings.values(), *run.cases.values()])


def failing_cases(command: str, ids: list[str]) -> Failures:
    return in_a_new_process(_run, command, ids)


def failing_scenarios(command: str, paths: list[str]) -> Failures:
    output = replayed(command, *paths, *_TIMEOUTS)
    return {
        path: Failed(aspect, aspect * aspect.startswith("crashes"), aspect.startswith("hangs"))
        for path, aspect in re.findall(r"^FAILED (\S+): (.*)", output, re.MULTILINE)
    }


def _tried(bugs: Bugs, checks: list[str], checker: Checker) -> Failures:
    with build(_texts(bugs)) as command:
        return checker(command, checks) if checks else {}


def culprits(bugs: Bugs, checks: list[str], checker: Checker) -> Iterator[tuple[str, str, Failed]]:
    """Yield each bug that fails one of the checks alone, with that check and its failure."""
    failures = _tried(bugs, checks, checker)
    if failures and len(bugs) > 1:
        pairs = list(bugs.items())
        halves = dict(pairs[: len(pairs) // 2]), dict(pairs[len(pairs) // 2 :])
        with ThreadPoolExecutor() as threads:
            for found in threads.map(lambda half: list(culprits(half, list(failures), checker)), halves):
                yield from found
        return
    for check, failed in sorted(failures.items(), key=lambda each: (bool(each[1].crash), each[1].timed_out)):
        if not failed.timed_out or _tried(bugs, [check], checker):
            yield next(iter(bugs)), check, failed
            return


def _caught(bugs: Bugs, checks: list[str], checker: Checker, outcome: Outcome) -> Iterator[Result]:
    unsound = _tried({}, checks, checker)
    click.echo(
        f"{len(bugs)} bugs in one build fail {len(checks)} checks. The reference fails {sorted(unsound)}."
    )
    for name, check, failed in culprits(bugs, [each for each in checks if each not in unsound], checker):
        detail = f"{check}: {failed.crash or failed.reason}"
        yield Result(name, bugs[name].digest, "crashed" if failed.crash else outcome, detail)


def by_run(bugs: Bugs) -> Iterator[Result]:
    with build(_texts(bugs)) as command:
        report = judged(command, "--profile", "all", "--strict", f"-n{os.cpu_count() or 1}", *_TIMEOUTS)
    if report.verdict == "no verdict":
        raise click.ClickException(f"no verdict on the build with {', '.join(bugs)}:\n{report.stopped}")
    left = dict(bugs)
    for result in _caught(bugs, list(_failures(report.cases)), failing_cases, "caught by run"):
        del left[result.name]
        yield result
    yield from (Result(name, bug.digest, "passed run") for name, bug in left.items())


def by_diff(bugs: Bugs, length: list[str]) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        with build(_texts(bugs)) as command:
            done = compared(command, *length, "--seed", "1", "--out", folder, *_TIMEOUTS)
        if done.returncode not in (0, 1):
            raise click.ClickException(f"diff gave no verdict:\n{done.stdout}{done.stderr}")
        click.echo(done.stdout[done.stdout.rfind("\n\n") + 1 :].strip())
        left = dict(bugs)
        for result in _caught(
            bugs, list(map(str, Path(folder).iterdir())), failing_scenarios, "caught by diff"
        ):
            del left[result.name]
            yield result
    yield from (Result(name, bug.digest, "survived") for name, bug in left.items())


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
@click.option("--scenarios", type=click.IntRange(1), help="On a busy machine, give `diff` so many instead.")
def blind(folder: Path, path: Path | None, seconds: float, scenarios: int | None) -> None:
    """Try an outsider's bugs on `run` and then on `diff`. Run it again to go on after an interruption."""
    if not (bugs := catalogue(folder.glob("*.toml"), BlindBug)):
        raise click.ClickException(f"there is no TOML file with a bug in {folder}")
    ledger = path or folder / "results.jsonl"
    earlier = msgspec.json.Decoder(Result).decode_lines(ledger.read_bytes() if ledger.exists() else b"")
    results = {each.name: each for each in earlier if each.name in bugs and each.outcome != "unfit"}
    if changed := [name for name, result in results.items() if result.digest != bugs[name].digest]:
        raise click.ClickException(f"{changed[0]} has changed since its first try, which {ledger} records")

    def record(result: Result) -> None:
        results[result.name] = result
        with ledger.open("ab") as file:
            file.write(msgspec.json.encode(result) + b"\n")

    for name, bug in bugs.items():
        if name not in results and (why := misfit({name: bug})):
            record(Result(name, bug.digest, "unfit", why))
    for group in grouped({name: bug for name, bug in bugs.items() if name not in results}):
        for result in by_run(group):
            record(result)
    length = ["--scenarios", str(scenarios)] if scenarios else ["--seconds", str(seconds)]
    for group in grouped({name: bugs[name] for name in results if results[name].outcome == "passed run"}):
        for result in by_diff(group, length):
            record(result)
    for name in bugs:
        click.echo(f"{name:48} {results[name].outcome:14} {results[name].detail[:160]}".rstrip())
    click.echo(summary(list(results.values())))
