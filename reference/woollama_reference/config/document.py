"""Reads one config file, expands its variables and checks its keys. Errors name the file and the key.

An unknown key stops the router. Nobody can tell from its name whether it is harmless: another program
may use it for a provider's address or to switch a tool off, and ignoring it would then send a prompt to
the wrong host or run a forbidden tool. So the keys that are safe to ignore are listed, and not the
dangerous ones. A Struct that describes a table may have two class variables for this:

    ignored_keys: ClassVar = {"autoApprove"}                 # loads, with a warning
    refused_keys: ClassVar = {"api_base": "use `base_url`"}  # stops the router, with this advice

Both apply at every level, also to a Struct inside another.
"""

import difflib
import json
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import jsonc  # type: ignore[import-untyped]
import msgspec
from msgspec import Struct
from msgspec.inspect import AnyType, CollectionType, DictType, StructType, Type, UnionType, type_info
from yarl import URL

from ..nesting import MAX_DEPTH, is_deeper
from .settings import ConfigError

S = TypeVar("S", bound=Struct)
_REFERENCE = re.compile(r"\$\{([^}]*)\}")
_COMMENT_PREFIXES = ("_", "$", "//")
_COMMENT_KEYS = ("comment", "description", "note", "notes")
_ANY = AnyType()


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}: line {line}: save the file as UTF-8 ({error})") from error


def check_url(key: str, url: str) -> None:
    parts = URL(url)
    if parts.scheme not in ("http", "https") or not parts.host or parts.port == 0 or re.search(r"\s", url):
        raise ValueError(f"`{key}` must be an http:// or https:// address, with no space in it")


