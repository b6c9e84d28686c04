"""Writes one setting in each of the spellings that a provider, a recipe or a client may use."""

from collections.abc import Callable
from typing import Any

from ..configs import MESSAGES, RESPONSES
from ..data import Json
from .values import Values

EFFORTS = ("low", "medium", "high")
"""One for each layer, so that the model's request shows whose it is."""

SPELLINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "temperature": {"every": ("temperature",), "ollama": ("options.temperature",)},
    "top_p": {"every": ("top_p",), "ollama": ("options.top_p",)},
    "max_tokens": {
        "every": ("max_tokens", "max_completion_tokens"),
        "ollama": ("num_predict", "options.num_predict"),
        RESPONSES: ("max_output_tokens",),
        MESSAGES: ("max_tokens",),
    },
    "stop": {
        "chat": ("stop",),
        "messages": ("stop", "stop_sequences"),
        "ollama": ("stop", "options.stop"),
        MESSAGES: ("stop_sequences",),
    },
    "effort": {
        "every": ("reasoning_effort", "reasoning"),
        "chat": ("thinking",),
        "messages": ("thinking", "output_config.effort"),
        "ollama": ("think",),
        RESPONSES: ("reasoning",),
        MESSAGES: ("thinking",),
    },
    "format": {
        "every": ("response_format",),
        "messages": ("output_config.format",),
        "ollama": ("format",),
        RESPONSES: ("text",),
        MESSAGES: ("output_config.format",),
    },
    "seed": {"chat": ("seed",), "ollama": ("seed", "options.seed")},
    "top_k": {"chat": ("top_k",), "messages": ("top_k",), "ollama": ("top_k", "options.top_k")},
    "num_ctx": {"ollama": ("num_ctx", "options.num_ctx")},
    "own": {"chat": ("own_setting",)},
    "parallel_tool_calls": {"every": ("parallel_tool_calls",)},
    "tool_choice": {"every": ("tool_choice",)},
}
"""For each setting, the keys that a config or a chat client can use on a provider of each dialect.

The spellings of the other clients stand under their paths. A dot leads into a table.
"""
_IN_EVERY_CLIENT = ("temperature", "top_p")


def spellings(setting: str, dialect: str, path: str = "") -> tuple[str, ...]:
    """List the keys for a setting on a provider of this dialect, in a config or in a client on `path`."""
    table = SPELLINGS[setting]
    usual = (*table.get("every", ()), *table.get(dialect, ()))
    if usual and path in (RESPONSES, MESSAGES):
        return table.get(path, (setting,) * (setting in _IN_EVERY_CLIENT))
    return usual


def written(values: Values, spelling: str, layer: int, is_falsy: bool = False) -> Json:
    """Return a table that has the setting. Its value has a mark, unless it is zero, false or empty."""
    group, _, key = spelling.rpartition(".")
    value = FALSY[key] if is_falsy and key in FALSY else _marked(values, key, EFFORTS[layer])
    if spelling == "output_config.format":
        value = {"type": "json_schema", "schema": value}
    return {group: {key: value}} if group else {key: value}


def merged(one: Json, other: Json) -> Json:
    groups = {
        key: one[key] | other[key] for key in ("options", "output_config") if key in one and key in other
    }
    return one | other | groups


FALSY: Json = {"temperature": 0, "top_p": 0, "seed": 0, "top_k": 0, "stop": []}
FALSY |= {"think": False, "reasoning": {"effort": "none"}, "reasoning_effort": "none", "own_setting": False}
FALSY |= {"thinking": {"type": "disabled"}, "parallel_tool_calls": False, "tool_choice": "none"}


def _marked(values: Values, key: str, effort: str) -> Any:
    def schema() -> Json:
        name = values.trace("Shape")
        properties = {name: {"type": "string"}}
        return {"type": "object", "properties": properties, "required": [name], "additionalProperties": False}

    makers: dict[str, Callable[[], Any]] = {
        "temperature": values.fraction,
        "top_p": values.fraction,
        "stop": lambda: [values.trace("Stop")],
        "stop_sequences": lambda: [values.trace("Stop")],
        "reasoning_effort": lambda: effort,
        "effort": lambda: effort,
        "think": lambda: effort,
        "reasoning": lambda: {"effort": effort},
        "thinking": lambda: {"type": "enabled", "budget_tokens": values.whole_number()},
        "response_format": lambda: {"type": "json_schema", "json_schema": {"name": "s", "schema": schema()}},
        "text": lambda: {"format": {"type": "json_schema", "name": "s", "schema": schema()}},
        "format": schema,
        "own_setting": lambda: {values.trace("Param"): True},
        "parallel_tool_calls": lambda: True,
        "tool_choice": lambda: values.choice(["auto", "required", "required", "any"]),
    }
    return makers.get(key, values.whole_number)()
