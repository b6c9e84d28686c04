"""Generates scenarios from a seed. They use only the features that they are given.

A scenario has a theme, and is a run of moves that are drawn by their weight in that theme. A move is a
function that yields steps: see `context.move`. Requests are written by the dialects of the neutral model,
so a new dialect is played on every route as soon as a target claims it.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from ..actions import Step
from ..features import Coverage
from ..scenario import StoreKind, World
from . import mcp_moves, pool_moves, state_moves, worlds
from .context import MOVES, Context
from .values import Values

__all__ = ["THEMES", "Generator", "Theme", "pool_moves"]

STEPS = 30
SCENARIOS_A_WORLD = 48
RESTARTS_EVERY = 24
"""One scenario in so many restarts the router."""


class Theme(NamedTuple):
    areas: tuple[str, ...]
    """Naming one of these areas as a profile selects it."""
    needs: frozenset[str]
    share: int


THEMES: Mapping[str, Theme] = {
    "routes": Theme(
        ("chat", "ollama", "responses", "messages"), frozenset({"client.chat", "provider.chat"}), 5
    ),
    "recipes": Theme(("recipes", "patterns"), frozenset({"recipes", "woollama.config"}), 4),
    "conversations": Theme(("conversations", "stores"), frozenset({*state_moves.STATE}), 4),
    "races": Theme(("conversations",), frozenset({*state_moves.STATE}), 1),
    "mcp": Theme(("mcp", "tools"), frozenset({*mcp_moves.MCP, "process.control"}), 2),
    "lists": Theme(
        ("models", "embeddings", "images", "routing"), frozenset({"client.chat", "provider.chat"}), 1
    ),
    "changes": Theme(("lifecycle",), frozenset({"recipes", "woollama.config"}), 2),
    "pooling": Theme(("pooling",), frozenset({"pooling", "woollama.config"}), 1),
    "fallbacks": Theme(("fallbacks",), frozenset({"fallbacks", "woollama.config"}), 1),
    "executors": Theme(("claude-code", "agents"), frozenset({"recipes", "woollama.config"}), 1),
}


class Generator:
    def __init__(
        self, seed: object, features: Set[str], routes: Set[str] = frozenset(), rarity: float = 1
    ) -> None:
        """A `rarity` below 1 suits sessions for the model alone, which says little of rare requests."""
        self._values = Values(str(seed))
        self._features, self._routes, self._rarity = features, routes, rarity
        self.coverage = Coverage()

    def world(self, store: StoreKind) -> World:
        return worlds.world(self._values, self._features, store)

    def servers_only(self) -> World:
        return worlds.servers_only(self._values, self._features)

    def scenario(self, world: World, theme: str, length: int = STEPS, restarts: bool = False) -> list[Step]:
        values = self._values
        # Traces are numbered apart from the world's, and from those of every earlier scenario.
        values.skip_to(worlds.MOST_TRACES)
        context = Context(values, self._features, self._routes, world, self.coverage, self._rarity)
        moves = [each for each in MOVES if theme in each.weights and each.needs <= self._features]
        if not world.recipes:
            moves = [each for each in moves if not each.needs & {"recipes", "mcp.recipe-prompts"}]
        steps: list[Step] = []
        for _ in range(10 * length):
            if len(steps) >= length:
                break
            if restarts and len(steps) >= length * 2 // 3:
                restarts = False
                steps += mcp_moves.restart(context)
            (chosen,) = values.choices(moves, [each.weights[theme] for each in moves])
            steps += chosen.make(context)
        return [*steps, *state_moves.audit(context)]

    def endlessly(self, themes: Sequence[str]) -> Iterator[tuple[World, list[Step]]]:
        """Yield scenarios on one world after another. Each theme comes up in turn, as often as its share."""
        turns = [name for round in range(9) for name in themes if THEMES[name].share > round]
        stores: list[StoreKind] = (
            ["", "rest", "mcp"] if "extras.responses" in self._features else ["rest", "mcp"]
        )
        stores = self._values.sample(stores, len(stores))
        number, since_restart = 0, RESTARTS_EVERY // 2
        while True:
            world = self.world(stores[number // SCENARIOS_A_WORLD % len(stores)])
            for _ in range(SCENARIOS_A_WORLD):
                theme = turns[number % len(turns)]
                restarts = since_restart >= RESTARTS_EVERY and theme in ("conversations", "executors")
                restarts &= "woollama.config" in self._features
                number, since_restart = number + 1, 0 if restarts else since_restart + 1
                yield world, self.scenario(world, theme, restarts=restarts)
