"""Plays scenarios on two routers, and notes each way in which they disagree.

The routers do not wait for each other, and nothing is played twice here. `reproduce` does that afterwards,
so that a run with many findings searches as far as a run with none.
"""

from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from .actions import Step, count_actions
from .findings import Kind, Sighting, kind_of, sightings
from .play.player import Played
from .scenario import World

AHEAD = 16
"""How many scenarios may be waiting for each lane of a router. That is enough for a world or two."""
QUICK_LAUNCH = 2
"""The seconds within which a quick router starts, while the others start beside it."""
MOST_OCCURRENCES = 3
"""How many occurrences of one kind are kept. One is too few, since a race may not repeat."""


class Side(Protocol):
    """One of the two routers that are compared."""

    lanes: int
    """How many worlds it plays at the same time."""

    def start(self, world: World) -> Future[float]:
        """Have a router run with this config, and return how many seconds that took."""

    def play(self, world: World, steps: list[Step]) -> Future[list[Played]]: ...

    def stop(self) -> None:
        """End the router, so that the next play gets a new one."""


class Occurrence(NamedTuple):
    world: World
    history: list[Step]
    """The steps of the scenarios that the same routers had played before."""
    steps: list[Step]
    sighting: Sighting


class Suspect(NamedTuple):
    """A kind of disagreement that has been seen, and may or may not repeat."""

    kind: Kind
    occurrences: list[Occurrence]


@dataclass(eq=False)
class _Pending:
    world: World
    history: list[Step]
    steps: list[Step]
    ours: Future[list[Played]]
    theirs: Future[list[Played]]


@dataclass
class Search:
    ours: Side
    theirs: Side
    accepted: list[Kind]
    strict: bool = False
    """Whether a fault that both routers share counts too."""
    suspects: dict[tuple[str, str], Suspect] = field(default_factory=dict)
    worlds: int = 0
    scenarios: int = 0
    actions: int = 0
    known: int = 0
    """How many disagreements the baseline has accepted."""
    _pending: deque[_Pending] = field(default_factory=deque)
    _world: World | None = None
    _history: list[Step] = field(default_factory=list)
    _launches: list[Future[float]] = field(default_factory=list)
    """The first launch of each router."""

    def examine(self, world: World, steps: list[Step]) -> None:
        """Give both routers a scenario. Its result is looked at during a later call, or in `finish`."""
        if world != self._world:
            self._world, self._history = world, []
            self._launches = self._launches or [self.ours.start(world), self.theirs.start(world)]
        plays = self.ours.play(world, steps), self.theirs.play(world, steps)
        self._pending.append(_Pending(world, self._history, steps, *plays))
        self._history = [*self._history, *steps]
        while len(self._pending) > AHEAD * min(self.ours.lanes, self.theirs.lanes):
            self._compare(self._pending.popleft())

    def slowness(self) -> float:
        """Return how many times longer than a quick router the slower of the two took to start."""
        return max(launch.result() for launch in self._launches) / QUICK_LAUNCH

    def finish(self) -> None:
        """Wait for the scenarios that the routers have been given."""
        while self._pending:
            self._compare(self._pending.popleft())

    def cancel(self) -> None:
        """Take back the scenarios that a router has not begun."""
        for scenario in reversed(list(self._pending)):
            if any([scenario.ours.cancel(), scenario.theirs.cancel()]):
                self._pending.remove(scenario)

    def _compare(self, scenario: _Pending) -> None:
        world, history, steps = scenario.world, scenario.history, scenario.steps
        found = list(sightings(scenario.ours.result(), scenario.theirs.result(), self.strict))
        self.worlds += not history
        self.scenarios += 1
        self.actions += sum(map(count_actions, steps))
        for sighting in found:
            kind = kind_of(sighting, steps)
            if any(each.explains(kind) for each in self.accepted):
                self.known += 1
                continue
            suspect = self.suspects.setdefault((kind.area, kind.aspect), Suspect(kind, []))
            # The cause is what all sightings have in common, so a baseline of this run accepts them all.
            suspect.kind.cause = sorted({*suspect.kind.cause} & {*kind.cause})
            is_known_here = any(each.steps is steps for each in suspect.occurrences)
            if not is_known_here and len(suspect.occurrences) < MOST_OCCURRENCES:
                suspect.occurrences.append(Occurrence(world, history, steps, sighting))
