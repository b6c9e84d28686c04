"""Puts the values that properties compare into words, for a reader who does not know the neutral model."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from woollama_fixtures.prompts import ForcedTool, Image, JsonOutput, Text, ToolCall, ToolResult


def quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=vars)


def called(name: str) -> Callable[[object], str]:
    """Return a wording that puts a name before the value."""
    return lambda value: f"{name} {quoted(value)}"


def finishes(reasons: Sequence[str]) -> str:
    return f"the finish reason {' and then '.join(map(quoted, reasons))}" if reasons else "no finish reason"


def usage(counts: Sequence[int | None] | None) -> str:
    return "{} input, {} output and {} total tokens".format(*map(quoted, counts)) if counts else "no usage"


def calls(made: Iterable[tuple[str, Any]]) -> str:
    return "; ".join(f"a call of {name} with {quoted(arguments)}" for name, arguments in made) or "no call"


def settings(values: Mapping[str, object]) -> str:
    return f"a request with {' and '.join(_setting(name, value) for name, value in values.items())}"


def _setting(name: str, value: object) -> str:
    match value:
        case None:
            return "no output format" if name == "output" else f"no {name}"
        case JsonOutput(schema):
            return f"the output schema {quoted(schema)}" if schema else "JSON output without a schema"
        case ForcedTool(tool):
            return f"a forced call of {tool}"
    return f"{name} {quoted(value)}"


def parts(content: Iterable[tuple[str, object]]) -> str:
    """Put a conversation into words. Each entry is a role with one part, or with a list of texts."""
    return "; ".join(f"{role}: {_part(part)}" for role, part in content) or "no message"


def _part(part: object) -> str:
    match part:
        case ToolCall(id, name, arguments):
            return f"call {id} of {name} with {quoted(arguments)}"
        case ToolResult(id, inner, is_error):
            return f"the {'failure' if is_error else 'result'} of call {id}, {_part(list(inner)) or 'empty'}"
        case Image(url, detail):
            return f"the image {quoted(url)}" + (f" in {detail} detail" if detail else "")
        case Text(text):
            return quoted(text)
        case list():
            return " + ".join(map(_part, part))
    return quoted(part)
