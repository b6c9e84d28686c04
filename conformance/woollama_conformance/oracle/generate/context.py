"""What the moves of one scenario share, and the list of all moves."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from typing import TypeAlias

from ...dialects import CLIENT_DIALECTS
from ..actions import Ask, Mcp, Request, Step
from ..features import Coverage
from ..scenario import World
from .talks import Talk
from .values import Values


@dataclass
class Context:
    values: Values
    features: Set[str]
    routes: Set[str]
    """The pairs of dialects that work together, such as `responses>chat`. If empty, all do."""
    world: World
    """The world, as the steps so far have left it."""
    coverage: Coverage
    rarity: float
    """The share of requests that may get rare fields, mistakes and quirks."""
    talks: list[Talk] = field(default_factory=list)
    repeatable: list[Ask | Request | Mcp] = field(default_factory=list)
    keeps_history: bool = False

    def has(self, *features: str) -> bool:
        return self.features >= set(features)

    def name(self) -> str:
        return f"a{self.values.serial()}"

    def dialects_for(self, model: str) -> list[str]:
        """List the dialects in which a client may ask for this model."""
        provider = self.world.dialect_of(model)
        claimed = [name for name in CLIENT_DIALECTS if self.has(f"client.{name}")]
        return [name for name in claimed if not self.routes or f"{name}>{provider}" in self.routes]


Maker: TypeAlias = Callable[[Context], Iterable[Step]]


@dataclass(frozen=True)
class Move:
    """One way to go on with a scenario. It may make no step, if the scenario is not ready for it."""

    make: Maker
    weights: dict[str, float]
    """How often it is chosen, in each theme that has it."""
    needs: frozenset[str]


MOVES: list[Move] = []


def move(*needs: str, **weights: float) -> Callable[[Maker], Maker]:
    """Register a move, with the features that it needs and its weight in each theme."""

    def register(make: Maker) -> Maker:
        MOVES.append(Move(make, weights, frozenset(needs)))
        return make

    return register
