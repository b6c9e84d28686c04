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

Facts: TypeAlias = dict[tuple[str, str], dict[str, bool]]
"""For each place and outcome, the callers that came to that place, and whether each had that outcome."""
MOST_CALLERS = 5
"""A function with more callers is a general tool, and no caller is expected to use all of it."""
OF_EACH_CALLER = ("true", "false", "changing anything", "given several", "in conflict")
"""The outcomes that are wanted from each caller. The finer ones are wanted from any one of them."""
_TIMEOUTS = "--timeout", "30", "--start-timeout", "120"


def facts_in(log: Path, blocks: Iterable[str]) -> Facts:
    facts: Facts = {(place, REACHED): {} for place in blocks}
    for place, outcome, caller, happened in map(json.loads, set(log.read_bytes().splitlines())):
        callers = facts.setdefault((place, outcome), {})
        callers[caller] = happened or callers.get(caller, False)
    return facts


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
    """Return, for each place, the outcomes that no job had, and those that only some of its callers had.

    The second kind shows where a behaviour is tried on one path but not on its sibling. If `diff` ran, the
    outcomes that only `run` had are listed too.
    """
    gaps = defaultdict(list)
    for fact in sorted({fact for facts in by_job.values() for fact in facts}):
        place, outcome = fact
        seen = [each for facts in by_job.values() for each in facts.get(fact, {}).items()]
        callers = {caller for caller, _ in seen if caller}
        had_it = {caller for caller, happened in seen if happened}
        in_diff = by_job.get("diff", {}).get(fact)
        if not had_it:
            gaps[place].append(f"NEVER {outcome}")
        elif callers - had_it and len(callers) <= MOST_CALLERS and outcome in OF_EACH_CALLER:
            gaps[place].append(f"never {outcome} from {', '.join(sorted(callers - had_it))}")
        elif in_diff is not None and not any(in_diff.values()):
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
    seen = {job: {fact for fact in facts if any(facts[fact].values())} for job, facts in by_job.items()}
    shares = ", ".join(f"{len(each)} in {job}" for job, each in seen.items())
    click.echo(f"{len(set().union(*seen.values()))} of {len(wanted)} outcomes happened: {shares}")
