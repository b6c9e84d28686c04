"""`record`: capture a real provider, or rewrite the goldens."""

import os
import shutil
from pathlib import Path
from typing import Any

import click
import httpx
from click.core import ParameterSource

from .. import files
from ..contract.claim import Claim
from ..plugin.golden import TRANSCRIPTS
from ..plugin.plan import Plan
from ..recording import Recording
from ..recording.capture import CannotRecord, capture, endpoint
from ..recording.probes import probes
from ..reports.text import printable
from ..runner import Run, launching
from ..target.sandbox import REFERENCE
from . import options


@click.command()
@click.argument("url", required=False, callback=options.http_url)
@click.option("--model", metavar="NAME", help="The model to ask, as the provider names it.")
@click.option("--key-env", metavar="VARIABLE", help="The environment variable that holds the provider's key.")
@click.option(
    "--request",
    "requests",
    multiple=True,
    type=options.FILE,
    help="A request body to send in place of the standard ones. Repeatable.",
)
@click.option("--note", default="", help="Words to keep in each recording, such as the provider's version.")
@click.option("--out", type=options.FOLDER, default="recordings", show_default=True, help="Where to write.")
@options.profiles
@click.pass_context
def record(context: click.Context, /, url: httpx.URL | None, profiles: tuple[str, ...], **asked: Any) -> None:
    """Record the provider at URL, which is its base URL or Ollama's /api/chat.

    With no URL, rewrite the goldens from the reference, or those of each --profile.
    """
    if url:
        record_provider(url, **asked)
    elif any(context.get_parameter_source(name) is not ParameterSource.DEFAULT for name in asked):
        raise click.UsageError("name the URL of the provider to record")
    else:
        record_goldens(profiles)


def record_provider(
    url: httpx.URL, model: str | None, key_env: str | None, requests: tuple[Path, ...], note: str, out: Path
) -> None:
    key = os.environ.get(key_env, "").strip() if key_env else ""
    # Neither name nor value is shown, in case the key itself was given for the name.
    if key_env and not (key and key.isascii() and key.isprintable()):
        raise click.UsageError("--key-env must name an environment variable that is set to a key")
    if requests:
        bodies = {
            path.stem: files.read(path, dict) | ({"model": model} if model else {}) for path in requests
        }
    elif model:
        bodies = probes(endpoint(url)[1], model)
    else:
        raise click.UsageError("name the model to ask, with --model")

    for position, (name, body) in enumerate(bodies.items()):
        try:
            recording = capture(url, body, key)
        except CannotRecord as error:
            raise files.NoVerdict(printable(f"{name} was not recorded: {error}")) from None
        # A wrong URL, key or model must not replace good recordings with a set of refusals.
        if not (position or requests or recording.answer.finish):
            why = f"{_summary(recording)}\nCheck the URL (it usually ends in /v1), --model and --key-env."
            raise files.NoVerdict(printable(f"nothing was recorded, since the first request got {why}"))
        recording.note = note
        files.write(out / f"{name}.json", recording)
        click.echo(printable(f"{out / name}.json: {_summary(recording)}"))


def _summary(recording: Recording) -> str:
    answer = recording.answer
    ending = answer.finish or f"a failure: {answer.error or ''.join(recording.chunks)[:100]!r}"
    return f"{recording.status}, {len(recording.chunks)} chunk(s), {ending}"


def record_goldens(profiles: tuple[str, ...], destination: Path = TRANSCRIPTS) -> None:
    """Rewrite the goldens from the reference.

    They are written to a draft, which replaces them only if all their cases pass.
    """
    with launching(REFERENCE) as launch:
        draft = Path(launch.scratch) / "transcripts"
        draft.mkdir()
        run = Run(Plan(launch=launch, claim=Claim.of(profiles or ["all"]), transcripts=str(draft)))
        run.execute(options=["--snapshot-update", "--snapshot-no-cleanup", "-m", "golden"])
        failures = [f"{c.id}: {c.failure.reason}" for c in (run.cases | run.findings).values() if c.failure]
        if failures or run.stopped or not run.cases:
            raise click.ClickException(
                printable("\n".join(["No golden was changed.", run.stopped, *failures]))
            )
        # Only a run of every case can tell which goldens have no owner left.
        if not profiles:
            shutil.rmtree(destination)
        shutil.copytree(draft, destination, dirs_exist_ok=True)
        click.echo(f"Recorded {len(list(draft.rglob('*.txt')))} goldens in {destination}")
