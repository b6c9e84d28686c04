"""`init`: try a gateway, find what it offers, and write its file."""

import shlex
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import msgspec
import tomlkit
from tomlkit.exceptions import InvalidStringError
from tomlkit.items import String

from .. import files
from ..reports.text import printable
from ..target import NeverStarted, Sandbox, Target, gateway, launching
from ..target.gateway import Gateway
from ..target.survey import Survey, survey
from . import options, targets

FOUND_BY_TRYING = ("client.", "provider.")
HEADING = "Written by `woollama-conformance init`. docs/gateways.md explains each key."


@click.command()
@click.argument("path", metavar="[FILE]", type=options.FILE, default="gateway.toml")
@click.option("--cmd", "command", metavar="TEMPLATE", help="How to start the gateway, with {{ port }} in it.")
@click.option("--template", type=options.FILE, help="With --cmd: its config, which becomes {{ config }}.")
@click.option("--url", metavar="BASE_URL", help="Where the gateway is already running.")
@click.option("--fakes", metavar="HOST:PORT", help="With --url: where the fake provider is to listen.")
@click.option("--model", metavar="ID", help="The gateway's id for the fake provider's model m.  [default: m]")
@click.option("--api-key-env", metavar="NAME", help="The variable that holds the gateway's client key.")
@options.timeout
@options.time_to_start
def init(path: Path, timeout: float, time_to_start: float | None, **asked: Any) -> None:
    """Try a gateway, find the routes that it serves, and write FILE (by default gateway.toml).

    Without --cmd or --url, try the gateway that FILE already describes, and bring its claims up to date.
    """
    if asked["command"] or asked["url"]:
        if path.exists():
            raise files.NoVerdict(f"{path} exists. Name another file, or give only this one to update it")
        document = _new_document(asked, time_to_start)
        described = msgspec.convert({**document.unwrap(), "here": str(path.absolute().parent)}, Gateway)
    elif any(asked.values()) or not path.exists():
        raise click.UsageError("give --cmd or --url, or only the name of a gateway file that exists")
    else:
        described = gateway.read(path)
        if not described.models:
            raise files.NoVerdict(f"{path} has no `models`, and only routes to models can be tried")
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))

    seconds = time_to_start or described.start_timeout or targets.USUAL_START_TIMEOUT
    found = _try(described, path, timeout, seconds)
    kept = [
        name
        for name in described.features
        if name in gateway.STARTED_BY_THE_SUITE or not name.startswith(FOUND_BY_TRYING)
    ]
    document["routes"] = found.routes
    document["features"] = list(dict.fromkeys([*found.features, *kept]))
    files.write(path, tomlkit.dumps(document))
    for line in found.lines:
        click.echo(printable(line))
    judge = shlex.join([options.own_command(), "run", "--gateway", str(path)])
    click.echo(f"\nWrote {click.format_filename(path)}. Judge the gateway with:\n  {judge}")


def _new_document(asked: dict[str, Any], time_to_start: float | None) -> tomlkit.TOMLDocument:
    if asked["template"] and asked["url"]:
        raise click.UsageError("--template goes with --cmd")
    document = tomlkit.document()
    document.add(tomlkit.comment(HEADING))
    document.update({key: asked[key] for key in ("command", "url", "fakes", "api_key_env") if asked[key]})
    if time_to_start:
        document["start_timeout"] = time_to_start
    document.update({"routes": [], "features": [], "models": {"chat": asked["model"] or "m"}})
    if template := asked["template"]:
        try:
            text = template.read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            raise files.NoVerdict(f"{template} cannot be read: {error}") from None
        document["files"] = {template.name.removesuffix(".j2"): _readable(text)}
    return document


def _readable(text: str) -> String:
    """Write a config without escapes if TOML allows that, so that the user can go on editing it."""
    try:
        return tomlkit.string(text, literal=True, multiline=True)
    except InvalidStringError:
        return tomlkit.string(text, multiline=True)


def _try(described: Gateway, path: Path, timeout: float, time_to_start: float) -> Survey:
    """Start the gateway as one that serves chat, or what it says, with every model that it names."""
    own_ids = [f"client.{kind}" for kind in ("embeddings", "images") if kind in described.models]
    routes = described.routes or ["chat>chat"]
    routes = [*routes, *(f"{routes[0].partition('>')[0]}>{kind}" for kind in _dialects_with_ids(described))]
    hoped = msgspec.structs.replace(described, routes=routes, features=[*described.features, *own_ids])
    with targets.mistakes_in(path):
        hoped = targets.checked(hoped)
    with launching(Target.of(hoped), timeout, time_to_start) as launch:
        try:
            with closing(Sandbox(launch)) as sandbox:
                return survey(sandbox.start(), sandbox.provider, hoped)
        except NeverStarted as failure:
            raise files.NoVerdict(printable(f"{failure}\n{failure.output}".strip())) from None


def _dialects_with_ids(described: Gateway) -> list[str]:
    return [kind for kind in described.models if kind not in ("chat", "embeddings", "images")]
