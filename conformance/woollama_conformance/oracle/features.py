"""Describes an action as a set of features, such as `stream` or `seed=0`.

These are not the features that a target claims. They have two uses. The features that all sightings of a
finding share are its cause. And the generator prefers requests with pairs of features that it has not yet
tried, because many bugs need two things to happen together.
"""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from .actions import Ask, Overlap, Step
from .data import Data
from .scenario import World
from .traces import NUMBER_ENDING, TRACE

_NOT_FEATURES = {"name", "of", "unusual", "queues", "complaint", "target", "path", "tool", "server"}
_DATA = {
    "config",
    "reported",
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
"""These fields hold free-form data. Their members say nothing about the action, so they are no features."""
DULL = 0.2
"""If a request has less than this share of the usual number of new pairs, a second one is drawn."""
_LONGEST_WORD = 24
_OBJECTS, _ARRAYS = (dict, Data), (list, tuple)


def features_of(value: Any) -> set[str]:
    """Name everything in a value that is not a default, at any depth: `stream`, `finish="length"`."""
    found: set[str] = set()
    _collect(value, "", found)
    return found


def _collect(value: Any, name: str, found: set[str]) -> None:
    if name in _NOT_FEATURES:
        return
    if name and name != "body":
        found.add(name)
    if name in _DATA:
        return
    if isinstance(value, _OBJECTS):
        for key, member in (value if isinstance(value, dict) else value.parts).items():
            _collect(member, TRACE.sub("*", key) if key.endswith("_") else key, found)
    elif isinstance(value, _ARRAYS):
        found.update([] if value else [f"{name}=[]"])
        for item in value:
            _collect(item, name, found)
    elif value is not True and name != "usage" and _is_a_word(value):
        found.add(_with_its_value(name, value))


@lru_cache(4096, typed=True)
def _with_its_value(name: str, value: Any) -> str:
    return f"{name}={json.dumps(value, ensure_ascii=False)}"


def _is_a_word(value: Any) -> bool:
    """Tell a value that has a meaning, such as 0 or "length", from one that was made up to be unique."""
    if isinstance(value, str):
        return len(value) <= _LONGEST_WORD and "$" not in value and not TRACE.search(value)
    return not str(value).endswith(str(NUMBER_ENDING))


def _outline(step: Step) -> set[str]:
    """Return the few features of a step that may leave something behind for the next one."""
    asks = [each for each in (step.actions if isinstance(step, Overlap) else [step]) if isinstance(each, Ask)]
    failures = [answer.fails for ask in asks for answer in ask.answers if answer.fails]
    return {step.area, *step.parts, *failures, *(ask.dialect for ask in asks)} - _NOT_FEATURES


class _Candidate(NamedTuple):
    action: Ask
    features: set[str]
    partners: int
    novelty: float
    """Its number of new pairs, divided by the mean number for recent requests of its sort."""


class Coverage:
    """Counts the pairs of features that have occurred together.

    One feature of a pair belongs to an action. The other belongs to the same action, to the part of the
    config that serves it, or to the step before it. A set of features is kept as the bits of a number.
    """

    def __init__(self) -> None:
        self._bits: dict[str, int] = {}
        self._partners: defaultdict[str, int] = defaultdict(int)
        """For each feature of an action, the features that have occurred with it."""
        self._of_surroundings = 0
        self._world = World()
        self._configs: dict[str, int] = {}
        self._previous: Step | None = None
        self._new_lately = {is_unusual: deque[int](maxlen=50) for is_unusual in (False, True)}

    @property
    def pairs(self) -> int:
        # A pair within an action is in the partners of both its features, and each is its own partner.
        around = sum((each & self._of_surroundings).bit_count() for each in self._partners.values())
        within = sum(each.bit_count() - 1 for each in self._partners.values()) - around
        return within // 2 + around

    def follow(self, world: World, previous: Step | None) -> None:
        """Note what surrounds the next action."""
        if world is not self._world:
            self._world, self._configs = world, {}
        self._previous = previous

    def steer(self, draw: Callable[[], Ask]) -> Ask:
        """Draw a request, and a second one if the first has few new pairs. Return the more novel of them.

        Unusual requests have many more new pairs than the others, but the model can say less of them. So
        each request is measured against those of its own sort.
        """
        before = self._surrounding("after", _outline(self._previous)) if self._previous else 0
        best = self._candidate(draw(), before)
        if best.novelty < DULL:
            best = max(best, self._candidate(draw(), before), key=lambda each: each.novelty)
        for name in best.features:
            self._partners[name] |= best.partners
        return best.action

    def _candidate(self, action: Ask, before: int) -> _Candidate:
        features = features_of(action)
        partners = self._as_bits(features) | before | self._config_of(action)
        new = sum((partners & ~self._partners.get(name, 0)).bit_count() for name in features)
        lately = self._new_lately[action.unusual]
        lately.append(new)
        return _Candidate(action, features, partners, novelty=new * len(lately) / (sum(lately) or 1))

    def _config_of(self, action: Ask) -> int:
        """Return the features of the recipe and of the provider that a request names."""
        if (model := str(action.model)) not in self._configs:
            recipe = self._world.recipe(action.recipe) or {}
            provider = self._world.providers.get(str(recipe.get("inferencer", model)).partition("/")[0], {})
            bits = self._surrounding("recipe", features_of(recipe))
            bits |= self._surrounding("provider", features_of(provider))
            self._configs[model] = bits | self._surrounding("store", [self._world.store])
        return self._configs[model]

    def _surrounding(self, place: str, features: Iterable[str]) -> int:
        bits = self._as_bits(f"{place} {name}" for name in features)
        self._of_surroundings |= bits
        return bits

    def _as_bits(self, features: Iterable[str]) -> int:
        return sum(1 << self._bits.setdefault(name, len(self._bits)) for name in features)
