"""Defines the base class of all scenario data. Each default is the simplest value, and files leave it out."""

import json
from collections.abc import Collection
from functools import cache
from typing import Any, TypeAlias

from msgspec import NODEFAULT, Struct
from msgspec.structs import asdict, fields

Json: TypeAlias = dict[str, Any]


class Data(Struct, forbid_unknown_fields=True):
    @classmethod
    @cache
    def defaults(cls) -> Json:
        return {
            each.name: each.default if each.default_factory is NODEFAULT else each.default_factory()
            for each in fields(cls)
            if not each.required
        }

    @property
    def parts(self) -> Json:
        """Return the fields that differ from their defaults.

        msgspec's `omit_defaults` is not used, because it compares by identity. It would keep a string that is
        equal to its default but is another object.
        """
        config, defaults = self.__struct_config__, self.defaults()
        tag = {config.tag_field: config.tag} if config.tag_field else {}
        return tag | {key: part for key, part in asdict(self).items() if part != defaults.get(key, NODEFAULT)}


class Action(Data, tag_field="do", kw_only=True):
    name: str = ""
    unusual: bool = False
    """Whether a right router may refuse it, because it has a rare field or a mistake."""

    @property
    def area(self) -> str:
        raise NotImplementedError


_ENCODER = json.JSONEncoder(default=lambda data: data.parts, ensure_ascii=False, check_circular=False)


def as_json(value: Any) -> str:
    return _ENCODER.encode(value)


def as_builtins(value: Any) -> Any:
    return json.loads(as_json(value))


def require_known(vocabulary: Collection[str], *words: str) -> None:
    for word in words:
        if word not in vocabulary:
            raise ValueError(f"{word!r} is none of: {', '.join(filter(None, vocabulary))}")


def at(value: Any, path: list[str | int] | tuple[str | int, ...]) -> Any:
    """Return what stands at a path in a JSON value, or None if there is no such place."""
    for key in path:
        if isinstance(value, dict):
            value = value.get(key)
        elif (
            isinstance(value, list)
            and str(key).lstrip("-").isdigit()
            and -len(value) <= int(key) < len(value)
        ):
            value = value[int(key)]
        else:
            return None
    return value


def without(table: Json, *keys: str) -> Json:
    return {key: value for key, value in table.items() if key not in keys}
