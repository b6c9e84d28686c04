"""The list of variations: changes that give a request something which the neutral form cannot say.

A varied request gets several at once. A refusal hides all else in a request, so a variation that is usually
refused should have a small chance.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

from ..data import Json
from .answers import AnswerMaker

Variation: TypeAlias = Callable[[Json, AnswerMaker], None]
"""Changes a request's body in place. The maker has the route and the source of chance."""

_VARIATIONS: dict[str, list[tuple[float, Variation]]] = defaultdict(list)


def variation(dialect: str, chance: float) -> Callable[[Variation], Variation]:
    """Register a variation, with the share of this dialect's varied requests that get it."""

    def register(change: Variation) -> Variation:
        _VARIATIONS[dialect].append((chance, change))
        return change

    return register


def vary(body: Json, maker: AnswerMaker) -> None:
    """Apply some variations of the client's dialect, in the order in which they were registered."""
    for chance, change in _VARIATIONS[maker.route.client]:
        if maker.values.chance(chance):
            change(body, maker)