def entries(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the named entries of a table, without comments such as `"_comment": "..."` among them."""
    for name, entry in table.items():
        if isinstance(entry, dict) or not name.startswith(_COMMENT_PREFIXES):
            yield name, entry


class Document:
    """One config file. If `variables` is None, `${...}` in it is ordinary text."""

    def __init__(self, path: Path, variables: Mapping[str, str] | None, warnings: list[str]) -> None:
        self.path = path
        self.variables = variables
        self._warnings = warnings
        self._left: dict[str, Collection[str]] = {}

    def define(self, variables: Mapping[str, str]) -> None:
        """Add variables for this file only. A name is all that is between the braces, such as `input:key`."""
        self.variables = {**(self.variables or {}), **variables}

    def leave(self, key: str, names: Collection[str]) -> None:
        """At `key`, leave `${NAME}` as it is written if NAME is one of these and is not set."""
        self._left[key] = names

    def error(self, key: str, cause: object) -> ConfigError:
        return ConfigError(f"{self.path}: {key}: {cause}" if key else f"{self.path}: {cause}")

    def warn(self, key: str, cause: str) -> None:
        self._warnings.append(str(self.error(key, cause)))

    def read(self, kind: type[S]) -> S:
        """Read the whole file as `kind`.

        A field of type `dict[str, Any]` is left as it was written. The caller passes each of its entries
        to `decode`, and so can skip a disabled entry whose variables are not set.
        """
        document = self._parse()
        if not isinstance(document, dict):
            raise self.error("", "expected a table of keys and values")
        fields = {}
        for name, value, expected in self._known_keys("", document, _struct_type(kind)):
            is_entries = isinstance(expected, DictType) and isinstance(expected.value_type, AnyType)
            fields[name] = value if is_entries else self._check(name, value, expected)
        return self._convert("", fields, kind)

    def decode(self, key: str, table: object, kind: type[S]) -> S:
        """Check and expand the table at `key`, with all that is inside it, and convert it to `kind`."""
        if not isinstance(table, dict):
            raise self.error(key, "expected a table of keys and values")
        return self._convert(key, self._check(key, table, _struct_type(kind)), kind)

    def expand(self, key: str, value: Any) -> Any:
        """Replace `${NAME}`, `${env:NAME}` and `${NAME:-default}`, and refuse any other `${...}`.

        This works on parsed values, so what a variable holds never needs escaping.
        """
        return self._check(key, value, _ANY)

    def _parse(self) -> Any:
        text = read_text(self.path)
        try:
            if self.path.suffix == ".json":
                document = jsonc.loads(text, object_pairs_hook=_refuse_repeated_keys)
                msgspec.json.encode(document)  # This refuses half a character, which only JSON can spell.
            else:
                document = tomllib.loads(text)
        except RecursionError as error:
            raise self.error("", "it is nested too deeply") from error
        except json.JSONDecodeError as error:
            if not text.strip():
                raise self.error("", "it is empty; write {} in it, or remove it") from error
            raise self.error("", f"line {error.lineno}, not counting comments: {error.msg}") from error
        except ValueError as error:
            raise self.error("", error) from error
        if is_deeper(document):
            raise self.error("", f"it is nested more than {MAX_DEPTH} levels deep")
        return document

    def _convert(self, key: str, fields: dict[str, Any], kind: type[S]) -> S:
        try:
            return msgspec.convert(fields, kind)
        except msgspec.ValidationError as error:
            raise self.error(key, str(error).replace("`$.", "`")) from error

    def _check(self, key: str, value: Any, expected: Type) -> Any:
        """Return `value` with its variables expanded and its ignored keys removed, at every level."""
        if isinstance(expected, UnionType):
            expected = next((member for member in expected.types if _describes(member, value)), _ANY)
        match value, expected:
            case str(), _ if self.variables is not None:
                return _REFERENCE.sub(lambda reference: self._look_up(key, reference[1]), value)
            case list(), _:
                item_type = expected.item_type if isinstance(expected, CollectionType) else _ANY
                return [self._check(key, item, item_type) for item in value]
            case dict(), StructType() as struct:
                known = self._known_keys(key, value, struct)
                return {name: self._check(f"{key}.{name}", item, kind) for name, item, kind in known}
            case dict(), _:
                item_type = expected.value_type if isinstance(expected, DictType) else _ANY
                return {
                    self.expand(key, name): self._check(f"{key}.{name}", item, item_type)
                    for name, item in value.items()
                }
        return value

    def _known_keys(
        self, key: str, table: dict[str, Any], struct: StructType
    ) -> Iterator[tuple[str, Any, Type]]:
        """Yield the name, value and type of each key that `struct` has. Warn of the others, or raise."""
        types = {field.encode_name: field.type for field in struct.fields}
        if struct.tag_field:
            types[struct.tag_field] = _ANY
        for name, value in table.items():
            place = f"{key}.{name}".lstrip(".")
            if name in types:
                yield name, value, types[name]
            elif name in getattr(struct.cls, "ignored_keys", ()):
                self.warn(place, "this router has no such setting, and ignores it")
            elif advice := getattr(struct.cls, "refused_keys", {}).get(name):
                raise self.error(place, f"this router cannot honour this key; {advice}")
            elif not name.startswith(_COMMENT_PREFIXES) and name not in _COMMENT_KEYS:
                meant = difflib.get_close_matches(name, types, 1, 0.75)
                hint = f"did you mean `{meant[0]}`?" if meant else f"the keys here are {', '.join(types)}."
                raise self.error(place, f"unknown key; {hint} If it is safe to ignore, rename it to _{name}")

    def _look_up(self, key: str, reference: str) -> str:
        variables = self.variables or {}
        if reference not in variables and reference in self._left.get(key, ()):
            return f"${{{reference}}}"
        name, has_default, default = reference.removeprefix("env:").partition(":-")
        if "${" in default or not (name in variables or re.fullmatch(r"\w+", name)):
            forms = "${NAME}, ${env:NAME} or ${NAME:-default}"
            raise self.error(key, f"this router cannot expand ${{{reference}}}; write {forms}")
        if name not in variables and not has_default:
            raise self.error(key, f"{name} is not set; set it, or write ${{{name}:-default}}")
        return variables.get(name) or default


@cache
def _struct_type(kind: type[Struct]) -> StructType:
    info = type_info(kind)
    assert isinstance(info, StructType)
    return info


def _describes(member: Type, value: object) -> bool:
    """Tell whether this member of a union is the one that a table or a list will be converted to."""
    if isinstance(member, StructType):
        return isinstance(value, dict) and (not member.tag_field or value.get(member.tag_field) == member.tag)
    return isinstance(member, DictType if isinstance(value, dict) else CollectionType)


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object. Of two equal keys the last would win, and the first be ignored in silence."""
    table = {}
    for name, value in pairs:
        if name in table and not name.startswith(_COMMENT_PREFIXES):
            raise ValueError(f"the key `{name}` appears twice in one object")
        table[name] = value
    return table
