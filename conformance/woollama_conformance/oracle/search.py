"""Plays scenarios on two routers, and notes each way in which they disagree.

The routers do not wait for each other, and nothing is played twice here. `reproduce` does that afterwards,
so that a run with many findings searches as far as a run with none.
"""

import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from .actions import Step
from .findings import Kind, Sighting, kind_of, sightings
from .play.player import Played
from .scenario import World

AHEAD = 8
"""One router may be so many scenarios ahead of the other."""
LAUNCHES_A_WORLD = 3
"""A world is kept for at least so many times as long as its routers took to start."""
MOST_OCCURRENCES = 3
"""So many occurrences of one kind are kept, since a race may not repeat in the first."""


class Side(Protocol):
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


class _Pending(NamedTuple):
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
    _world_began: float = 0

    def examine(self, world: World, steps: list[Step]) -> None:
        """Give both routers a scenario. Its result is looked at during a later call, or in `finish`."""
        if world != self._world:
            self._world, self._history, self._world_began = world, [], time.monotonic()
            self._launches = [self.ours.start(world), self.theirs.start(world)]
        plays = self.ours.play(world, steps), self.theirs.play(world, steps)
        self._pending.append(_Pending(world, self._history, steps, *plays))
        self._history = [*self._history, *steps]
        while len(self._pending) > AHEAD:
            self._compare(self._pending.popleft())

    def keeps_the_world(self) -> bool:
        """Say whether the routers were so slow to start that they should get more scenarios first."""
        seconds = max(launch.result() for launch in self._launches)
        return time.monotonic() - self._world_began < LAUNCHES_A_WORLD * seconds

    def finish(self) -> None:
        """Wait for the scenarios that the routers have been given."""
        while self._pending:
            self._compare(self._pending.popleft())

    def cancel(self) -> None:
        """Take back the scenarios that a router has not begun."""
        while self._pending and any([self._pending[-1].ours.cancel(), self._pending[-1].theirs.cancel()]):
            self._pending.pop()

    def _compare(self, scenario: _Pending) -> None:
        world, history, steps, ours, theirs = scenario
        found = list(sightings(ours.result(), theirs.result(), self.strict))
        self.worlds += not history
        self.scenarios += 1
        self.actions += len(steps)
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
