"""Turns the tools of a Responses request into plain functions, and the model's calls back into items.

Other dialects know only functions with one name and JSON arguments. So a function in a `namespace` gets a
joined name, and a `custom` tool, which takes free text, becomes a function with one string argument. A
`tool_search` that the client runs becomes a function of that name. Any other kind of tool is built into
OpenAI's service or its models, and is called hosted here.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.json import encode

from ...errors import checked, invalid
from ...lm import ForcedTool, LmError, ToolCall, ToolChoice, ToolDefinition
from ...values import Json, Name
from ..schemas import object_schema

SEARCH = "tool_search"

CLIENT_KINDS = ("function", "custom", "namespace")
_MAX_NAME = 64
_MAX_STRICT_TOOLS = 20
"""Anthropic refuses a request with more strict tools than this."""
_STRICT_KEYWORDS = {
    "type",
    "title",
    "description",
    "enum",
    "items",
    "properties",
    "required",
    "additionalProperties",
}
_DEFAULT_NAMESPACE = "functions"
_FREE_TEXT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
    "required": ["input"],
    "additionalProperties": False,
}


class _Format(Struct):
    syntax: str = ""
    definition: str = ""


class _Tool(Struct):
    name: Name
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    format: _Format | None = None


class _Namespace(Struct):
    name: Name
    tools: list[Json]
    description: str | None = None


class _Allowed(Struct):
    mode: Literal["auto", "required"]
    tools: list[Json]


class _Offered(NamedTuple):
    definition: ToolDefinition
    name: str
    namespace: str | None
    kind: str


def joined_name(name: str, namespace: str | None) -> str:
    """Give the name under which the model knows a tool. It is the same in every request."""
    if namespace in (None, "", _DEFAULT_NAMESPACE):
        return name
    joined = f"{namespace.rstrip('_')}__{name}"
    if len(joined) <= _MAX_NAME:
        return joined
    digest = hashlib.blake2b(joined.encode(), digest_size=4).hexdigest()
    return f"{joined[: _MAX_NAME - len(digest) - 1]}_{digest}"


def free_text_arguments(text: str) -> str:
    return encode({"input": text}).decode()


class ClientTools:
    """Holds the tools that a client offers in one request."""

    def __init__(self) -> None:
        self._offered: dict[str, _Offered] = {}
        self.left_out: list[str] = []
        """The types of the hosted tools that were offered."""

    def add(self, tools: object, param: str) -> list[Json]:
        """Offer a list of tools, and return those that the model will see.

        A tool replaces one of the same name from an earlier list. Two in one list are refused.
        """
        given = checked(tools, list[Json], param)
        seen: set[str] = set()
        for offered in self._read(given, param, None):
            if (name := offered.definition.name) in seen:
                raise invalid(param, f"holds two tools that are named {name[:200]!r}")
            seen.add(name)
            self._offered[name] = offered
        return [tool for tool in given if tool["type"] in CLIENT_KINDS or _is_client_search(tool)]

    def add_found(self, tools: object, param: str) -> str:
        """Offer the tools that the client's search has found, and return the words that tell the model."""
        self.add(tools, param)
        names = [tool.definition.name for tool in self._read(checked(tools, list[Json], param), param, None)]
        return f"You can now call these tools: {', '.join(names)}" if names else "No tool was found."

    def _read(self, tools: list[Json], param: str, namespace: _Namespace | None) -> Iterator[_Offered]:
        for at, fields in enumerate(tools):
            here = f"{param}[{at}]"
            match checked(fields.get("type"), str, f"{here}.type"):
                case "namespace" if not namespace:
                    inner = checked(fields, _Namespace, here)
                    yield from self._read(inner.tools, f"{here}.tools", inner)
                case "function" | "custom" as kind:
                    # A namespace's description can be long, so only its first tool carries it.
                    preface = namespace.description if namespace and at == 0 else None
                    tool = checked(fields, _Tool, here)
                    yield _offer(tool, kind, namespace.name if namespace else None, preface)
                case "tool_search" if _is_client_search(fields):
                    yield _offer(checked(fields | {"name": SEARCH}, _Tool, here), SEARCH, None, None)
                case hosted:
                    self.left_out.append(hosted)

    def choose(self, choice: str | Json | None) -> tuple[Sequence[ToolDefinition], ToolChoice | None]:
        """Apply `tool_choice`. Give the tools that the model may call, and whether it must call one."""
        offered = list(self._offered.values())
        if len(offered) <= _MAX_STRICT_TOOLS:
            offered = list(map(_strict_if_possible, offered))
        match choice:
            case {"type": "function" | "custom", "name": str()} if isinstance(choice, dict):
                forced = ForcedTool(self._named(choice)[0].definition.name)
                return [tool.definition for tool in offered], forced
            case {"type": "allowed_tools"}:
                allowed = checked(choice, _Allowed, "tool_choice")
                names = {tool.definition.name for entry in allowed.tools for tool in self._named(entry)}
                offered = [tool for tool in offered if tool.definition.name in names]
                mode: ToolChoice | None = allowed.mode
            case "auto" | "none" | "required" | None:
                mode = choice
            case {"type": str(hosted)} if hosted not in ("function", "custom"):
                raise invalid(
                    "tool_choice", f"forces the hosted tool {hosted[:200]!r}, which this model lacks"
                )
            case _:
                raise invalid("tool_choice", "must be auto, none, required, allowed_tools or a tool's `name`")
        if mode == "required" and not offered:
            raise invalid("tool_choice", "requires a call, but this model has none of the tools on offer")
        return [tool.definition for tool in offered], mode if offered else None

    def _named(self, entry: Json) -> list[_Offered]:
        """Find the tools that an entry of `tool_choice` stands for. A hosted one stands for none."""
        offered, name = self._offered.values(), entry.get("name")
        if entry.get("type") == "namespace":
            found = [tool for tool in offered if tool.namespace == name]
        elif entry.get("type") in ("function", "custom"):
            found = [tool for tool in offered if tool.name == name]
            found = [tool for tool in found if tool.namespace == entry.get("namespace")] or found
        else:
            return [tool for tool in offered if tool.kind == entry.get("type")]
        if not found:
            raise invalid("tool_choice", f"names {str(name)[:200]!r}, which is not among the tools")
        return found

    def call_item(self, call: ToolCall) -> Json:
        """Spell a call as the kind of item that the client expects for that tool."""
        tool = self._offered.get(call.name)
        item: dict[str, Any] = {"call_id": call.id, "name": tool.name if tool else call.name}
        if tool and tool.namespace:
            item["namespace"] = tool.namespace
        if tool and tool.kind == SEARCH:
            fields = {"call_id": call.id, "execution": "client", "arguments": call.presentable().parse()}
            return {"type": "tool_search_call", **fields}
        if tool and tool.kind == "custom":
            return {"type": "custom_tool_call", **item, "input": free_text(call)}
        return {**call.extra, "type": "function_call", **item, "arguments": call.arguments}


