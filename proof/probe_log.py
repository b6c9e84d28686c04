"""Notes what happens at each probe of an instrumented reference. See `probes` for where they are.

A probe says which outcomes it wants to see, and which one it saw. Each fact is written down when it is new,
so nothing is lost if the router is killed, and many routers can share one log.
"""

import json
import operator
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

T = TypeVar("T")

MOST_MEMBERS = 24
"""A larger collection is data, and not a list of things that the code treats specially."""


class Watch:
    def __init__(self, log: str) -> None:
        self._log = log
        self._known: set[tuple[str, str, bool]] = set()

    def note(self, place: str, outcome: str, happened: bool = True) -> None:
        if (fact := (place, outcome, happened)) not in self._known:
            self._known.add(fact)
            with open(self._log, "a", encoding="utf-8") as log:  # noqa: PTH123
                log.write(json.dumps(fact) + "\n")

    def condition(self, place: str, value: T) -> T:
        self.note(place, "true", bool(value))
        self.note(place, "false", not value)
        return value

    def optional(self, place: str, value: T) -> T:
        """Note whether a value was 0 or empty.

        Only then does a test for None differ from a test for truth.
        """
        if isinstance(value, str | int | float | list | tuple | dict):
            self.note(place, "zero or empty", not value)
        return value

    def order(self, place: str, left: Any, name: str, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            self.note(place, "at its boundary", left == right)
        return getattr(operator, name)(left, right)

    def member(self, place: str, value: object, members: Collection[object]) -> bool:
        if not isinstance(members, str | bytes | range) and len(members) <= MOST_MEMBERS:
            for each in members:
                self.note(place, f"given {each!r}", each == value)
        return value in members

    def loop(self, place: str, items: Iterable[T]) -> Iterator[T]:
        self.note(place, "given several", False)
        for number, item in enumerate(items):
            if number == 1:
                self.note(place, "given several")
            yield item

    def end(self, place: str, items: T) -> T:
        """Note whether a list had several items. Only then does its first item differ from its last."""
        if isinstance(items, list | tuple):
            self.note(place, "given several", len(items) > 1)
        return items

    def merge(self, place: str, left: Any, right: Any) -> Any:
        if isinstance(left, Mapping) and isinstance(right, Mapping):
            self.note(place, "in conflict", any(key in left and left[key] != right[key] for key in right))
        return left | right
