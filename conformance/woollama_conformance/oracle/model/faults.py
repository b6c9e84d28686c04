"""Defines a fault, and names the clauses by which the model judges."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

MESSAGES, NO_LEAK, SETTINGS, ANSWERS, TOOLS, STATE, LISTS, RELATIONS, RACES, SERVES, FAILURES, SAME = (
    f"SESSION-{number}" for number in range(1, 13)
)


class Fault(NamedTuple):
    clause: str
    words: str
    """What had to happen. The text holds no value, so one defect reads the same in every scenario."""
    expected: Any = None
    received: Any = None


Faults: TypeAlias = Iterator[Fault]


def unless_equal(clause: str, words: str, expected: Any, received: Any) -> Faults:
    if expected != received:
        yield Fault(clause, words, expected, received)
