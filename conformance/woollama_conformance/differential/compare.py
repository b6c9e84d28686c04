"""Where two plays of one scenario differ."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .scenario import Observation, Scenario
from .vocabulary import CRASHES, HANGS, WIRE


class Difference(NamedTuple):
    step: int
    aspect: str
    ours: Any
    theirs: Any


def is_flaw(aspect: str) -> bool:
    """Such an aspect is present only where something is wrong."""
    return aspect in (CRASHES, HANGS) or aspect.startswith(f"{WIRE} ")


def differences(ours: Sequence[Observation], theirs: Sequence[Observation]) -> Iterator[Difference]:
    """Once the outcomes part, all that follows is a consequence."""
    for number, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        parted = one.get("outcome") != other.get("outcome")
        for aspect in one | other:
            comparable = aspect in one and aspect in other and (aspect == "outcome" or not parted)
            if (comparable or is_flaw(aspect)) and one.get(aspect) != other.get(aspect):
                yield Difference(number, aspect, one.get(aspect), other.get(aspect))
        if parted:
            return


def unmet(scenario: Scenario, observations: Sequence[Observation]) -> Iterator[Difference]:
    """Only the flaws that the scenario is about count, and those that leave it unfinished."""
    for difference in differences(observations, scenario.expected):
        if difference.aspect in (CRASHES, HANGS, *scenario.expected[difference.step]):
            yield difference
