"""`live`: judge a router on real Ollama, real MCP tools, the real Claude Code CLI and real clients."""

import os
import signal
from pathlib import Path
from typing import Any

import click
import httpx

from .. import files
from ..contract import DEFAULT_PROFILE
from ..live import FOLDER
from ..live.prerequisites import Missing, Prerequisites, usual_cache
from ..real_clients import AREA as CLIENTS
from ..reports.text import printable
from ..verdict.ids import LIVE, CaseId
from ..verdict.renamed import public_id
from . import options
from .run import run

PARTS = ("ollama", "mcp", "claude", "clients", "coding")
"""A part's cases are in the files whose names start with test_ and its name."""
_ON_REQUEST = {"clients", "coding"}
"""woollama does not promise that these clients work, so a run of its profile leaves them out."""

# One Ollama holds one context size at a time, so the cases run one by one.
_LEFT_OUT = ("workers", "recordings", "timeout", "model")
_SHARED = [option for option in run.params if option.name not in _LEFT_OUT]


def _files(part: str) -> list[Path]:
    return sorted(FOLDER.glob(f"test_{part}*.py"))


def _holds(part: str, case: str) -> bool:
    """Tell whether a case belongs to this part.

    The source is searched, because no case has been loaded yet.
    """
    function = "test_" + CaseId.parse(public_id(case)).name.removeprefix(LIVE).replace("-", "_")
    return any(f"def {function}(" in path.read_text("utf-8") for path in _files(part))


def _usual_parts(asked: dict[str, Any]) -> list[str]:
    by_clause = any(id.startswith("CLIENT-") for id in asked["clauses"])
    wants_clients = by_clause or {"all", CLIENTS} & set(asked["profiles"])
    return [part for part in PARTS if wants_clients or part not in _ON_REQUEST]


@click.command(params=_SHARED)
@click.option(
    "--timeout",
    "timeout",
    type=options.SECONDS,
    default=300,
    metavar="SECONDS",
    help="How long to wait for an answer, a model's loading included.  [default: 300]",
)
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Only this part. Repeatable.")
@click.option("--ollama", metavar="URL", callback=options.http_url, help="Use this Ollama, and start none.")
@click.option(
    "--model",
    metavar="NAME",
    help="A model of --ollama that can call tools, or --url's id for the fake provider's model m.",
)
@click.option("--install", is_flag=True, help="Download what is missing into the cache.")
def live(
    only: tuple[str, ...], ollama: httpx.URL | None, model: str | None, install: bool, **asked: Any
) -> None:
    """Judge a router on real backends. Exits as `run` does, and with 2 if a prerequisite is missing."""
    is_woollama_style = asked["url"] is None and not asked["gateway_file"]
    if not is_woollama_style:
        # The other parts give the router a config of woollama's.
        if ollama or not set(only) <= {"clients", "mcp"}:
            raise click.UsageError("with --gateway or --url, only the parts `clients` and `mcp` can run")
        only, asked["model"], model = only or ("clients",), model, None
    if bool(ollama) != bool(model):
        raise click.UsageError("--ollama and --model go together")
    url = str(ollama).rstrip("/").removesuffix("/v1") if ollama else None
    named = [part for part in PARTS if any(_holds(part, case) for case in asked["cases"])]
    parts = dict.fromkeys(only or named or _usual_parts(asked))
    # A file's whole name is needed, because the name of another part's case may begin in the same way.
    in_parts = " or ".join(path.name for part in parts for path in _files(part))
    if only or not (named or len(parts) == len(PARTS)):
        asked["expression"] = f"({in_parts}) and ({asked['expression']})" if asked["expression"] else in_parts
    if is_woollama_style and not (asked["profiles"] or asked["clauses"] or asked["cases"]):
        asked["profiles"] = (DEFAULT_PROFILE, "fakes", *([CLIENTS] if _ON_REQUEST & parts.keys() else []))

    prerequisites, missing = Prerequisites(usual_cache(), install, url, model), []
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    with prerequisites.running:
        for part in parts:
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
