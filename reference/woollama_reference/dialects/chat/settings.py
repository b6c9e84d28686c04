"""The settings and tools of a chat request to the neutral types and back."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any, Literal

from msgspec import Struct

from ...config import Sampling
from ...errors import checked, invalid
from ...lm import ForcedTool, GenParams, LmConfigError, OutputFormat, ToolDefinition, distinct_tools
from ...values import Json, Name, present
from ..schemas import object_schema

# The neutral interface carries one answer, as text and calls. Any other value of these asks for more.
_ONLY_VALUE = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "modalities": ["text"],
    "audio": None,
    "functions": [],
    "function_call": "none",
}
_NOT_SETTINGS = ("model", "messages", "tools", "stream_options", *_ONLY_VALUE)


class Function(Struct):
    name: Name
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class _Tool(Struct):
    type: Literal["function"]
    function: Function


class _Settings(Sampling):
    stream: bool | None = None
    top_p: int | float | None = None
    stop: str | tuple[str, ...] | None = None
    parallel_tool_calls: bool | None = None
    reasoning_effort: str | None = None


_NOT_EXTRA = {*_NOT_SETTINGS, *_Settings.__struct_fields__} - {"options"}


def decode_tools(tools: object) -> tuple[ToolDefinition, ...]:
    return definitions(
        tool.function for tool in checked([] if tools is None else tools, list[_Tool], "tools")
    )


def definitions(functions: Iterable[Function]) -> tuple[ToolDefinition, ...]:
    """Define a client's tools, or raise a 400 if two have one name."""
    try:
        return distinct_tools(
            ToolDefinition(f.name, f.description or "", f.parameters or object_schema({}), f.strict)
            for f in functions
        )
    except LmConfigError as error:
        raise invalid("tools", f"is not valid: {error}") from error


def encode_tool(tool: ToolDefinition) -> Json:
    function = {
        "name": tool.name,
        "description": tool.description,
        "parameters": object_schema(tool.parameters),
    }
    return {"type": "function", "function": function | present({"strict": tool.strict})}


def decode_params(request: Mapping[str, Any]) -> GenParams:
    """Read the settings of a chat request. A null is the same as no value.

    `detailed` is set here because the loop needs it, and would otherwise copy the settings to set it.
    """
    found, extra = split_settings(request)
    return GenParams(stream=bool(request.get("stream")), extra=extra, detailed=True, **found)


def typed(params: GenParams) -> GenParams:
    """Move each setting of `params.extra` that has a typed field into that field."""
    if params.grammar is not None and params.format is None:
        params = replace(params, format=OutputFormat(params.grammar))
    if not params.extra:
        return params
    found, extra = split_settings(params.extra)
    unset = {name: value for name, value in found.items() if getattr(params, name) is None}
    return replace(params, extra=extra, **unset)


def split_settings(fields: Mapping[str, Any]) -> tuple[Json, Json]:
    """Return the settings that have a typed field in GenParams, by that field's name, and then the others.

    A value that the field cannot hold, such as a provider's own kind of `tool_choice`, is among the others.
    """
    if not fields:
        return {}, {}
    known = checked(fields, _Settings)
    for name, only in _ONLY_VALUE.items():
        if fields.get(name) not in (None, only):
            raise invalid(name, "works only on a chat request that goes straight to a provider's /v1")
    extra = {name: value for name, value in fields.items() if name not in _NOT_EXTRA and value is not None}
    limit = known.max_tokens if known.max_completion_tokens is None else known.max_completion_tokens
    found: Json = {
        "max_tokens": limit,
        "temperature": known.temperature,
        "top_p": known.top_p,
        "stop": (known.stop,) if isinstance(known.stop, str) else known.stop,
        "parallel_tool_calls": known.parallel_tool_calls,
        "effort": known.reasoning_effort or _openrouters_effort(extra),
    }
    match extra.get("tool_choice"):
        case "auto" | "none" | "required":
            found["tool_choice"] = extra.pop("tool_choice")
        case {"type": "function", "function": {"name": str(name)}}:
            found["tool_choice"] = ForcedTool(name)
            del extra["tool_choice"]
    if format := _decode_format(extra.get("response_format")):
        found["format"] = format
        del extra["response_format"]
    return present(found), extra


def _openrouters_effort(extra: Mapping[str, Any]) -> str | None:
    """Read OpenRouter's `reasoning`. It also stays in `extra`, since it may hold more."""
    match extra.get("reasoning"):
        case {"effort": str(effort)}:
            return effort
        case {"enabled": bool(enabled)}:
            return "medium" if enabled else "none"
    return None


def _decode_format(format: object) -> OutputFormat | None:
    match format:
        case {"type": "json_object", **rest} if not rest:
            return OutputFormat()
        case {"type": "json_schema", "json_schema": {"schema": dict()} as fields}:
            return checked(fields, OutputFormat, "response_format.json_schema")
    return None


def encode_settings(params: GenParams) -> Json:
    """Spell the typed settings as a chat request does, except for the token limit and the temperature."""
    choice: object = params.tool_choice
    if isinstance(choice, ForcedTool):
        choice = {"type": "function", "function": {"name": choice.name}}
    format: Json | None = None
    if params.format and params.format.schema is None:
        format = {"type": "json_object"}
    elif params.format:
        format = {"type": "json_schema", "json_schema": present(asdict(params.format))}
    settings = {
        "top_p": params.top_p,
        "stop": list(params.stop) if params.stop else None,
        "tool_choice": choice,
        "parallel_tool_calls": params.parallel_tool_calls,
        "response_format": format,
        "reasoning_effort": None if params.effort == _openrouters_effort(params.extra) else params.effort,
    }
    return present(settings)
