"""The description of a gateway that does not read woollama's config, and the TOML file that holds it."""

import os
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeAlias, get_args
from urllib.parse import urlsplit

import msgspec

from ..contract import FEATURES
from ..contract.claim import DIALECTS
from ..files import NoVerdict

Kind: TypeAlias = Literal["chat", "ollama", "responses", "messages", "embeddings", "images"]
"""What a model is for: a conversation with a provider of that dialect, embeddings, or images."""
UrlPath: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"^(/[!-~]*)?$")]

KINDS: tuple[Kind, ...] = get_args(Kind)
STARTED_BY_THE_SUITE = frozenset({"process.control", "provider.key", "provider.isolated"})
"""What every gateway has if the suite starts it."""
MORE_MODELS = "config.models"
"""What such a gateway also has if its file can name other models than `m`."""
ONLY_WOOLLAMA_STYLE = frozenset({"woollama.config", "recipes"})
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Mistake(ValueError):
    """A value in a gateway's description that cannot be used."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"`{key}` {problem}")
        self.key, self.problem = key, problem


class Route(NamedTuple):
    """A way through the gateway: the dialect of the client's request, and the kind of model that it names."""

    client: str
    kind: str


class Mcp(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    path: UrlPath = "/mcp"
    sse_path: UrlPath = "/sse"
    stdio_command: str = ""


class Gateway(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """docs/gateways.md explains each key."""

    name: str = ""
    version: str = ""
    version_command: str = ""

    command: str = ""
    env: dict[str, str] = {}
    files: dict[str, str] = {}
    address_pattern: str = ""
    url: str = ""
    fakes: str = ""

    base_path: UrlPath | None = None
    paths: dict[UrlPath, UrlPath] = {}
    api_key: str = ""
    api_key_env: str = ""
    headers: dict[str, str] = {}
    ready_path: UrlPath = ""
    start_timeout: Annotated[float, msgspec.Meta(gt=0, le=3600)] | None = None

    routes: list[str] = []
    features: list[str] = []
    models: dict[str, str] = {}
    mcp: Mcp = Mcp()

    here: str = "."
    """The folder of the file. Templates find their helpers there."""

    @property
    def offered(self) -> frozenset[str]:
        """Return the features that the gateway claims, with those that its routes and its command imply."""
        pairs = [route.split(">") for route in self.routes]
        implied = {feature for client, kind in pairs for feature in (f"client.{client}", f"provider.{kind}")}
        return frozenset(self.features).union(implied, () if self.url else STARTED_BY_THE_SUITE)

    @property
    def ways_in(self) -> list[Route]:
        """Return every claimed route to a model, the routes of conversations first."""
        offered = self.offered
        pairs = [
            Route(client, kind)
            for kind in DIALECTS
            for client in DIALECTS
            if {f"client.{client}", f"provider.{kind}"} <= offered
            if not self.routes or f"{client}>{kind}" in self.routes
        ]
        return pairs + [Route(kind, kind) for kind in ("embeddings", "images") if f"client.{kind}" in offered]

    @property
    def client_key(self) -> str:
        return os.environ[self.api_key_env].strip() if self.api_key_env else self.api_key

    def path_of(self, path: str) -> str:
        """Return where this gateway serves what the cases know as `path`."""
        if path in self.paths:
            return self.paths[path]
        if path == "/mcp":
            return self.mcp.path
        if not path.startswith("/v1/"):
            return path
        base = (urlsplit(self.url).path.rstrip("/") or "/v1") if self.base_path is None else self.base_path
        return base.rstrip("/") + path.removeprefix("/v1")


def read(path: Path) -> Gateway:
    """Read a gateway file. A mistake in it is named with its key."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_tables(table)
        return msgspec.convert({"name": path.stem, **table, "here": str(path.absolute().parent)}, Gateway)
    except (OSError, ValueError, RecursionError) as error:
        raise NoVerdict(
            f"{path} is not a gateway file that can be read: {error}".replace("`$.", "`")
        ) from None


def _check_tables(table: dict[str, object]) -> None:
    """Name the key of a value that is not text. msgspec would name only its table."""
    for name in "env", "files", "paths", "headers", "models":
        entries = table.get(name)
        for key, value in entries.items() if isinstance(entries, dict) else ():
            if key in Gateway.__struct_fields__ and name in ("models", "paths"):
                raise Mistake(key, f"must stand above the first table, and not under [{name}]")
            if not isinstance(value, str):
                raise Mistake(
                    f"{name}.{key}", "must be text in quotes. A key with a dot in it needs quotes too"
                )


def check(gateway: Gateway) -> None:
    """Raise Mistake if values that are each of the right type cannot work, alone or together."""
    _check_names(gateway)
    if gateway.url:
        _check_running(gateway)
    else:
        _check_launched(gateway)
    _check_client_key(gateway)
    if not gateway.ways_in and not any(feature.startswith("mcp.") for feature in gateway.offered):
        raise Mistake("routes", 'must name a route, such as "chat>chat", unless `features` claims MCP')
    for route in gateway.ways_in:
        if route.kind not in gateway.models and "chat" not in gateway.models:
            raise Mistake(f"models.{route.kind}", "must give the id under which clients ask for the model")


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise Mistake(
            "fakes", "must be the HOST:PORT at which the fake provider listens, such as 127.0.0.1:9100"
        )
    return host.strip("[]"), int(port)


def _check_names(gateway: Gateway) -> None:
    routes = [f"{client}>{kind}" for client in DIALECTS for kind in DIALECTS]
    for key, names, known in (
        ("features", gateway.features, list(FEATURES)),
        ("routes", gateway.routes, routes),
        ("models", list(gateway.models), list(KINDS)),
    ):
        for name in names:
            if name not in known:
                nearest = get_close_matches(name, known, 1, 0)[0]
                raise Mistake(key, f"names {name!r}, which is not known. Did you mean {nearest!r}?")
    if taken := ONLY_WOOLLAMA_STYLE.intersection(gateway.features):
        raise Mistake("features", f"names {min(taken)}, which needs a woollama-style router: use --cmd")
    for name in gateway.headers:
        if not HEADER_NAME.fullmatch(name):
            raise Mistake("headers", f"names {name!r}, which cannot be the name of a header")


def _check_running(gateway: Gateway) -> None:
    try:
        url = urlsplit(gateway.url)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise Mistake("url", "must be a URL that starts with http:// or https://")
    if url.username or url.password or url.query:
        raise Mistake("url", "must hold no password and no query, since reports show it")
    host_and_port(gateway.fakes)
    for key in "command", "env", "files", "address_pattern":
        if getattr(gateway, key):
            raise Mistake(key, "is for a gateway that the suite starts, so it cannot go with `url`")
    if beyond := [feature for feature in gateway.features if not open_to_a_url(feature)]:
        raise Mistake("features", f"names {beyond[0]}, which needs a gateway that the suite starts")


def open_to_a_url(feature: str) -> bool:
    """Tell whether a feature can be judged without starting the gateway or writing its config."""
    needs_config = feature.startswith(("config.", "mcp.", "fallbacks", "retries"))
    return feature not in {"process.control", *ONLY_WOOLLAMA_STYLE} and not needs_config


def _check_launched(gateway: Gateway) -> None:
    if not gateway.command and (gateway.ways_in or not gateway.mcp.stdio_command):
        raise Mistake("command", "must say how to start the gateway, unless `url` says where it runs")
    if "mcp.stdio" in gateway.features and not gateway.mcp.stdio_command:
        raise Mistake("mcp.stdio_command", "must be given, since `features` names mcp.stdio")
    if gateway.fakes:
        raise Mistake(
            "fakes", "goes with `url`. A command finds the fake provider at {{ provider.base_url }}"
        )
    for name in gateway.files:
        if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).name:
            raise Mistake("files", f"names {name!r}, which is not a file inside the gateway's own folder")
    try:
        groups = re.compile(gateway.address_pattern or "()").groups
    except re.error as error:
        raise Mistake("address_pattern", f"is not a regular expression: {error}") from None
    if groups != 1:
        raise Mistake("address_pattern", "must have one group, which matches HOST:PORT")


def _check_client_key(gateway: Gateway) -> None:
    if gateway.api_key and gateway.api_key_env:
        raise Mistake("api_key_env", "cannot go with `api_key`")
    if gateway.api_key_env and not os.environ.get(gateway.api_key_env):
        raise Mistake("api_key_env", "names a variable that is not set")
    if not (gateway.client_key.isascii() and gateway.client_key.isprintable()):
        raise Mistake("api_key_env" if gateway.api_key_env else "api_key", "must be one line of ASCII")
