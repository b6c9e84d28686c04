"""Makes JSON Schemas, as clients and MCP servers write them for tools and outputs."""

from typing import Any

from ..data import Json
from .values import Values

KEYWORDS_AS_NAMES = ["properties", "required", "enum", "const", "description", "additionalProperties"]


def object_schema(values: Values) -> Json:
    """Return a flat schema of an object that has the string `word`."""
    properties: Json = {"word": {"type": "string", "description": values.trace("Schema")}}
    properties |= values.some(
        0.25,
        count={"type": "integer", "minimum": 0, "default": 0},
        title={"type": ["string", "null"], "default": None},
        mode={"enum": ["", "é", values.trace("Schema")], "type": "string"},
        items={"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "number"}]}},
    )
    more = values.some(0.3, required=["word"], additionalProperties=values.chance(0.5), title="Arguments")
    if values.chance(0.15):
        properties["inner"], more["$defs"] = {"$ref": "#/$defs/Inner"}, {"Inner": {"type": "boolean"}}
    return {"type": "object", "properties": properties, **more}


def nested_schema(values: Values) -> Json:
    """Return a schema with subschemas in every kind of place. A router may have to reshape it."""
    section = values.choice(["$defs", "definitions"])

    def an_object(depth: int) -> Json:
        names = values.several(["a", "b", "c", values.choice(KEYWORDS_AS_NAMES)], 2)
        more = values.some(
            0.25,
            required=names[:1],
            additionalProperties=values.chance(0.5),
            description=values.trace("Schema"),
        )
        return {"type": "object", "properties": {name: any_schema(depth - 1) for name in names}, **more}

    def any_schema(depth: int) -> Any:
        match values.randrange(6) if depth > 0 else None:
            case 0 | 1:
                return an_object(depth)
            case 2:
                return {"type": "array", "items": an_object(depth)}
            case 3 | 4:
                return combination(depth)
        # A constant may look like a schema, and is still no schema.
        leaves = [
            {"type": "string"},
            {"type": "integer"},
            {"const": {"type": "object", "properties": {}}},
            True,
        ]
        return values.choice([*leaves, *({"$ref": f"#/{section}/{name}"} for name in ("One", "Other"))])

    def combination(depth: int) -> Json:
        return {
            values.choice(["anyOf", "anyOf", "oneOf", "allOf"]): [an_object(depth), any_schema(depth - 1)]
        }

    root = an_object(3) | (combination(2) if values.chance(0.3) else {})
    return root | {section: {"One": an_object(1), "Other": an_object(2)}}


def may_be_reshaped(schema: Json) -> bool:
    """Tell whether a schema is one of those that a router may have to reshape when it translates."""
    return "$defs" in schema or "definitions" in schema


def odd_schema(values: Values) -> Json:
    """Return a tool's schema whose root some providers refuse as it is."""
    about = values.some(0.4, description=values.trace("Schema"))
    named: Json = {"type": "object", "properties": {"id": {"type": "string"}, "word": {"type": "integer"}}}
    numbered = {"type": "object", "properties": {"id": {"type": "integer"}, "all": True}, "required": ["id"]}
    tree = {
        "type": "object",
        "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}},
    }
    alternatives = {
        keyword: values.several(
            [named, named, numbered, {"$ref": "#/$defs/Named"}, {"required": ["id"]}], 4, 2
        )
        for keyword in values.several(["anyOf", "oneOf", "allOf"], 2)
    }
    references = {
        "left": {"$ref": "#/$defs/Tree"},
        "right": {"$ref": "#/$defs/Tree"},
        "own": {"$ref": "#/$defs/Named", "description": values.trace("Schema")},
        "list": {"type": "array", "items": values.chance(0.5)},
        "root": {"$ref": "#"},
        "lost": {"$ref": "#/$defs/Missing"},
    }
    definitions = {"$defs": {"Named": named | {"description": values.trace("Schema")}, "Tree": tree}}
    roots: list[Json] = [
        {"type": "object"},
        {"properties": named["properties"]} | values.some(0.5, type=["object", "null"]),
        alternatives | definitions,
        alternatives | definitions | {"type": "object", "properties": {"word": {"type": "string"}}},
        {"type": "object", "properties": values.some(0.7, **references)} | definitions,
        {"$ref": "#/$defs/Named"} | definitions,
    ]
    return values.choice(roots) | about
