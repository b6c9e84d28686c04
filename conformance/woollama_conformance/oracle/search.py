"""Plays scenarios on two routers, and keeps one small scenario for each way in which they disagree."""

import time
from collections.abc import Set
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from .actions import Step
from .features import features_of
from .findings import Finding, Kind, Sighting, sightings
from .needs import needs_of
from .play.player import Played
from .scenario import World
from .shrink import shrink

MOST_HISTORIES = 3
"""So many times in a run, a finding that depends on earlier scenarios is played on new routers."""


class Side(Protocol):
    def play(self, world: World, steps: list[Step]) -> Future[list[Played]]: ...

    def stop(self) -> None:
        """End the router, so that the next play gets a new one."""


@dataclass
class Search:
    ours: Side
    theirs: Side
    features: Set[str]
    accepted: list[Kind]
    time_to_shrink: float
    """The seconds that one finding may take."""
    strict: bool = False
    """Whether a fault that both routers share counts too."""
    stops_at_first: bool = False
    findings: dict[tuple[str, str], Finding] = field(default_factory=dict)
    scenarios: int = 0
    actions: int = 0
    known: int = 0
    noise: list[Sighting] = field(default_factory=list)
    _world: World | None = None
    _history: list[Step] = field(default_factory=list)
    """The steps of the scenarios that the running routers have played."""
    _origins: dict[tuple[str, str], tuple[list[Step], list[Step]]] = field(default_factory=dict)
    """For each finding, the history and the scenario in which it was first seen."""
    _histories_tried: int = 0
    _seconds_searching: float = 0
    _seconds_shrinking: float = 0

    @property
    def is_over(self) -> bool:
        return self.stops_at_first and bool(self.findings)

    def examine(self, world: World, steps: list[Step]) -> None:
        if world != self._world:
            self._world, self._history = world, []
        began = time.monotonic()
        found = self._play(world, steps)
        self._seconds_searching += time.monotonic() - began
        self.scenarios, self.actions = self.scenarios + 1, self.actions + len(steps)
        again: list[Sighting] | None = None
        for sighting in found:
            if self.is_over or not self._is_new(sighting, steps):
                continue
            # What happens only once may be the machine's fault, such as a timeout.
            again = self._play(world, steps) if again is None else again
            shown = steps[: sighting.step + 1]
            self._origins[sighting.area, sighting.aspect] = self._history, steps[: sighting.step + 1]
            if any(each[:3] == sighting[:3] for each in again):
                self._keep(world, shown, sighting)
            elif not self._found_anew(world, self._history, shown, sighting):
                self.noise.append(sighting)
        self._history = [*self._history, *steps]

    def confirm(self) -> None:
        """Play the findings as `replay` will, on new routers.

        A finding was shrunk on used routers, so it may rely on state that steps which are now gone have left
        there. Such a one is looked for again with those steps.
        """
        world = None
        for key, finding in list(self.findings.items()):
            play = self._play if finding.world == world else self._play_on_new_routers
            world, sighting = finding.world, finding.sighting
            if not any(each[1:3] == sighting[1:3] for each in play(world, finding.steps)):
                finding.replays = self._found_anew(world, *self._origins[key], sighting)

    def _play(self, world: World, steps: list[Step]) -> list[Sighting]:
        one, other = self.ours.play(world, steps), self.theirs.play(world, steps)
        return list(sightings(one.result(), other.result(), self.strict))

    def _play_on_new_routers(self, world: World, steps: list[Step]) -> list[Sighting]:
        self.ours.stop()
        self.theirs.stop()
        return self._play(world, steps)

    def _is_new(self, sighting: Sighting, steps: list[Step]) -> bool:
        kind = _kind(sighting, steps)
        if any(each.explains(kind) for each in self.accepted):
            self.known += 1
            return False
        if earlier := self.findings.get((kind.area, kind.aspect)):
            # The cause is what all sightings have in common, so a baseline of this run accepts them all.
            earlier.kind.cause = sorted({*earlier.kind.cause} & {*kind.cause})
        return not earlier

    def _keep(self, world: World, steps: list[Step], sighting: Sighting, anew: bool = False) -> None:
        """Shrink and keep a finding. Over a run, shrinking takes little longer than searching."""
        began, cause = time.monotonic(), _kind(sighting, steps).cause
        allowed = min(
            self.time_to_shrink, self.time_to_shrink + self._seconds_searching - self._seconds_shrinking
        )
        play, is_first_try = self._play_on_new_routers if anew else self._play, True

        def still_shows(fewer: list[Step]) -> bool:
            nonlocal sighting, is_first_try
            # The first try is the last step alone, which is cheap and removes the most.
            if not is_first_try and time.monotonic() > began + allowed:
                raise TimeoutError
            is_first_try = False
            for each in play(world, fewer):
                is_the_same = each[1:3] == sighting[1:3] and each.blamed == sighting.blamed
                is_accepted = any(kind.explains(_kind(each, fewer)) for kind in self.accepted)
                if each.step == len(fewer) - 1 and is_the_same and not is_accepted:
                    sighting, steps[:] = each, fewer
                    return True
            return False

        with suppress(TimeoutError):
            shrink(list(steps), still_shows)
        self._seconds_shrinking += time.monotonic() - began
        kind = _kind(sighting, steps)
        kind.cause = sorted({*kind.cause} & {*cause})
        if earlier := self.findings.get((kind.area, kind.aspect)):
            kind.cause = sorted({*kind.cause} & {*earlier.kind.cause})
        needs = needs_of(world, steps, self.features)
        self.findings[kind.area, kind.aspect] = Finding(world, steps, sighting, kind, needs)

    def _found_anew(self, world: World, history: list[Step], steps: list[Step], sighting: Sighting) -> bool:
        """Look for a sighting on new routers, first by its scenario alone and then after the earlier ones."""
        if self._histories_tried < MOST_HISTORIES:
            self._histories_tried += 1
            for longer in [steps, [*history, *steps]] if history else [steps]:
                for each in self._play_on_new_routers(world, longer):
                    if each[1:3] == sighting[1:3]:
                        self._keep(world, longer[: each.step + 1], each, anew=True)
                        return True
        return False


def _kind(sighting: Sighting, steps: list[Step]) -> Kind:
    return Kind(area=sighting.area, aspect=sighting.aspect, cause=sorted(features_of(steps[sighting.step])))
