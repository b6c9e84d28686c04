"""Draws fields and values from the SDKs' types, and makes the mistakes that a client can make."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Set
from copy import deepcopy
from functools import cache
from typing import Any

from ..data import Json, at
from ..sdk import schemas
from ..traces import TRACE
from .values import Values

DEEPEST = 6
NOT_DRAWN = {"model", "stream", "background", "conversation", "previous_response_id", "store", "betas"}
"""Moves of their own set these, since they change what kind of action it is."""
NAMES = ("name", "tool_name", "namespace")
IDS = ("call_id", "tool_use_id", "tool_call_id")
WRONG: list[Any] = [None, "", 0, -1, 1.5, True, False, [], {}, "wrong", [7], {"wrong": 1}]


class Types:
    """One type of an SDK, with the types inside it."""

    def __init__(self, name: str, values: Values) -> None:
        self.root: Json = schemas().get(name, {"properties": {}})
        self._name, self._values = name, values
        self._aim: Set[str] = frozenset()
        """The references through which the types that are aimed at can be reached."""
        self._used: dict[tuple[str, ...], list[str]] = {NAMES: [], IDS: []}
        """The names and ids in the request. A new part mostly uses one of these, and so refers to another."""

    def aim_at_a_rare_type(self) -> None:
        """Make the coming parts lead to one family of types. Chance alone would seldom get to a deep one."""
        if families := _families(self._name):
            self._aim = self._values.choice(families)

    def _is_aimed_at(self, schema: Json) -> bool:
        return bool(self._aim) and not self._aim.isdisjoint(_references(schema))

    def _alternatives(self, schema: Json) -> list[Json]:
        if "$ref" in schema:
            return self._alternatives(self.root["$defs"][schema["$ref"].rpartition("/")[2]])
        return (
            [one for each in schema["anyOf"] for one in self._alternatives(each)]
            if "anyOf" in schema
            else [schema]
        )

    def draw(self, schema: Json, depth: int = 0, nulls: bool = True) -> Any:
        values, is_aimed_at = self._values, self._is_aimed_at(schema) and depth < DEEPEST
        while is_aimed_at and "anyOf" in schema:
            schema = values.choice([each for each in schema["anyOf"] if self._is_aimed_at(each)])
        choices = self._alternatives(schema)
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
                length = values.choice([1, 2, 3] if is_aimed_at else [0, 1, 1, 2]) if depth < DEEPEST else 0
                return [self.draw(schema.get("items", {}), depth + 1, nulls) for _ in range(length)]
            case "object" if "properties" in schema:
                required = schema.get("required", ())
                members = {
                    name: self.draw(member, depth + 1, nulls)
                    for name, member in schema["properties"].items()
                    if name in required
                    or (is_aimed_at and self._is_aimed_at(member))
                    or (depth < 3 and values.chance(0.3))
                }
                return {name: self._perhaps_used(name, member) for name, member in members.items()}
            case "object":
                inner = schema.get("additionalProperties")
                return {values.trace("Field"): self.draw(inner if isinstance(inner, dict) else {}, DEEPEST)}
        return "" if values.chance(0.08) else values.trace("Field")

    def _perhaps_used(self, key: str, value: Any) -> Any:
        for keys, used in self._used.items():
            if key in keys and isinstance(value, str) and TRACE.fullmatch(value):
                used.append(self._values.choice(used) if used and self._values.chance(0.7) else value)
                return used[-1]
        return value

    def with_one_more(self, body: Json) -> Json:
        """Add a field that the request lacks, at any depth, or one more item to one of its lists."""
        body, values = deepcopy(body), self._values
        places = list(self._places(body, self.root))
        if not places:  # No SDK has types for this dialect.
            return body
        for keys, used in self._used.items():
            given = (holder.get(key) for holder, _ in places if isinstance(holder, dict) for key in keys)
            used += [value for value in given if isinstance(value, str)]
        gaps = [gap for place in places for gap in _gaps(*place)]
        aimed = [gap for gap in gaps if self._is_aimed_at(gap[2])]
        # Without an aim, the top level gets half of all parts, since each of its fields is a feature.
        top = [gap for gap in gaps if gap[0] is body] if values.chance(0.5) else []
        if gaps:
            holder, name, schema = values.choice(aimed or top or gaps)
            if isinstance(holder, list):
                holder.insert(values.randint(0, len(holder)), self.draw(schema, 1))
            else:
                holder[name] = self.draw(schema, 1)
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


def with_rare_parts(body: Json, name: str, values: Values) -> Json:
    """Add fields and items from the SDK's type of that name: a few of any kind, or several of one family."""
    types = Types(values.choice([each for each in schemas() if each.startswith(name)] or [name]), values)
    is_aimed = values.chance(0.6)
    if is_aimed:
        types.aim_at_a_rare_type()
    for _ in range(values.randint(1, 2 + is_aimed)):
        body = types.with_one_more(body)
    return body


def _gaps(holder: Any, schema: Json) -> list[tuple[Any, str, Json]]:
    """List where a part can be added to a list or an object, each with the part's name and type."""
    if isinstance(holder, list):
        return [(holder, "", schema.get("items", {}))]
    return [
        (holder, n, each)
        for n, each in schema["properties"].items()
        if n not in holder and n not in NOT_DRAWN
    ]


def _references(schema: Json) -> Iterator[str]:
    """Yield the names of the types that a schema refers to directly."""
    if "$ref" in schema:
        yield schema["$ref"].rpartition("/")[2]
    for inner in (
        *schema.get("anyOf", ()),
        *schema.get("properties", {}).values(),
        *filter(None, [schema.get("items")]),
    ):
        yield from _references(inner)


@cache
def _families(name: str) -> list[frozenset[str]]:
    """Group the types inside an SDK's type by how their tags begin, as `tool_addition` and `tool_removal` do.

    Each family comes with all the types that hold one of its members, at any depth.
    """
    types: Json = schemas().get(name, {}).get("$defs", {})
    holders, families = defaultdict[str, set[str]](set), defaultdict[object, set[str]](set)
    for each, schema in types.items():
        for inner in _references(schema):
            holders[inner].add(each)
    for each, schema in types.items():
        tag = at(schema, ["properties", "type", "const"])
        families[(tag.partition("_")[0], *sorted(holders[each])) if isinstance(tag, str) else each].add(each)
    for family in families.values():
        while more := {holder for each in family for holder in holders[each]} - family:
            family |= more
    return [frozenset(family) for family in families.values()]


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
