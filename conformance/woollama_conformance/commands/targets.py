"""The options that name a target and what it claims. Every command turns them into a target here."""

import os
import shlex
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec
from click.core import ParameterSource

from ..contract import AREAS, DEFAULT_PROFILE, PROFILES, features_of
from ..contract.claim import Claim
from ..files import NoVerdict
from ..reports.text import printable
from ..target import REFERENCE, Launch, Target, gateway, launching
from ..target.gateway import Gateway, Mistake
from ..target.templates import takes_more_models, try_templates
from . import options

F = TypeVar("F", bound=Callable[..., Any])

USUAL_START_TIMEOUT = 30
EVERY_URL_CLAIMS = ("client.chat", "provider.chat")
DECLARED = "declared"
"""Stands for the profile in the report of a gateway that was held to all the features that it lists."""

_OPTIONS = {
    "command": click.option(
        "--cmd",
        "command",
        metavar="CMD",
        help="How to start a woollama-style router.  [default: $WOOLLAMA_TEST_CMD, else the reference]",
    ),
    "gateway_file": click.option(
        "--gateway", "gateway_file", type=options.FILE, help="The TOML file that describes any other gateway."
    ),
    "url": click.option("--url", metavar="BASE_URL", help="A gateway that is already running."),
    "model": click.option(
        "--model", metavar="ID", help="With --url: its id for the fake provider's model m."
    ),
    "fakes": click.option(
        "--fakes", metavar="HOST:PORT", help="With --url: where the fake provider is to listen."
    ),
    "api_key_env": click.option(
        "--api-key-env", metavar="NAME", help="With --url: the variable that holds the gateway's client key."
    ),
    "profiles": options.profiles,
    "features": options.features,
    "timeout": options.timeout,
    "time_to_start": options.time_to_start,
}
FOR_OTHER_GATEWAYS = ("gateway_file", "url", "model", "fakes", "api_key_env")
_OPTION_OF_KEY = {"url": "--url", "fakes": "--fakes", "api_key_env": "--api-key-env", "features": "--feature"}


def target_options(command: F) -> F:
    """Give a command all the options that `choose` reads."""
    for option in reversed(_OPTIONS.values()):
        command = option(command)
    return command


@dataclass(frozen=True)
class Choice:
    """A target, with what it is held to and how long it may take."""

    target: Target
    claim: Claim
    profiles: list[str]
    timeout: float
    time_to_start: float
    words: list[str]
    """The options that name this target again, for a rerun command."""

    def launching(self) -> AbstractContextManager[Launch]:
        return launching(self.target, self.timeout, self.time_to_start)


def choose(given: MutableMapping[str, Any], default_profile: str = DEFAULT_PROFILE) -> Choice:
    """Take the target's options out of a command's arguments, and return what they name.

    `default_profile` applies to a woollama-style command. Another gateway says itself what it claims.
    """
    asked = {name: given.pop(name, None) for name in _OPTIONS}
    profiles, features = list(asked["profiles"] or ()), list(asked["features"] or ())
    _refuse_mixtures(asked)
    if path := asked["gateway_file"]:
        described = read_gateway(path, features)
        words = ["--gateway", str(path)]
    elif asked["url"] is not None:
        described = gateway_at_url(asked, _features_of_a_url(profiles, features))
        features = [feature for feature in described.features if feature not in EVERY_URL_CLAIMS]
        words = [word for key in FOR_OTHER_GATEWAYS if asked[key] for word in (_spelling(key), asked[key])]
    else:
        described = None

    if described:
        target = Target.of(described)
        claim = Claim.of(profiles, asked["features"] or () if profiles else target.claimed, target.claimed)
        claim = msgspec.structs.replace(claim, routes=frozenset(described.routes))
        profiles = profiles or [DECLARED]
    else:
        command = _woollama_style(asked["command"])
        profiles = profiles or [default_profile]
        claim = Claim.of(profiles, features)
        target = Target(command, claimed=claim.features.union(*claim.areas.values()))
        words = [] if command == REFERENCE else ["--cmd", command]

    words += [word for feature in features for word in ("--feature", feature)]
    context = click.get_current_context(silent=True)
    if context and context.get_parameter_source("timeout") == ParameterSource.COMMANDLINE:
        words += ["--timeout", f"{asked['timeout']:g}"]
    if asked["time_to_start"]:
        words += ["--start-timeout", f"{asked['time_to_start']:g}"]
    time_to_start = asked["time_to_start"] or (described and described.start_timeout) or USUAL_START_TIMEOUT
    return Choice(target, claim, profiles, asked["timeout"], time_to_start, words)


