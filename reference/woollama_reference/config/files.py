"""Reads mcp.json, recipes.toml and inferencers.toml into one Config."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field

from .document import Document
from .pooling import BUILT_IN_PROTOCOLS, Protocol
from .providers import Inferencer, read_inferencers
from .recipes import Recipe, read_recipes
from .servers import Server, Store, read_servers
from .settings import Settings, local_ollama

_DEFAULTS = Path(__file__).with_name("defaults")


class Config(Struct, frozen=True):
    servers: Mapping[str, Server] = {}
    store: Store | None = None
    recipes: Mapping[str, Recipe] = {}
    inferencers: Mapping[str, Inferencer] = {}
    warnings: Sequence[str] = ()
    """What the files ask for and will not get."""
    management_protocols: Mapping[str, Protocol] = field(default_factory=lambda: BUILT_IN_PROTOCOLS)


def load_config(settings: Settings) -> Config:
    """Read the three files, or raise ConfigError. For a file that is missing, the bundled one is read."""
    warnings: list[str] = []
    environ = settings.environ
    if not environ.get("WOOLLAMA_OLLAMA_URL") and not local_ollama(environ.get("OLLAMA_HOST", "")):
        warnings.append(
            "OLLAMA_HOST is not followed beyond this machine; set WOOLLAMA_OLLAMA_URL to go there"
        )
    variables = {
        **environ,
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

    built_in, _ = read_inferencers(Document(_DEFAULTS / "inferencers.toml", variables, warnings), {})
    own = file("inferencers.toml", variables)
    inferencers, protocols = read_inferencers(own, built_in)
    servers, store = read_servers(file("mcp.json", variables))
    # Prompts talk about shell syntax, so recipes are never expanded.
    recipes = read_recipes(file("recipes.toml", None), inferencers, servers)
    return Config(servers, store, recipes, inferencers, warnings, protocols)
