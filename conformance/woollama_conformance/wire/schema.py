"""Validates replies against the JSON Schemas in the golden package."""

import json
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

FOLDER = files("woollama_golden") / "schemas"
DEEPEST = 16
"""The depth below which a value is ignored, because no schema looks that far."""


@cache
def load(name: str) -> Any:
    return json.loads((FOLDER / name).read_bytes())


@cache
def _validator(name: str) -> Draft202012Validator:
    registry: Registry[Any] = Registry(retrieve=cache(lambda uri: Resource.from_contents(load(uri))))  # type: ignore[call-arg]
    return Draft202012Validator(load(f"{name}.json"), registry=registry)


@cache
def _words() -> set[str]:
    """Return every string that occurs in a schema, as a key or as a value."""
    texts = (file.read_text("utf-8") for file in FOLDER.iterdir() if file.name.endswith(".json"))
    return {word for text in texts for word in re.findall(r'"([\w./-]+)"', text)}


def shape(value: object, depth: int = DEEPEST) -> str:
    """Reduce a value to the JSON that matters to a schema.

    Unknown strings, sizes and repeated items are removed, so that many values share one shape.
    """
    if isinstance(value, str):
        return f'"{value}"' if value in _words() else '""'
    if isinstance(value, dict) and depth:
        words = _words()
        members = [f'"{key}":{shape(member, depth - 1)}' for key, member in value.items() if key in words]
        return f"{{{','.join(members)}}}"
    if isinstance(value, list) and depth:
        return f"[{','.join(dict.fromkeys([shape(item, depth - 1) for item in value]))}]"
    if isinstance(value, bool):
        return "true"
    if isinstance(value, (int, float)):
        return "0" if value % 1 == 0 else "0.5"
    return "null"


def flaws(name: str, value: object) -> tuple[str, ...]:
    """List how a value breaks a schema.

    Each entry names a place and a rule but no value, so that it is the same in every run.
    """
    return _flaws_of_shape(name, shape(value))


@lru_cache(4096)
def _flaws_of_shape(name: str, text: str) -> tuple[str, ...]:
    """Validate a shape.

    The result is cached, because validation is slow and the many chunks of a run have few shapes.
    """
    return tuple(validate(name, json.loads(text)))


def validate(name: str, value: object) -> Iterator[str]:
    for error in _validator(name).iter_errors(value):
        place = name + re.sub(r"\[\d+]", "[]", error.json_path.removeprefix("$"))
        if error.validator == "required":
            absent = [key for key in error.validator_value if key not in error.instance]
            yield f"{place}: lacks {', '.join(absent)}"
        else:
            yield f"{place}: {error.validator} should be {json.dumps(error.validator_value)[:120]}"
