"""Prompts that differ in their settings and tools."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from woollama_fixtures.prompts import ForcedTool, JsonOutput, Prompt, Settings, Tool

from ...routes.driver import HELLO

CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
WEATHER = Tool("weather", "Today's weather", CITY)
SIMPLE_WEATHER = replace(WEATHER, parameters={"type": "object", "properties": CITY["properties"]})
"""For cases about a setting beside the tools. A gateway that loses a schema's keywords passes those."""


def asking(tools: Sequence[Tool] = (), **settings: Any) -> Prompt:
    return replace(HELLO, tools=tools, settings=Settings(**settings))


COMMON_SETTINGS = {
    "zero_temperature": asking(temperature=0),
    "sampling": asking(temperature=0.75, top_p=0.25),
    "token_limit": asking(max_tokens=16),
    "stop": asking(stop=["END", "\n#"]),
    "json_object": asking(output=JsonOutput()),
    "tools": asking([WEATHER]),
}
RARER_SETTINGS = {
    "a_newline_as_stop": asking(stop=["END", "\n"]),
    "zeros": asking(seed=0, presence_penalty=0),
    "penalties": asking(presence_penalty=1, frequency_penalty=-1.5),
    "a_large_seed": asking(seed=2**53 - 1),
    "logit_bias": asking(logit_bias={"7": -100}),
    "json_schema": asking(output=JsonOutput(CITY)),
    "reasoning_effort": asking(reasoning_effort="low"),
    "strict_tool": asking([replace(WEATHER, strict=True)]),
    "forced_tool": asking([SIMPLE_WEATHER], tool_choice=ForcedTool("weather")),
    "a_forced_call": asking([SIMPLE_WEATHER], tool_choice="required"),
    "no_call": asking([SIMPLE_WEATHER], tool_choice="none"),
    "one_call_at_a_time": asking([SIMPLE_WEATHER], parallel_tool_calls=False),
}
_CHOICES = {"any_tool": "required", "one_tool": ForcedTool("weather")}
NEIGHBOURS = {
    **{
        f"{name}_one_at_a_time": asking([SIMPLE_WEATHER], tool_choice=choice, parallel_tool_calls=False)
        for name, choice in _CHOICES.items()
    },
    "schema_and_effort": asking(output=JsonOutput(CITY), reasoning_effort="low"),
}
"""Settings that some dialect writes into one object, where a gateway may read one only beside another."""
