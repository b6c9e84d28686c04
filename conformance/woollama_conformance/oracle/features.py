"""Names what an action holds. The names give a finding its cause, and steer the generator."""

import json
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from .data import Data
from .traces import NUMBER_ENDING, TRACE

_NOT_FEATURES = {"name", "of", "unusual", "queues", "complaint", "target", "path", "tool", "server"}
_DATA = {
    "arguments",
    "parameters",
    "schema",
    "input_schema",
    "metadata",
    "structuredContent",
    "_meta",
    "fields",
}
_DATA |= {"variables", "recipes", "providers", "listing", "headers", "logit_bias", "reply", "data", "extra"}
"""The members of these are a user's own, and say nothing about the kind of action."""
_LONGEST_WORD = 24


def features_of(value: Any) -> set[str]:
    """Return all that is not a default, wherever it stands: `stream`, `seed=0`, `finish="length"`."""
    return set(_features(value, ""))


def _features(value: Any, name: str) -> Iterator[str]:
    if name in _NOT_FEATURES:
        return
    if name in _DATA:
        yield name
    elif isinstance(value, Data | dict):
        yield from [name] if name and name != "body" else []
        for key, member in (value.parts if isinstance(value, Data) else value).items():
            yield from _features(member, TRACE.sub("*", key))
    elif isinstance(value, list | tuple) and value:
        yield name
        for item in value:
            yield from _features(item, name)
    elif value is True or not _is_a_word(value) or name == "usage":
        yield name
    else:
        yield from (name, f"{name}={json.dumps(value, ensure_ascii=False)}")


def _is_a_word(value: Any) -> bool:
    """Tell a value that has a meaning, such as 0 or "length", from one that was made up to be unique."""
    if isinstance(value, str):
        return len(value) <= _LONGEST_WORD and "$" not in value and not TRACE.search(value)
    return not str(value).endswith(str(NUMBER_ENDING))


class Coverage:
    """Counts the pairs of features that have occurred in one action."""

    def __init__(self) -> None:
        self.pairs: set[tuple[str, str]] = set()

    def pairs_in(self, action: Any) -> set[tuple[str, str]]:
        return set(combinations(sorted(features_of(action)), 2))

    def most_novel(self, candidates: list[Any]) -> Any:
        """Return the candidate with the largest share of new pairs, and count its pairs as seen."""
        scored = [(candidate, self.pairs_in(candidate)) for candidate in candidates]
        best, pairs = max(scored, key=lambda each: len(each[1] - self.pairs) / (len(each[1]) or 1))
        self.pairs |= pairs
        return best
