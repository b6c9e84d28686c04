"""Replies against the JSON Schemas in the golden package."""

import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from jsonschema import Draft202012Validator
from referencing import Registry, Resource


@cache
def load(name: str) -> Any:
    return json.loads((files("woollama_golden") / "schemas" / name).read_bytes())


@cache
def _validator(name: str) -> Draft202012Validator:
    registry: Registry[Any] = Registry(retrieve=cache(lambda uri: Resource.from_contents(load(uri))))  # type: ignore[call-arg]
    return Draft202012Validator(load(f"{name}.json"), registry=registry)


def flaws(name: str, value: object) -> Iterator[str]:
    """Each names a place and a rule, never the value found there."""
    for error in _validator(name).iter_errors(value):
        place = name + re.sub(r"\[\d+]", "[]", error.json_path.removeprefix("$"))
        if error.validator == "required":
            absent = [key for key in error.validator_value if key not in error.instance]
            yield f"{place}: lacks {', '.join(absent)}"
        else:
            yield f"{place}: {error.validator} should be {json.dumps(error.validator_value)[:120]}"
