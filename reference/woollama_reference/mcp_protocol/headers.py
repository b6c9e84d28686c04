"""The HTTP headers in which the stateless revision repeats parts of a request's body."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..values import Json
from .messages import HEADER_MISMATCH, Fields, RpcError, member

SESSION_HEADER = "mcp-session-id"
REVISION_HEADER = "mcp-protocol-version"

_MARK = "x-mcp-header"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_NAMED_BY |= dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_BASE64 = re.compile(r"=\?base64\?(.*)\?=")
_HOLD_DATA = ("const", "default", "enum", "examples")
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")

Path = tuple[str, ...]


def marked_arguments(schema: Json) -> dict[str, Path]:
    """Map the name of each header that a tool asks for to its argument. Raises ValueError at a bad mark."""
    marked: dict[str, Path] = {}
    for path, part in _marked_parts(schema, ()):
        name = part[_MARK]
        if not path or part.get("type") not in ("string", "integer", "boolean"):
            raise ValueError(f"`{_MARK}` may only mark a property that is a string, an integer or a boolean")
        if not isinstance(name, str) or not _TOKEN.fullmatch(name):
            raise ValueError(f"`{_MARK}` must be the name of a header")
        if marked.setdefault(f"mcp-param-{name.lower()}", path) != path:
            raise ValueError(f"`{_MARK}` names the header {name} twice")
    return marked


def _marked_parts(schema: Any, path: Path | None) -> Iterator[tuple[Path | None, Json]]:
    """Yield each marked part of a schema. Its path is None unless only `properties` lead to it."""
    if isinstance(schema, list):
        for part in schema:
            yield from _marked_parts(part, None)
    elif isinstance(schema, dict):
        if _MARK in schema:
            yield path, schema
        for keyword, value in schema.items():
            if keyword in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
                for name, part in value.items():
                    direct = path is not None and keyword == "properties"
                    yield from _marked_parts(part, (*(path or ()), name) if direct else None)
            elif keyword not in _HOLD_DATA:
                yield from _marked_parts(value, None)


def headers_for(method: str, params: Fields, tool: Json | None) -> dict[str, str]:
    """Build the headers of a request. `tool` is the listing of the tool that it calls, if any."""
    values = _repeated(method, params, tool)
    return {name: _escaped(text) for name, text in values.items() if text is not None}


def check_headers(headers: Mapping[str, str], method: str, params: Fields, tool: Json | None) -> None:
    """Raise RpcError unless the headers say what the body says."""
    for name, expected in _repeated(method, params, tool).items():
        given = headers.get(name)
        if (given is None) != (expected is None) or (given and _unescaped(given.strip())) != expected:
            raise RpcError(HEADER_MISMATCH, f"the header {name} does not match the request's body")


def _repeated(method: str, params: Fields, tool: Json | None) -> dict[str, str | None]:
    values: dict[str, str | None] = {"mcp-method": method}
    if method in _NAMED_BY:
        values["mcp-name"] = member(params, _NAMED_BY[method], str)
    if tool and (marked := marked_arguments(tool["inputSchema"])):
        arguments = member(params, "arguments", dict)
        values |= {name: _text_at(arguments, path) for name, path in marked.items()}
    return values


def _text_at(value: Any, path: Path) -> str | None:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    if isinstance(value, int | float):
        return str(value).lower().removesuffix(".0")
    return value if isinstance(value, str) else None


def _escaped(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not _BASE64.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="


def _unescaped(value: str) -> str | None:
    if not (wrapped := _BASE64.fullmatch(value)):
        return value
    with suppress(ValueError):
        return base64.b64decode(wrapped[1], validate=True).decode()
    return None
