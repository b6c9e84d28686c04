"""Options that several commands share."""

import os
import shutil
import sysconfig
from contextlib import suppress
from pathlib import Path

import click
import httpx

from ..contract import AREAS, CLAUSES, FEATURES, PROFILES
from ..verdict.renamed import Successors

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
SECONDS = click.FloatRange(0, 3600, min_open=True)
MOST_WORKERS = 8


def http_url(context: click.Context, parameter: click.Parameter, text: str | None) -> httpx.URL | None:
    """Parse an option as an HTTP URL. The error does not quote the URL, because it may hold a key."""
    if text is None:
        return None
    with suppress(httpx.InvalidURL):
        if (url := httpx.URL(text)).scheme in ("http", "https") and url.host:
            return url
    raise click.BadParameter("it must be a URL that starts with http:// or https://")


def known_clause(text: str) -> str:
    """Accept the id of a clause, or of an earlier one that has been merged into others."""
    id = text.upper()
    if id in CLAUSES:
        return id
    if not (successors := successors_of(id)):
        raise ValueError(f"there is no clause {text}; `woollama-conformance clauses` lists them")
    click.echo(f"{id} is now part of {' and '.join(successors)}.", err=True)
    return id


def successors_of(clause: str) -> list[str]:
    """Return the clauses of today that stand for this one."""
    return [id for id in Successors([]).of_clause(clause) if id in CLAUSES]


def own_command() -> str:
    """Return the command that runs this program again.

    Under nox, or from a venv that is not active, that is a full path.
    """
    name = "woollama-conformance"
    script = Path(sysconfig.get_path("scripts")) / name
    return str(script) if script.exists() and shutil.which(name) != str(script) else name


def default_workers() -> int:
    """Return two workers for each core and one more, because cases spend over half of their time waiting."""
    return min(2 * (os.cpu_count() or 1) + 1, MOST_WORKERS)


profiles = click.option(
    "--profile",
    "profiles",
    multiple=True,
    type=click.Choice([*PROFILES, *AREAS]),
    metavar="NAME",
    help=f"What the router claims: {', '.join(PROFILES)}, or an area. Repeatable.  "
    "[default: woollama, or what its file lists]",
)
features = click.option(
    "--feature",
    "features",
    multiple=True,
    type=click.Choice(list(FEATURES)),
    metavar="NAME",
    help="One more feature that the router claims, such as client.responses. Repeatable.",
)
timeout = click.option(
    "--timeout",
    "timeout",
    type=SECONDS,
    default=10,
    metavar="SECONDS",
    help="How long to wait for anything that the router owes.  [default: 10]",
)
time_to_start = click.option(
    "--start-timeout",
    "time_to_start",
    type=SECONDS,
    metavar="SECONDS",
    help="How long the router may take to start.  [default: 30]",
)
