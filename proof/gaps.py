"""Lists the inputs that the suite never gives the reference. A bug that needs one of them is not caught."""

import json
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import click

from .builds import PACKAGE, build, compared, judged
from .probes import REACHED, probed
from .reach import LIBRARY_ONLY

Facts: TypeAlias = dict[tuple[str, str], bool]
"""For each place and outcome, whether it happened."""
_TIMEOUTS = "--timeout", "30", "--start-timeout", "120"


def facts_in(log: Path, blocks: Iterable[str]) -> Facts:
    facts = defaultdict(bool, {(place, REACHED): False for place in blocks})
    for place, outcome, happened in map(json.loads, log.read_bytes().splitlines()):
        facts[place, outcome] |= happened
    return dict(facts)


def watched(job: str, options: list[str], prefixes: tuple[str, ...]) -> Facts:
    """Run `run` or `diff` on a reference that has probes in the files with these prefixes."""
    files = [path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py")]
    with tempfile.NamedTemporaryFile() as log:
        sources = {
            file: probed(file, (PACKAGE / file).read_text("utf-8"), log.name)
            for file in files
            if file.startswith(prefixes or "") and file not in LIBRARY_ONLY
        }
        with build({file: text for file, (text, _) in sources.items()}) as command:
            if job == "run":
                report = judged(command, "--profile", "all", "--strict", *_TIMEOUTS, *options)
                failed = [case.id for case in report.cases if case.failure]
                click.echo(f"run: {report.verdict}. {report.stopped or ' '.join(failed)}")
            else:
                done = compared(command, *_TIMEOUTS, *options)
                click.echo(f"diff: {done.stdout}{done.stderr}")
        return facts_in(Path(log.name), (place for _, blocks in sources.values() for place in blocks))


def missing(by_job: dict[str, Facts]) -> dict[str, list[str]]:
    """Return, for each place, the outcomes that no job had. If `diff` ran, add those that only `run` had."""
    gaps = defaultdict(list)
    for fact in {fact: None for facts in by_job.values() for fact in facts}:
        place, outcome = fact
        if not any(facts.get(fact) for facts in by_job.values()):
            gaps[place].append(f"NEVER {outcome}")
        elif by_job.get("diff", {}).get(fact) is False:
            gaps[place].append(f"only in run: {outcome}")
    return gaps


def _position(place: str) -> tuple[str, int]:
    file, line, _ = place.split(":", 2)
    return file, int(line)


@click.command()
@click.argument("prefixes", nargs=-1)
@click.option(
    "--run", metavar="OPTIONS", help="Watch `run --profile all` with these options, which may be ''."
)
@click.option("--diff", metavar="OPTIONS", help="Watch `diff` with these options. With neither, both run.")
def gaps(prefixes: tuple[str, ...], run: str | None, diff: str | None) -> None:
    """List what never happens in the reference, or in its files that start so, such as `dialects/`."""
    jobs = {job: options for job, options in (("run", run), ("diff", diff)) if options is not None}
    by_job = {
        job: watched(job, shlex.split(options), prefixes)
        for job, options in (jobs or {"run": "", "diff": ""}).items()
    }
    found = missing(by_job)
    for place in sorted(found, key=_position):
        click.echo(f"{place}    <- {'; '.join(found[place])}")
    wanted = {fact for facts in by_job.values() for fact in facts}
    seen = {job: {fact for fact in facts if facts[fact]} for job, facts in by_job.items()}
    shares = ", ".join(f"{len(each)} in {job}" for job, each in seen.items())
    click.echo(f"{len(set().union(*seen.values()))} of {len(wanted)} outcomes happened: {shares}")
