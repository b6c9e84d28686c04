"""Works out which settings must reach a model when the provider, the recipe and the client all give some.

The client wins over the recipe, and the recipe over the provider's `extra_body`. This holds for each setting
by itself, however it is spelled. Every value has a mark, such as a trace, by which it can be found in any
dialect.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..data import Json, as_json, without
from ..traces import numbers_in, traces_in

SPELLINGS = {
    "max_tokens": ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict"),
    "stop": ("stop", "stop_sequences"),
    "effort": ("reasoning_effort", "reasoning", "think", "thinking", "effort"),
    "format": ("response_format", "format", "text"),
}
GROUPS = ("options", "output_config")
"""Ollama and Anthropic keep several settings in one table. Each of them counts by itself."""
PORTABLE = {"temperature", "top_p", "max_tokens", "max_completion_tokens", "max_output_tokens"}
"""Every dialect can carry these."""
NOT_SETTINGS = ("model", "messages", "input", "prompt", "stream", "stream_options", "store", "variables")

_SETTING_OF = {spelling: setting for setting, spellings in SPELLINGS.items() for spelling in spellings}
_EFFORT = re.compile(r'"(low|medium|high)"')


def marks_in(value: Any) -> set[str]:
    return {*numbers_in([value]), *traces_in([value], "Stop", "Shape", "Param"), *_efforts_in(value)}


def _efforts_in(value: Any) -> list[str]:
    return _EFFORT.findall(as_json(value))


def settings_of(layer: Json) -> Iterator[tuple[str, Any]]:
    """Yield each setting of a layer under its usual name. A null is no value."""
    for key, value in without(layer, *NOT_SETTINGS).items():
        if key in GROUPS:
            yield from settings_of(value or {})
        elif value is not None:
            yield _SETTING_OF.get(key, key), value


def owed_marks(layers: Sequence[Json]) -> tuple[set[str], set[str]]:
    """Return the marks that have to reach the model, and all that may. The last layer is the strongest."""
    winners = list({name: value for layer in layers for name, value in settings_of(layer)}.values())
    # Each dialect has its own levels of effort.
    return marks_in(winners) - {*_efforts_in(winners)}, marks_in(winners)


def budgets_in(layers: Sequence[Json]) -> set[str]:
    """Return the marks of all settings that say how much a model may think."""
    return marks_in([value for layer in layers for name, value in settings_of(layer) if name == "effort"])
