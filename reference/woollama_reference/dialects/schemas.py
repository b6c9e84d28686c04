"""Reshapes a tool's JSON Schema, as MCP servers write it, into one that providers accept."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from msgspec.json import encode

from ..values import Json, without

_COMBINATIONS = ("allOf", "anyOf", "oneOf")
_MAX_INLINED = 256
"""The most references that are replaced in one schema."""
_MAX_GROWTH = 16
"""What replaces them may be this many times the size of the schema, or _ALWAYS_ALLOWED_BYTES if more."""
_ALWAYS_ALLOWED_BYTES = 64 << 10


def object_schema(schema: Mapping[str, Any]) -> Json:
    """Make the root a plain object with `properties`, as OpenAI and Anthropic demand.

    The properties of alternatives at the root are merged, and the alternatives move into the description.
    So the model still learns of them, and the tool checks its own arguments anyway.
    """
    root = {**schema, "type": "object", "properties": _table(schema, "properties")}
    if not root.keys().isdisjoint(_COMBINATIONS):
        _merge_alternatives(root, schema)
    return root


def _merge_alternatives(root: Json, schema: Mapping[str, Any]) -> None:
    own = root["properties"]
    combined = {name: rule for name in _COMBINATIONS if isinstance(rule := root.pop(name, None), list)}
    variants: dict[str, dict[bytes, Any]] = {}
    for branch in chain.from_iterable(combined.values()):
        for name, value in _table(_referred(branch, schema) or branch, "properties").items():
            if name not in own:
                variants.setdefault(name, {})[encode(value)] = value
    for name, found in variants.items():
        first, *others = found.values()
        own[name] = {"anyOf": [first, *others]} if others else first
    if combined:
        demand = f"The arguments must also match this schema: {encode(combined).decode()}"
        root["description"] = f"{schema.get('description', '')}\n{demand}".strip()


def self_contained(schema: Json) -> Json:
    """Replace references and boolean subschemas, since Ollama drops the first and refuses the second."""
    inlined, room = 0, max(_MAX_GROWTH * len(encode(schema)), _ALWAYS_ALLOWED_BYTES)

    def expand(node: Any, inside: tuple[str, ...]) -> Any:
        nonlocal inlined, room
        if not isinstance(node, dict):
            return {} if isinstance(node, bool) else node
        target = "$ref" in node and _referred(node, schema)
        if target and node["$ref"] not in inside and inlined < _MAX_INLINED:
            inlined, room = inlined + 1, room - len(encode(target))
            if room >= 0:
                return expand(target | without(node, "$ref"), (*inside, node["$ref"]))
        node = dict(node)
        if "properties" in node and (properties := _table(node, "properties")):
            node["properties"] = {name: expand(value, inside) for name, value in properties.items()}
        if "items" in node:
            node["items"] = expand(node["items"], inside)
        for name in _COMBINATIONS:
            if isinstance(node.get(name), list):
                node[name] = [expand(branch, inside) for branch in node[name]]
        return node

    return dict(expand(schema, ()))


def _table(node: object, name: str) -> Json:
    table = node.get(name) if isinstance(node, Mapping) else None
    return dict(table) if isinstance(table, Mapping) else {}


def _referred(node: object, root: Mapping[str, Any]) -> Json:
    """Return the definition that the node's `$ref` points at, or nothing."""
    match node:
        case {"$ref": str(reference)} if reference.count("/") == 2 and reference.startswith("#/"):
            _, section, name = reference.split("/")
            return _table(root.get(section), name)
    return {}
