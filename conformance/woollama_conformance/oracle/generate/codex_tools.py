"""Makes the kinds of tools that only the Responses API has, and the model's calls of them.

A router may name such a tool as it likes for another provider. So each description holds a marker, such as
`client.t17`, by which the fake provider finds the tool that the script calls.
"""

import json
from typing import Any, NamedTuple

from ..data import Json
from ..scripts import Call
from .schemas import object_schema
from .values import Values

NAMES = ("f", "g", "apply_patch", "get-weather")
NAMESPACES = ("crm", "mcp__files__", "functions", *("n" * length for length in (61, 62, 80)))
"""Joined to a name of one letter, the long ones are just within 64 characters, just over, and far over."""
HOSTED: list[Json] = [
    {"type": "web_search"},
    {"type": "local_shell"},
    {"type": "shell"},
    {"type": "image_generation"},
    {"type": "file_search", "vector_store_ids": ["vs_1"]},
    {"type": "code_interpreter", "container": {"type": "auto"}},
    {"type": "tool_search", "execution": "server"},
    {"type": "tool_search"},
]
OUTPUT_TYPES = {
    "function": "function_call_output",
    "custom": "custom_tool_call_output",
    "tool_search": "tool_search_output",
}


class Offered(NamedTuple):
    marker: str
    kind: str
    name: str
    namespace: str | None = None

    def as_choice(self, values: Values) -> Json:
        named = {"type": self.kind, "name": self.name}
        return named | ({"namespace": self.namespace} if self.namespace and values.chance(0.7) else {})


def _closed_schema(values: Values) -> Json:
    """Make a schema that strict mode takes, or one that falls short of that in a single place."""

    def closed(**members: Json) -> Json:
        return {
            "type": "object",
            "properties": members,
            "required": [*members],
            "additionalProperties": False,
        }

    word: Json = {"type": values.choice(["string", "integer", "number", "boolean"])}
    inner = values.choice([word, closed(word=word), closed(word=word) | {"required": []}, {"type": "object"}])
    return closed(word=word, more=values.choice([inner, {"type": "array", "items": inner}]))


class ToolMaker:
    """Makes the lists of tools in one request, and keeps track of those that the model can call."""

    def __init__(self, values: Values, daring: float) -> None:
        self._values, self._daring = values, daring
        self.offered: dict[tuple[str | None, str], Offered] = {}

    def tools(self, may_search: bool = True) -> list[Json]:
        """Make one list. Its names may be those of an earlier list, whose tools they then replace."""
        values = self._values
        if values.chance(0.04 * self._daring):
            # A function that omits `strict` is strict only among at most 20.
            many = range(values.randint(20, 21))
            return [{"type": "function", "name": f"f{n}", "parameters": _closed_schema(values)} for n in many]
        names = values.sample(NAMES, len(NAMES))
        tools = [self._plain(names.pop(), None) for _ in range(values.randint(0, 2))]
        for name in values.several(NAMESPACES, 2, least=0 if tools else 1):
            # Tools of the default namespace share their names with those outside any namespace.
            inner = names if name == "functions" else [*NAMES[:2], values.choice(NAMES[2:])]
            tools.append(self._namespace(name, values.several(inner, 3)))
        tools += [self._search()] if may_search and values.chance(0.3) else []
        tools += values.several(HOSTED, 2) if values.chance(0.4) else []
        if values.chance(0.02 * self._daring):
            tools.append(values.choice(tools))
        return values.sample(tools, len(tools))

    def _described(self, kind: str, name: str, namespace: str | None) -> str:
        marker = f"client.t{self._values.serial()}"
        self.offered[self._key(name, namespace)] = Offered(marker, kind, name, namespace)
        return f"{marker} {self._values.text('Tool')}"

    @staticmethod
    def _key(name: str, namespace: str | None) -> tuple[str | None, str]:
        return None if namespace == "functions" else namespace, name

    def _plain(self, name: str, namespace: str | None) -> Json:
        values, kind = self._values, self._values.choice(["function", "custom"])
        tool: Json = {"type": kind, "name": name, "description": self._described(kind, name, namespace)}
        if values.chance(0.1):
            del tool["description"], self.offered[self._key(name, namespace)]
        if kind == "custom":
            syntax = values.choice(["lark", "regex"])
            grammar = {"type": "grammar", "syntax": syntax, "definition": values.text("Grammar")}
            return tool | values.some(0.6, format=values.choice([grammar, grammar, {"type": "text"}]))
        closed = _closed_schema(values)
        schema = values.choice([object_schema(values), closed, closed, None, {}])
        strict = values.choice([False, None, schema is closed and values.chance(0.5)])
        return tool | values.some(0.85, parameters=schema) | values.some(0.6, strict=strict)

    def _namespace(self, name: str, names: list[str]) -> Json:
        tools = [self._plain(each, name) for each in names]
        described = self._values.some(0.7, description=self._values.text("About"))
        return {"type": "namespace", "name": name, "description": "", "tools": tools} | described

    def _search(self) -> Json:
        description = self._described("tool_search", "tool_search", None)
        schema = self._values.some(0.8, parameters=object_schema(self._values))
        return {"type": "tool_search", "execution": "client", "description": description, **schema}

    def choice(self) -> tuple[Any, list[Offered]]:
        """Make a `tool_choice`, and give it with the tools that the model may then call."""
        values, everything = self._values, list(self.offered.values())
        named = [tool for tool in everything if tool.kind != "tool_search"]
        if values.chance(0.12 * self._daring):
            unknown = {"type": "function", "name": "nothing"}
            only_hosted = {"type": "allowed_tools", "mode": "required", "tools": HOSTED[:1]}
            return values.choice([values.choice(HOSTED), unknown, {"type": "custom"}, only_hosted]), []
        if not named or values.chance(0.25):
            word = values.choice(["auto", "none", *["required"] * bool(everything)])
            return word, [] if word == "none" else everything
        allowed = values.several(named, 2)
        if values.chance(0.4):
            return allowed[0].as_choice(values), allowed[:1]
        entries = [tool.as_choice(values) for tool in allowed]
        entries += [{"type": "namespace", "name": t.namespace} for t in named[-1:] if t.namespace]
        entries = [*entries[: values.randint(len(allowed), len(entries))], *HOSTED[: values.randint(0, 1)]]
        mode = values.choice(["auto", "required"])
        return {"type": "allowed_tools", "mode": mode, "tools": entries}, allowed

    def call(self, tool: Offered) -> Call:
        """Make a call. A model that is shown a custom tool as a function does not always write a string."""
        values = self._values
        arguments: Any = {} if values.chance(0.1) else values.data("Argument", depth=1)
        if tool.kind == "custom" and values.chance(0.85):
            arguments = {"input": values.choice([*[values.text("Argument")] * 5, "", '{"input": 1}', 7])}
        text = json.dumps(arguments, ensure_ascii=False)
        return Call(tool=tool.marker, arguments=text, id=values.trace("Call"), in_pieces=values.chance(0.5))
