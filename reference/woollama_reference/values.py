"""Small helpers for JSON values and dictionaries, which every layer uses."""

import secrets
from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

from msgspec import Meta

Json: TypeAlias = dict[str, Any]
Name = Annotated[str, Meta(min_length=1)]


def new_id(prefix: str) -> str:
    """Make an id that nobody can guess."""
    return prefix + secrets.token_hex(16)


def put_bounded(table: dict[Any, Any], key: object, value: object, limit: int) -> None:
    """Add an entry, and forget the oldest one if the table then has more than `limit`."""
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]


def without(fields: Mapping[str, Any], *names: str) -> Json:
    """Copy the fields, except those named."""
    rest = {**fields}
    for name in names:
        rest.pop(name, None)
    return rest


def present(fields: Mapping[str, Any]) -> Json:
    """Copy the fields, except those that are None."""
    return {name: value for name, value in fields.items() if value is not None}
