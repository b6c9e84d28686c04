"""Tools as a model sees them: a description going in, a whole call coming out.

A nameless tool, a schema that is not an object or a duplicate name raises `LmConfigError` when it is
configured.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from .errors import LmConfigError, LmError


@dataclass(frozen=True, slots=True)
class ToolDefinition:
    name: str
    description: str
    parameters: Mapping[str, Any]
    strict: bool | None = None

    def __post_init__(self) -> None:
        if not self.name:
            raise LmConfigError("empty_tool_name", "a tool needs a name")
        if not isinstance(self.parameters, Mapping):
            raise LmConfigError("tool_parameters_not_object", f"the schema of {self.name!r} is not an object")


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON text, as the model wrote it."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """The call's other fields in OpenAI's chat dialect, such as the signature that Gemini puts there."""

    def __post_init__(self) -> None:
        if not self.id:
            raise LmError("missing_tool_call_id", "a tool call has no id")
        if not self.name:
            raise LmError("incomplete_tool_call", "a tool call has no name")

    def parse(self) -> dict[str, Any]:
        """Return the arguments, or raise LmError if they are not a JSON object."""
        try:
            arguments = _DECODER.decode(self.arguments)
            if "\\u" in self.arguments or not self.arguments.isascii():
                _ENCODER.encode(arguments).encode()  # JSON can spell half a character.
        except (ValueError, RecursionError) as error:
            raise LmError("invalid_tool_arguments", f"the arguments are not JSON: {error}") from error
        if not isinstance(arguments, dict):
            raise LmError("tool_arguments_not_object", "the arguments are not a JSON object")
        return arguments

    def presentable(self) -> "ToolCall":
        """Empty the arguments if they are broken, since providers refuse a history that holds such a call."""
        try:
            self.parse()
        except LmError:
            return replace(self, arguments="{}")
        return self


def distinct_tools(tools: Iterable[ToolDefinition]) -> tuple[ToolDefinition, ...]:
    by_name: dict[str, ToolDefinition] = {}
    for tool in tools:
        if tool.name in by_name:
            raise LmConfigError("duplicate_tool_name", f"two tools are named {tool.name!r}")
        by_name[tool.name] = tool
    return tuple(by_name.values())


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")


# With these options `json.loads` and `json.dumps` would build a new one for each call in a history.
_DECODER = json.JSONDecoder(parse_constant=_refuse)
_ENCODER = json.JSONEncoder(ensure_ascii=False)
