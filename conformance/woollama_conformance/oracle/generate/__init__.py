"""Generates scenarios from a seed. They use only the features that they are given.

A scenario has a *theme*, such as recipes or pooling. It is a series of *moves*, which are drawn at random by
their weights in that theme. A move is a function that yields steps, and `context.move` registers it. Requests
are written by the dialects of the neutral model, so a new dialect is played on every route as soon as a
target claims it.

A request is *plain* if every right router must serve it, and the model can then judge it in full. It is
*unusual* if it has a rare field, a mistake or a quirk. A right router may refuse such a request, so mostly
the comparison of two routers judges it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import count, cycle
from typing import NamedTuple

from .. import revisions
from ..actions import Inspect, Step
from ..configs import NEEDS
from ..features import Coverage
from ..mcp import NEEDS as GATEWAY
from ..mcp.worlds import world as gateway_world
from ..scenario import StoreKind, World
from . import (
    agent_moves,
    config_moves,
    loop_moves,
    mcp_moves,
    pool_moves,
    provider_moves,
    race_moves,
    revision_moves,
    state_moves,
    worlds,
)
from .context import MOVES, Context, Maker
from .values import Values

__all__ = [
    "THEMES",
    "Generator",
    "Theme",
    "agent_moves",
    "config_moves",
    "loop_moves",
    "pool_moves",
    "provider_moves",
]

STEPS = 30
ACTIONS_A_WORLD = 300
"""The actions on an early world. A quick router plays them in two seconds, and starts in half a second."""
ACTIONS_A_SHARE = 180
"""An early world gets at most this many actions for each share that its themes have."""
EARLY_ACTIONS, MOST_GROWTH = 2000, 3
"""After the early actions, the worlds grow with the length of the search, up to this factor.

