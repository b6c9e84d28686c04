"""What the config files hold. A ValueError raised here is reported with its file and key."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from msgspec import Struct, convert
from yarl import URL


def _check_url(key: str, url: str) -> None:
    parts = URL(url)
    if parts.scheme not in ("http", "https") or not parts.host or parts.port == 0 or re.search(r"\s", url):
        raise ValueError(f"`{key}` must be an http:// or https:// address, with no space in it")


class Server(Struct, frozen=True):
    """An MCP server: a `command` that speaks on stdio, or a Streamable HTTP `url`."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    """Written by desktop clients. `command` or `url` already tells the transport."""
    disabled: bool = False

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if self.url:
            _check_url("url", self.url)
        for name, value in self.headers.items():
            if value.strip().lower() in ("", "bearer", "basic"):
                raise ValueError(f"the header {name!r} is blank; is a variable empty?")
            if odd := re.search("[^ -~]", name + value):
                raise ValueError(f"the header {name!r} holds {odd[0]!a}, which HTTP cannot carry")


class McpStore(Struct, frozen=True, tag="mcp"):
    server: str


class HttpStore(Struct, frozen=True, tag="http"):
    url: str

    def __post_init__(self) -> None:
        _check_url("url", self.url)


Store: TypeAlias = McpStore | HttpStore


class Variable(Struct, frozen=True, omit_defaults=True):
    default: Any = None
    choices: list[Any] | None = None
    description: str | None = None


class Sampling(Struct):
    """The part of a request's settings that the router reads itself."""

    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    temperature: int | float | None = None
    options: dict[str, Any] | None = None


class Recipe(Struct, frozen=True):
    inferencer: str
    system: str = ""
    tools: tuple[str, ...] = ()
    """The allow-list, each entry spelled `server.tool`."""
    params: dict[str, Any] = {}
    variables: dict[str, Variable] = {}

    def __post_init__(self) -> None:
        convert(self.params, Sampling)
        for tool in self.tools:
            if not all(tool.partition(".")):
                raise ValueError(f"{tool!r} in `tools` must be spelled server.tool")


class Pattern(Recipe, frozen=True):
    """A recipe read from a folder of prompts."""


class Inferencer(Struct, frozen=True):
    base_url: str
    api_key_env: str = ""
    extra_body: dict[str, Any] = {}
    models: tuple[str, ...] = ()
    discover: bool = False
    model_patterns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_url("base_url", self.base_url)
        convert(self.extra_body, Sampling)


class Config(Struct, frozen=True):
    servers: Mapping[str, Server] = {}
    store: Store | None = None
    recipes: Mapping[str, Recipe] = {}
    inferencers: Mapping[str, Inferencer] = {}
    warnings: Sequence[str] = ()
    """What the files ask for and will not get."""
