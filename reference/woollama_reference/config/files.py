"""Reads mcp.json, recipes.toml and inferencers.toml into one Config."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from .document import Document, read_text
from .schema import Config, HttpStore, Inferencer, McpStore, Pattern, Recipe, Server, Store, Variable
from .settings import Settings

_DEFAULTS = Path(__file__).with_name("defaults")
_RESERVED = ("woollama", "claude-code", "claude-agent")


class _McpFile(Struct, rename="camel"):
    mcp_servers: dict[str, Any] = {}
    conversation_store: str | McpStore | HttpStore | None = None


class _RecipesFile(Struct):
    recipes: dict[str, Any] = {}
    patterns: dict[str, Any] = {}


class _Patterns(Struct):
    dir: str
    default_inferencer: str = ""


class _InferencersFile(Struct):
    inferencers: dict[str, Any] = {}


def load_config(settings: Settings) -> Config:
    """A missing file stands for the bundled one of its name. Raises ConfigError."""
    warnings: list[str] = []
    variables = {
        **settings.environ,
        "WOOLLAMA_EXAMPLES_DIR": str(settings.examples_dir),
        "WOOLLAMA_OLLAMA_URL": settings.ollama_url,
        "WOOLLAMA_PYTHON": sys.executable,
    }

    def file(name: str, variables: Mapping[str, str] | None) -> Document:
        path = settings.config_dir / name
        warnings.extend(
            f"{other}: it is ignored; name it {name}"
            for other in settings.config_dir.glob("*")
            if other.name.lower().removesuffix(".txt") == name and not path.exists()
        )
        return Document(path if path.exists() or path.is_symlink() else _DEFAULTS / name, variables, warnings)

    built_in = _inferencers(Document(_DEFAULTS / "inferencers.toml", variables, warnings), {})
    own = file("inferencers.toml", variables)
    inferencers = built_in | _inferencers(own, built_in)
    servers, store = _servers(file("mcp.json", variables))
    # Prompts talk about shell syntax, so recipes are never expanded.
    recipes = _recipes(file("recipes.toml", None), inferencers, servers)
    return Config(servers, store, recipes, inferencers, warnings)


def _inferencers(file: Document, built_in: Mapping[str, Inferencer]) -> dict[str, Inferencer]:
    inferencers = {}
    for name, table in _entries(file.read(_InferencersFile).inferencers):
        key = f"inferencers.{name}"
        if not name or "/" in name or name in _RESERVED:
            raise file.error(key, f"a provider's name has no slash, and is none of {', '.join(_RESERVED)}")
        if name in built_in and isinstance(table, dict):
            table = msgspec.structs.asdict(built_in[name]) | {k: v for k, v in table.items() if v != {}}
        inferencers[name] = file.decode(key, table, Inferencer)
    return inferencers


def _servers(file: Document) -> tuple[dict[str, Server], Store | None]:
    top = file.read(_McpFile)
    servers = {}
    for name, table in _entries(top.mcp_servers):
        key = f"mcpServers.{name}"
        if isinstance(table, dict) and table.get("disabled") is True:
            continue
        servers[file.expand(key, name)] = server = file.decode(key, table, Server)
        if server.type == "sse":
            file.warn(key, "the old SSE transport is not supported; Streamable HTTP will be tried")
    store = top.conversation_store
    if isinstance(store, str):
        store = McpStore(store)
    if isinstance(store, McpStore) and store.server not in servers:
        raise file.error("conversationStore", f"there is no server {store.server!r} in mcpServers")
    return servers, store


def _recipes(
    file: Document, inferencers: Mapping[str, Inferencer], servers: Mapping[str, Server]
) -> dict[str, Recipe]:
    top = file.read(_RecipesFile)
    recipes = _patterns(file, file.decode("patterns", top.patterns, _Patterns)) if top.patterns else {}
    for name, table in _entries(top.recipes):
        key = f"recipes.{name}"
        recipes[name] = recipe = file.decode(key, table, Recipe)
        for variable, fields in table.get("variables", {}).items():
            file.decode(f"{key}.variables.{variable}", fields, Variable)
        if (provider := recipe.inferencer.partition("/")[0]) not in (*inferencers, "claude-code"):
            file.warn(key, f"there is no provider {provider!r}; add it to inferencers.toml")
        for tool in recipe.tools:
            if not any(tool.startswith(f"{server}.") for server in servers):
                file.warn(key, f"no server in mcp.json offers {tool!r}")
    return recipes


def _patterns(file: Document, patterns: _Patterns) -> dict[str, Recipe]:
    folder = file.path.parent / os.path.expanduser(patterns.dir)  # noqa: PTH111 (Path raises)
    prompts = sorted(folder.glob("*/system.md"))
    if not prompts:
        file.warn("patterns.dir", f"there is no NAME/system.md in {folder}")
    for path in [path for path in prompts if re.search("[\ud800-\udfff]", path.parent.name)]:
        file.warn("patterns.dir", f"{str(path.parent)!a} is left out, since its name is not UTF-8")
        prompts.remove(path)
    return {path.parent.name: Pattern(patterns.default_inferencer, read_text(path)) for path in prompts}


def _entries(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """JSON has no comments, so people write `"_comment": "..."` among the entries."""
    return ((name, entry) for name, entry in table.items() if isinstance(entry, dict) or name[:1] != "_")
