"""What a recipe adds to a request: its prompt, with {{variables}} filled in, and its settings."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..config import Recipe
from ..errors import checked
from ..lm import GenParams
from ..values import present, without

_TOKEN = re.compile(r"\{\{ *([\w.-]+) *\}\}")
# Ollama and Anthropic keep several settings in one table. Each of them is overridden by itself.
_GROUPS = ("options", "output_config")
# Each typed setting, with the names that providers have for it in `extra` or in one of its groups.
_SPELLINGS = {
    "effort": ("effort", "reasoning", "think", "thinking"),
    "format": ("format", "response_format"),
    "max_tokens": ("num_predict",),
    "parallel_tool_calls": (),
    "stop": ("stop", "stop_sequences"),
    "temperature": ("temperature",),
    "tool_choice": ("tool_choice",),
    "top_p": ("top_p",),
}


def variable_names(recipe: Recipe) -> list[str]:
    """List the variables in the order in which the prompt first uses them."""
    return list(dict.fromkeys(_TOKEN.findall(recipe.system)))


def render(recipe: Recipe, variables: Mapping[str, Any] | None = None) -> str:
    """Fill in the prompt in one pass, so that a value which looks like a variable stays text.

    A variable with no value stays as it is written.
    """
    values = {name: known.default for name, known in recipe.variables.items() if known.default is not None}
    values.update(variables or {})

    def fill(token: re.Match[str]) -> str:
        value = values.get(token[1], token[0])
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)

    return _TOKEN.sub(fill, recipe.system)


def overlay(under: GenParams, over: GenParams) -> GenParams:
    """Lay one set of settings over another. What `over` sets wins, however either of them spells it."""
    if over.effort_is_hint and _sets(under, "effort"):
        over = replace(over, effort=None, effort_is_hint=False, hints=None)  # A choice beats a hint.
    given = [name for name in _SPELLINGS if _sets(over, name)]
    overridden = [*over.extra, *(spelling for name in given for spelling in _SPELLINGS[name])]
    extra = {**without(under.extra, *overridden, *_GROUPS), **without(over.extra, *_GROUPS)}
    for group in _GROUPS:
        if members := without(_group(under, group), *overridden) | _group(over, group):
            extra[group] = members
    return replace(
        over, extra=extra, **{name: getattr(under, name) for name in _SPELLINGS if name not in given}
    )


def _sets(params: GenParams, name: str) -> bool:
    keys = {*params.extra, *_group(params, "output_config")}
    return getattr(params, name) is not None or not keys.isdisjoint(_SPELLINGS[name])


def _group(params: GenParams, name: str) -> dict[str, Any]:
    return present(checked(params.extra.get(name, {}), dict[str, Any], name))