def as_options(argument: str) -> dict[str, Any]:
    """Turn an argument that names a target, a gateway file or else a command, into options for `choose`."""
    is_file = argument.endswith(".toml") and (Path(argument).is_file() or " " not in argument)
    return {"gateway_file": Path(argument)} if is_file else {"command": argument}


def read_gateway(path: Path, more_features: Sequence[str] = ()) -> Gateway:
    described = gateway.read(path)
    described = msgspec.structs.replace(described, features=[*described.features, *more_features])
    with mistakes_in(path):
        return checked(described)


def gateway_at_url(asked: MutableMapping[str, Any], features: list[str]) -> Gateway:
    # The id is the user's text, and must not be read as a template.
    model = f"{{{{ {asked['model']!r} }}}}" if "{" in asked["model"] else asked["model"]
    key = asked["api_key_env"] or ""
    described = Gateway(
        url=asked["url"], fakes=asked["fakes"], api_key_env=key, features=features, models={"chat": model}
    )
    try:
        if not described.url:
            raise Mistake("url", "is empty")
        return checked(described)
    except Mistake as mistake:
        raise click.UsageError(f"{_OPTION_OF_KEY.get(mistake.key, mistake.key)} {mistake.problem}") from None


def checked(described: Gateway) -> Gateway:
    """Refuse a description that cannot work, and add the feature that its templates show."""
    gateway.check(described)
    try_templates(described)
    if takes_more_models(described):
        return msgspec.structs.replace(described, features=[*described.features, gateway.MORE_MODELS])
    return described


@contextmanager
def mistakes_in(path: Path) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise NoVerdict(printable(f"{path}: {mistake}")) from None


def _spelling(key: str) -> str:
    return {"command": "--cmd", "gateway_file": "--gateway"}.get(key, f"--{key.replace('_', '-')}")


def _refuse_mixtures(asked: MutableMapping[str, Any]) -> None:
    kinds = [_spelling(key) for key in ("command", "gateway_file", "url") if asked[key] is not None]
    if len(kinds) > 1:
        raise click.UsageError(f"{kinds[0]} and {kinds[1]} each name a target; give one")
    if asked["url"] is not None and not (asked["model"] and asked["fakes"]):
        raise click.UsageError("--url needs --model and --fakes")
    for key in "model", "fakes", "api_key_env":
        if asked[key] and asked["url"] is None:
            raise click.UsageError(f"{_spelling(key)} goes with --url")


def _features_of_a_url(profiles: Sequence[str], named: Sequence[str]) -> list[str]:
    """Return what the profiles claim, less what cannot be judged with one model on one chat provider."""
    wished = {"client.models"} if not profiles else set()
    for name in profiles:
        wished |= features_of(name) if name in PROFILES else {*AREAS[name].needs}
    possible = {name for name in wished if gateway.open_to_a_url(name) and not name.startswith("provider.")}
    return sorted({*EVERY_URL_CLAIMS, *possible, *named})


def _woollama_style(command: str | None) -> str:
    # A variable that is set but empty is a mistake in a CI script. It must not mean the reference.
    command = os.environ.get("WOOLLAMA_TEST_CMD", REFERENCE) if command is None else command
    try:
        if shlex.split(command):
            return command
    except ValueError as error:
        raise click.UsageError(f"the command {command!r} cannot be split into words: {error}") from None
    raise click.UsageError("the command is empty")
