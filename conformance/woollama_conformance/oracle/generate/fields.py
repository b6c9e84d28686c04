"""Draws fields and values from the SDKs' types, and makes the mistakes that a client can make."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from typing import Any

from ..data import Json
from ..sdk import schemas
from .values import Values

DEEPEST = 5
NOT_DRAWN = {"model", "stream", "background", "conversation", "previous_response_id", "store"}
"""Moves of their own set these, since they change what kind of action it is."""
WRONG: list[Any] = [None, "", 0, -1, 1.5, True, False, [], {}, "wrong", [7], {"wrong": 1}]


class Types:
    """One type of an SDK, with the types inside it."""

    def __init__(self, name: str, values: Values) -> None:
        self.root: Json = schemas().get(name, {"properties": {}})
        self._values = values

    def _alternatives(self, schema: Json) -> list[Json]:
        if "$ref" in schema:
            return self._alternatives(self.root["$defs"][schema["$ref"].rpartition("/")[2]])
        return (
            [one for each in schema["anyOf"] for one in self._alternatives(each)]
            if "anyOf" in schema
            else [schema]
        )

    def draw(self, schema: Json, depth: int = 0, nulls: bool = True) -> Any:
        values, choices = self._values, self._alternatives(schema)
        given = [each for each in choices if each.get("type") != "null"]
        schema = values.choice(given if given and not (nulls and values.chance(0.2)) else choices)
        if "const" in schema or "enum" in schema:
            return values.choice(schema.get("enum") or [schema["const"]])
        match schema.get("type"):
            case "null":
                return None
            case "boolean":
                return values.chance(0.5)
            case "integer":
                return values.choice([0, 1, 2, values.whole_number()])
            case "number":
                return values.choice([0, 1, values.fraction()])
            case "array":
                length = values.choice([0, 1, 1, 2]) if depth < DEEPEST else 0
                return [self.draw(schema.get("items", {}), depth + 1, nulls) for _ in range(length)]
            case "object" if "properties" in schema:
                required = schema.get("required", ())
                names = [
                    n for n in schema["properties"] if n in required or (depth < 3 and values.chance(0.4))
                ]
                return {name: self.draw(schema["properties"][name], depth + 1, nulls) for name in names}
            case "object":
                inner = schema.get("additionalProperties")
                return {values.trace("Field"): self.draw(inner if isinstance(inner, dict) else {}, DEEPEST)}
        return "" if values.chance(0.08) else values.trace("Field")

    def with_one_more(self, body: Json) -> Json:
        """Add a field that the request lacks, at any depth, or one more item to one of its lists."""
        body, values = deepcopy(body), self._values
        places = list(self._places(body, self.root))
        if not places:  # No SDK has types for this dialect.
            return body
        holder, schema = places[0] if values.chance(0.5) else values.choice(places)
        if isinstance(holder, list):
            holder.insert(values.randint(0, len(holder)), self.draw(schema.get("items", {}), 1))
        elif absent := [n for n in schema["properties"] if n not in holder and n not in NOT_DRAWN]:
            name = values.choice(absent)
            holder[name] = self.draw(schema["properties"][name], 1)
        return body

    def _places(self, value: Any, schema: Json) -> Iterator[tuple[Any, Json]]:
        """Yield each object and list in a value, with a type that fits it."""
        fitting = [each for each in self._alternatives(schema) if _fits(value, each)]
        if not fitting:
            return
        yield value, (schema := fitting[0])
        members = value.items() if isinstance(value, dict) else enumerate(value)
        for key, member in members:
            inner = schema["properties"].get(key) if isinstance(value, dict) else schema.get("items")
            if inner and isinstance(member, dict | list):
                yield from self._places(member, inner)

    def reply_fields(self, written: Collection[str]) -> Json:
        """Return optional fields of a provider's reply, and details of its usage, beyond the fake's own."""
        properties, values = self.root["properties"], self._values
        optional = [n for n in properties if n not in self.root.get("required", ()) and n not in written]
        fields = {
            name: self.draw(properties[name], 2, nulls=False) for name in values.several(optional, 2, 0)
        }
        usage = next((e for e in self._alternatives(properties.get("usage", {})) if "properties" in e), None)
        details = {
            n: e for n, e in (usage or {}).get("properties", {}).items() if "details" in n or "cache_" in n
        }
        return fields | {"usage": {name: self._counts(each) for name, each in details.items()}}

    def _counts(self, schema: Json) -> Any:
        """Draw numbers of tokens that are smaller than any turn's totals."""
        first = self._alternatives(schema)[0]
        if "properties" in first:
            return {name: self._counts(each) for name, each in first["properties"].items()}
        return self._values.randrange(9) if first.get("type") == "integer" else None


def _fits(value: Any, schema: Json) -> bool:
    if isinstance(value, list):
        return schema.get("type") == "array"
    if "properties" not in schema:
        return False
    for tag in {"type", "role"} & value.keys():
        tags = schema["properties"].get(tag)
        if tags is None or value[tag] not in (tags.get("enum") or [tags.get("const", value[tag])]):
            return False
    return "type" in value or "role" in value or value.keys() & schema["properties"].keys() != set()


def with_a_mistake(body: Json, values: Values) -> Json:
    """Remove one member of a request, at any depth, or give it a wrong value."""
    body = holder = deepcopy(body)
    while holder:
        key: Any = values.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if isinstance(holder[key], dict | list) and holder[key] and values.chance(0.55):
            holder = holder[key]
            continue
        if values.chance(0.2):
            del holder[key]
        else:
            holder[key] = deepcopy(values.choice(WRONG))
        break
    return body
