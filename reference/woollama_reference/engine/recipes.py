"""What a recipe adds to a request: its prompt, with {{variables}} filled in, and its settings."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..config import Recipe
from ..lm import GenParams
from ..values import without

_TOKEN = re.compile(r"\{\{ *([\w.-]+) *\}\}")
_EFFORT = ("reasoning", "reasoning_effort")


def variable_names(recipe: Recipe) -> list[str]:
    """In the order that the prompt first uses them."""
    return list(dict.fromkeys(_TOKEN.findall(recipe.system)))


def render(recipe: Recipe, variables: Mapping[str, Any] | None = None) -> str:
    """One pass, so a value that looks like a token stays text. A token with no value stays too."""
    values = {name: known.default for name, known in recipe.variables.items() if known.default is not None}
    values.update(variables or {})

    def fill(token: re.Match[str]) -> str:
        value = values.get(token[1], token[0])
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)

    return _TOKEN.sub(fill, recipe.system)


def overlay(under: GenParams, over: GenParams) -> GenParams:
    """What `over` sets wins, even where `under` spells it another way, such as under Ollama's `options`."""
    own = {"temperature": over.temperature, "num_predict": over.max_tokens}
    overridden = [*over.extra, *(name for name, value in own.items() if value is not None)]
    overridden += _EFFORT if over.extra.keys() & _EFFORT else ()
    extra = {**without(under.extra, *overridden), **over.extra}
    if options := without(under.extra.get("options", {}), *overridden) | over.extra.get("options", {}):
        extra["options"] = options
    else:
        extra.pop("options", None)
    return replace(
        over,
        max_tokens=under.max_tokens if over.max_tokens is None else over.max_tokens,
        temperature=under.temperature if over.temperature is None else over.temperature,
        extra=extra,
    )
