"""Notes what happens at each probe of an instrumented reference. See `probes` for where they are.

A probe says which outcomes it wants to see, and which one it saw. Each fact is written down when it is new,
so nothing is lost if the router is killed, and many routers can share one log. A fact also names the caller
of the probed function, because a helper may be well tried on one path and not at all on another.
"""

import json
import operator
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from types import FrameType
from typing import Any, TypeVar, get_args

T = TypeVar("T")

MOST_MEMBERS = 24
"""A larger collection is data, and not a list of things that the code treats specially."""


def _caller(frame: FrameType | None) -> str:
    """Name the function that called the probed one, or return "" if that function has no probes.

    `frame` is inside a probe. Comprehensions and lambdas count as part of the function that holds them.
    """
    probed = ""
    while frame:
        if frame.f_globals is not globals():
            if "_watch" not in frame.f_globals:
                break
            module = frame.f_globals.get("__name__", "").partition(".")[2]
            name = f"{module}:{frame.f_code.co_qualname.partition('.<locals>.<')[0]}"
            if probed and name != probed:
                return name
            probed = name
        frame = frame.f_back
    return ""


class Watch:
    def __init__(self, log: str) -> None:
        self._log = log
        self._known: set[tuple[str, str, str, bool]] = set()

    def note(self, place: str, outcome: str, happened: bool = True) -> None:
        if (fact := (place, outcome, _caller(sys._getframe(1)), happened)) not in self._known:
            self._known.add(fact)
            with open(self._log, "a", encoding="utf-8") as log:  # noqa: PTH123
                log.write(json.dumps(fact) + "\n")

    def condition(self, place: str, value: T) -> T:
        self.note(place, "true", bool(value))
        self.note(place, "false", not value)
        return value

    def repeated(self, place: str, value: T, last_values: dict[str, bool]) -> T:
        """Note how a condition in a loop changes within one call.

        Only when it changes does a value that is left over from the round before do harm.
        """
        last, now = last_values.get(place), bool(value)
        last_values[place] = now
        if last is not None:
            self.note(place, "true and then false" if last else "false and then true", last != now)
        return self.condition(place, value)

    def preferred(self, place: str, value: T, fallback: Callable[[], object]) -> T:
        """Note whether both sides of `a or b` had a value. Only then does their order matter."""
        with suppress(AttributeError, NameError):
            if value and not isinstance(value, bool):
                other = fallback()
                self.note(place, "given beside its fallback", bool(other) and other != value)
        return value

    def instance(self, place: str, value: object, kinds: Any) -> bool:
        for kind in kinds if isinstance(kinds, tuple) else get_args(kinds):
            self.note(place, f"given a {getattr(kind, '__name__', kind)}", isinstance(value, kind))
        return isinstance(value, kinds)

    def extreme(self, place: str, choose: Callable[..., T], *values: T) -> T:
        chosen = choose(*values)
        for number, value in enumerate(values, 1):
            self.note(place, f"decided by value {number}", value == chosen and values.count(chosen) == 1)
        return chosen

    def converted(self, place: str, convert: Callable[[Any], T], value: object) -> T:
        """Note whether a function ever changed its argument. If not, nobody would miss the call."""
        result = convert(value)
        if type(result) is type(value) and isinstance(value, str | list | tuple | dict):
            self.note(place, "changing anything", result != value)
        return result

    def tidied(self, place: str, text: object, method: str, *arguments: object) -> Any:
        return self.converted(place, lambda each: getattr(each, method)(*arguments), text)

    def joined(self, place: str, left: Any, right: Any) -> Any:
        if isinstance(left, str | list | tuple | int):
            self.note(place, "given both sides", bool(left and right))
        return left + right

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
