"""What recipes.toml holds: the recipes, and a folder of patterns."""

import os
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, convert

from .document import Document, entries, read_text
from .providers import Inferencer, Sampling, check_fallbacks
from .servers import Server


class Variable(Struct, frozen=True, omit_defaults=True):
    default: Any = None
    choices: list[Any] | None = None
    description: str | None = None


class Recipe(Struct, frozen=True):
    inferencer: str
    system: str = ""
    tools: tuple[str, ...] = ()
    """The allow-list, each entry spelled `server.tool`."""
    params: dict[str, Any] = {}
    variables: dict[str, Variable] = {}
    fallbacks: tuple[str, ...] | None = None
    """The models to try when `inferencer` fails. None takes that model's own fallbacks."""

    def __post_init__(self) -> None:
        convert(self.params, Sampling)
        for tool in self.tools:
            if not all(tool.partition(".")):
                raise ValueError(f"{tool!r} in `tools` must be spelled server.tool")


class Pattern(Recipe, frozen=True):
    """A recipe read from a folder of prompts."""


class _RecipesFile(Struct):
    recipes: dict[str, Any] = {}
    patterns: dict[str, Any] = {}


class _Patterns(Struct):
    dir: str
    default_inferencer: str = ""


def read_recipes(
    file: Document, inferencers: Mapping[str, Inferencer], servers: Mapping[str, Server]
) -> dict[str, Recipe]:
    top = file.read(_RecipesFile)
    recipes = _patterns(file, file.decode("patterns", top.patterns, _Patterns)) if top.patterns else {}
    for name, table in entries(top.recipes):
        key = f"recipes.{name}"
        if isinstance(table, dict) and isinstance(variables := table.get("variables"), dict):
            for variable, fields in variables.items():  # The recipe's own error would not say which one.
                file.decode(f"{key}.variables.{variable}", fields, Variable)
        recipes[name] = recipe = file.decode(key, table, Recipe)
        if (provider := recipe.inferencer.partition("/")[0]) not in (*inferencers, "claude-code"):
            file.warn(key, f"there is no provider {provider!r}; add it to inferencers.toml")
        check_fallbacks(file, f"{key}.fallbacks", recipe.fallbacks or (), inferencers)
        if provider == "claude-code" and recipe.tools and recipe.fallbacks:
            raise file.error(
                f"{key}.fallbacks", "Claude Code runs tools unseen, so a fallback could repeat one"
            )
        for tool in recipe.tools:
            if not any(tool.startswith(f"{server}.") for server in servers):
                file.warn(key, f"no server in mcp.json offers {tool!r}, so the recipe will fail")
            elif tool.endswith(".*"):
                file.warn(key, f"{tool!r} is no tool's name, so the recipe will fail; name each tool in full")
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
