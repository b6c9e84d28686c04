"""`live`: judge a router on real Ollama, real MCP tools and the real Claude Code CLI."""

import os
import signal
from pathlib import Path
from typing import Any

import click
import httpx

from .. import files
from ..contract import DEFAULT_PROFILE
from ..live import FOLDER
from ..live.prerequisites import Missing, Prerequisites
from ..reports.text import printable
from ..verdict.ids import LIVE, CaseId
from ..verdict.renamed import public_id
from . import options, targets
from .run import run

PARTS = ("ollama", "mcp", "claude")
"""A part's cases are in the files whose names start with test_ and its name."""

# One Ollama holds one context size at a time, so the cases run one by one.
_LEFT_OUT = ("workers", "recordings", "patience", *targets.FOR_OTHER_GATEWAYS)
_SHARED = [option for option in run.params if option.name not in _LEFT_OUT]


def _holds(part: str, case: str) -> bool:
    """Whether a case belongs to this part. It must be known before any case is loaded."""
    function = "test_" + CaseId.parse(public_id(case)).name.removeprefix(LIVE).replace("-", "_")
    return any(f"def {function}(" in path.read_text("utf-8") for path in FOLDER.glob(f"test_{part}*.py"))


@click.command(params=_SHARED)
@click.option(
    "--timeout",
    "patience",
    type=options.SECONDS,
    default=300,
    metavar="SECONDS",
    help="How long to wait for an answer, a model's loading included.  [default: 300]",
)
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Only this part. Repeatable.")
@click.option("--ollama", metavar="URL", callback=options.http_url, help="Use this Ollama, and start none.")
@click.option("--model", metavar="NAME", help="A model of that Ollama that can call tools.")
@click.option("--install", is_flag=True, help="Download what is missing into the cache.")
def live(
    only: tuple[str, ...], ollama: httpx.URL | None, model: str | None, install: bool, **asked: Any
) -> None:
    """Judge a router on real backends. Exits as `run` does, and with 2 if a prerequisite is missing."""
    if bool(ollama) != bool(model):
        raise click.UsageError("--ollama and --model go together")
    url = str(ollama).rstrip("/").removesuffix("/v1") if ollama else None
    named = [part for part in PARTS if any(_holds(part, case) for case in asked["cases"])]
    if only:
        in_parts = " or ".join(f"test_{part}" for part in only)
        asked["expression"] = f"({in_parts}) and ({asked['expression']})" if asked["expression"] else in_parts
    if not (asked["profiles"] or asked["clauses"] or asked["cases"]):
        asked["profiles"] = (DEFAULT_PROFILE, "fakes")

    cache = (
        Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "woollama-conformance"
    )
    prerequisites, missing = Prerequisites(cache, install, url, model), []
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    with prerequisites.running:
        for part in dict.fromkeys(only or named or PARTS):
            try:
                os.environ.update(getattr(prerequisites, part)())
            except Missing as error:
                missing.append(f"{part}: {error}")
        if missing:
            lines = [
                "nothing was run, since a prerequisite is missing.",
                *missing,
                "--only PART runs one part.",
            ]
            raise files.NoVerdict(printable("\n".join(lines)))
        called = ["live", *(["--ollama", url, "--model", model] if url else [])]
        click.get_current_context().invoke(run, **asked, workers=0, folder=FOLDER, called=called)