Short worlds let even a brief search try every kind of config. Longer ones then spend less time on launches.
"""
RESTARTS_EVERY = 32
"""One scenario in this many restarts the router."""
TRACES_APART = 10**6
"""Generators that share a router number their traces from different multiples of this."""


class Theme(NamedTuple):
    areas: tuple[str, ...]
    """Naming one of these areas as a profile selects it."""
    needs: frozenset[str]
    share: float
    """Its weight among the themes, which decides its part of all actions."""
    world: Callable[[Values, Set[str]], World] | None = None
    """Makes the worlds of a theme that cannot use the common ones."""
    steps: int = STEPS
    opening: Maker | None = None
    """The move that begins each of its scenarios, so that even a single scenario has it."""


THEMES: Mapping[str, Theme] = {
    "routes": Theme(
        ("chat", "ollama", "responses", "messages"), frozenset({"client.chat", "provider.chat"}), 7
    ),
    "responses": Theme(("responses", "response-tools"), frozenset(state_moves.responses_moves.CODEX), 2),
    "recipes": Theme(("recipes", "patterns"), frozenset({"recipes", "woollama.config"}), 4),
    "conversations": Theme(("conversations", "stores"), frozenset({*state_moves.STATE}), 5),
    "races": Theme(
        ("conversations",), frozenset({*state_moves.STATE}), 1, opening=race_moves.take_two_turns_at_once
    ),
    "mcp": Theme(("mcp", "tools"), frozenset({*mcp_moves.MCP, "process.control"}), 1),
    "gateway": Theme(("mcp", "tools", "mcp-extras"), GATEWAY, 5, gateway_world),
    "lists": Theme(
        ("models", "embeddings", "images", "routing"), frozenset({"client.chat", "provider.chat"}), 1
    ),
    "changes": Theme(("lifecycle",), frozenset({"recipes", "woollama.config"}), 2),
    "pooling": Theme(("pooling",), frozenset({"pooling", "woollama.config"}), 1),
    "fallbacks": Theme(("fallbacks",), frozenset({"fallbacks", "woollama.config"}), 1),
    # Each of its actions holds a reload and a dozen requests.
    "configs": Theme(("config", "capabilities"), frozenset(NEEDS), 0.5, steps=10),
    "executors": Theme(("claude-code",), frozenset({"recipes", "woollama.config"}), 1),
    # A router may spend seconds on loading an SDK for its first managed agent, so only these worlds ask one.
    "agents": Theme(
        ("agents",),
        frozenset({*state_moves.STATE, "woollama.config"}),
        1,
        lambda values, features: worlds.world(values, features, "rest"),
    ),
    # Each of its actions holds a dozen reloads.
    "reloads": Theme(("hardening",), revisions.NEEDS, 0.5, revision_moves.world, steps=1),
}


class Generator:
    """Generates worlds and scenarios. `rarity` is the share of requests that may be unusual.

    Set it below 1 where only the model judges, since the model says little about unusual requests.
    """

    def __init__(
        self, seed: object, features: Set[str], routes: Set[str] = frozenset(), rarity: float = 1
    ) -> None:
        self._seed, self._values = seed, Values(str(seed))
        self._features, self._routes, self._rarity = features, routes, rarity
        self.coverage = Coverage()
        self._actions: Counter[str] = Counter()
        self._since_restart = RESTARTS_EVERY // 2

    def keep_apart(self, number: int) -> None:
        """Make no trace that a generator with another number makes. The router may still hold those."""
        self._values.skip_to(number * TRACES_APART)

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
        steps = list(opening(context)) if (opening := THEMES[theme].opening) else []
        for _ in range(10 * length):
            if len(steps) >= length:
                break
            if restarts and len(steps) >= length * 2 // 3:
                restarts = False
                steps += state_moves.restart(context)
            (chosen,) = values.choices(moves, [each.weights[theme] for each in moves])
            self.coverage.follow(context.world, steps[-1] if steps else None)
            steps += chosen.make(context)
        return [*steps, *state_moves.audit(context), *([Inspect()] if context.has("woollama.config") else [])]

    def endlessly(
        self, themes: Sequence[str], slowness: Callable[[], float] = lambda: 1
    ) -> Iterator[tuple[World, list[Step]]]:
        """Yield scenarios on one world after another, and give each theme its share of the actions.

        Each world needs a new router, so it lasts `slowness` times as long for one that starts slowly. The
        further scenarios come from a generator of their own, so the usual ones depend on the seed alone.
        """
        kinds: list[StoreKind] = ["rest", "mcp"]
        kinds += [""] if "extras.responses" in self._features else []
        stores = cycle(self._values.sample(kinds, len(kinds)))
        for number in count(1):
            make = THEMES[self._most_behind(themes)].world
            world = make(self._values, self._features) if make else self.world(next(stores))
            fitting = [name for name in themes if THEMES[name].world is make]
            # One world must not give a small theme more than its share of a whole minute's search.
            actions = min(ACTIONS_A_WORLD, ACTIONS_A_SHARE * sum(THEMES[name].share for name in fitting))
            actions *= min(max(1, self._actions.total() / EARLY_ACTIONS), MOST_GROWTH)
            enough = self._actions.total() + actions
            while self._actions.total() < enough:
                yield world, self._next_scenario(world, fitting)
            further = Generator(f"{self._seed} {number}", self._features, self._routes, self._rarity)
            further.keep_apart(number)
            while actions + further._actions.total() < actions * slowness():
                # A router that starts slowly restarts slowly too.
                further._since_restart = 0
                yield world, further._next_scenario(world, fitting)

    def _most_behind(self, themes: Sequence[str]) -> str:
        return min(themes, key=lambda name: self._actions[name] / THEMES[name].share)

    def _next_scenario(self, world: World, themes: Sequence[str]) -> list[Step]:
        theme = self._most_behind(themes)
        restarts = self._since_restart >= RESTARTS_EVERY and theme in ("conversations", "executors")
        restarts &= "woollama.config" in self._features
        self._since_restart = 0 if restarts else self._since_restart + 1
        steps = self.scenario(world, theme, THEMES[theme].steps, restarts)
        self._actions[theme] += max(len(steps), STEPS)
        return steps