def choice_among_own_tools(choice: str | Json | None) -> ToolChoice | None:
    """Read `tool_choice` for a recipe that runs tools of its own, which the request does not list."""
    match choice:
        case "auto" | "none" | "required" | None:
            return choice
        case {"type": "function", "name": str(name)}:
            return ForcedTool(name)
    raise invalid("tool_choice", "must be auto, none, required or a function's `name` for this recipe")


def _offer(tool: _Tool, kind: str, namespace: str | None, preface: str | None) -> _Offered:
    paragraphs = [preface, tool.description]
    if tool.format and tool.format.definition:
        paragraphs.append(f"`input` must match this {tool.format.syntax} grammar:\n{tool.format.definition}")
    definition = ToolDefinition(
        joined_name(tool.name, namespace),
        "\n\n".join(filter(None, paragraphs)),
        _FREE_TEXT if kind == "custom" else tool.parameters or object_schema({}),
        tool.strict,
    )
    return _Offered(definition, tool.name, namespace, kind)


def _is_client_search(tool: Json) -> bool:
    return tool["type"] == SEARCH and tool.get("execution") == "client"


def _strict_if_possible(tool: _Offered) -> _Offered:
    """Make a function strict if it leaves that open, as OpenAI does. Other dialects would take it for lax.

    OpenAI also rewrites a schema so that it can be strict. That would make optional arguments required.
    """
    definition = tool.definition
    if tool.kind == "function" and definition.strict is None and _can_be_strict(definition.parameters):
        return tool._replace(definition=replace(definition, strict=True))
    return tool


def _can_be_strict(schema: object) -> bool:
    """Tell whether every provider's strict mode takes this schema as it is."""
    if not isinstance(schema, dict) or not schema.keys() <= _STRICT_KEYWORDS:
        return False
    match schema:
        case {
            "type": "object",
            "properties": dict(members),
            "required": list(names),
            "additionalProperties": False,
        }:
            return sorted(members) == sorted(map(str, names)) and all(map(_can_be_strict, members.values()))
        case {"type": "array", "items": items}:
            return _can_be_strict(items)
    return schema.get("type") in ("string", "number", "integer", "boolean")


def free_text(call: ToolCall) -> str:
    """Take the text out of a custom tool's arguments. If the model wrote something else, pass that on."""
    try:
        text = call.parse().get("input")
    except LmError:
        text = None
    return text if isinstance(text, str) else call.arguments
