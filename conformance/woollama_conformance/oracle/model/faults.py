"""What the model finds, and the clauses that it judges by."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

MESSAGES, NO_LEAK, SETTINGS, ANSWERS, TOOLS, STATE, LISTS, RELATIONS, RACES, SERVES, FAILURES, SAME = (
    f"SESSION-{number}" for number in range(1, 13)
)


class Fault(NamedTuple):
    clause: str
    words: str
    """What had to happen. They hold no value, so that one defect has the same words in every scenario."""
    expected: Any = None
    received: Any = None


Faults: TypeAlias = Iterator[Fault]


def unless_equal(clause: str, words: str, expected: Any, received: Any) -> Faults:
    if expected != received:
        yield Fault(clause, words, expected, received)
