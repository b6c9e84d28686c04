"""Turns the suspects of a search into findings: small scenarios that show a disagreement on new routers.

It works in two passes, because starting a router is slow. `reproduce` replays each suspect on the routers
that are already running, and shrinks its steps there. `confirm` then plays each result on new routers, as
`replay` will.
"""

import time
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass, field

from ..files import NoVerdict
from .actions import Step
from .findings import Finding, Sighting, kind_of, sightings
from .needs import needs_of
from .scenario import World
from .search import Occurrence, Search, Suspect
from .shrink import shrink, smaller_worlds

MOST_SECONDS_A_FINDING = 3
FEWEST_HISTORIES = 3
"""At least this many suspects that do not repeat are tried on new routers, even after the deadline.

While there is no finding, all of them are tried, because the verdict depends on each.
"""


@dataclass
class Reproducer:
    search: Search
    features: Set[str]
    seconds: float
    """The time for shrinking the steps of all findings. Shrinking their configs may take half as long."""
    findings: dict[tuple[str, str], Finding] = field(default_factory=dict)
    noise: dict[tuple[str, str], Occurrence] = field(default_factory=dict)
    """What was seen, but did not repeat. It may be the machine's fault, such as a timeout."""
    _origins: dict[tuple[str, str], Occurrence] = field(default_factory=dict)
    _histories_tried: int = 0
    _seconds_a_finding: float = 0
    _deadline: float = 0

    @property
    def untried(self) -> list[Suspect]:
        suspects = self.search.suspects.items()
        return [each for key, each in suspects if key not in self.findings and key not in self.noise]

    def reproduce(self, only_one: bool = False) -> None:
        """Play each new suspect again, and shrink those that repeat."""
        self._deadline, suspects = time.monotonic() + self.seconds, self.untried
        for number, suspect in enumerate(suspects):
            share = (self._deadline - time.monotonic()) / (1 if only_one else len(suspects) - number)
            self._seconds_a_finding = min(share, MOST_SECONDS_A_FINDING)
            first = suspect.occurrences[0]
            if not (any(map(self._repeats, suspect.occurrences)) or self._repeats_on_new_routers(first)):
                self.noise[_key(first.sighting)] = first
            elif only_one:
                return

    def confirm(self) -> None:
        """Play the findings on new routers, and give them smaller configs while there is time.

        A finding was shrunk on used routers. So it may rely on state that was left there by steps which it no
        longer has. If it does not show, it is looked for again with those steps. Findings that follow each
        other in one world share their new routers, since a start is slow.
        """
        self._deadline, world = time.monotonic() + self.seconds / 2, None
        for key, finding in list(self.findings.items()):
            if self._shrinks_its_world(finding):
                world = None
                continue
            play = self._play if finding.world == world else self._play_on_new_routers
            world = finding.world
            if key not in map(_key, play(world, finding.steps)):
                finding.replays = self._repeats_on_new_routers(self._origins[key])

    def keep_the_untried(self) -> None:
        """Make findings of the suspects as they were seen, when a run has to end early."""
        for kind, occurrences in self.untried:
            world, _, steps, sighting = occurrences[0]
            shown = steps[: sighting.step + 1]
            needs = needs_of(world, shown, self.features)
            self.findings[_key(sighting)] = Finding(world, shown, sighting, kind, needs)

    def _play(self, world: World, steps: list[Step]) -> list[Sighting]:
        one, other = self.search.ours.play(world, steps), self.search.theirs.play(world, steps)
        return list(sightings(one.result(), other.result(), self.search.strict))

    def _play_on_new_routers(self, world: World, steps: list[Step]) -> list[Sighting]:
        self.search.ours.stop()
        self.search.theirs.stop()
        return self._play(world, steps)

    def _repeats(self, occurrence: Occurrence) -> bool:
        """Say whether a sighting shows again on the running routers, and keep it if so.

        The step is played alone first, which is cheap and usually enough, and then after the steps before it.
        """
        world, _, steps, sighting = occurrence
        shown = steps[: sighting.step + 1]
        for tried in [shown[-1:], shown] if sighting.step else [shown]:
            if again := self._shown_by(tried, self._play(world, tried), sighting):
                self._keep(occurrence, tried, again)
                return True
        return False

    def _repeats_on_new_routers(self, occurrence: Occurrence) -> bool:
        """Say whether a sighting shows again on new routers, and keep it if so.

        Its scenario is played alone first, and then after the earlier scenarios of its world.
        """
        if self.findings and self._histories_tried >= FEWEST_HISTORIES and time.monotonic() > self._deadline:
            return False
        self._histories_tried += 1
        world, history, steps, sighting = occurrence
        shown = steps[: sighting.step + 1]
        for tried in [shown, [*history, *shown]] if history else [shown]:
            for each in self._play_on_new_routers(world, tried):
                if _key(each) == _key(sighting):
                    self._keep(occurrence, tried[: each.step + 1], each, on_new_routers=True)
                    return True
        return False

    def _shown_by(self, steps: list[Step], found: list[Sighting], wanted: Sighting) -> Sighting | None:
        """Return the sighting of the wanted kind in the last step, unless the baseline accepts it there."""
        for each in found:
            is_the_same = _key(each) == _key(wanted) and each.blamed == wanted.blamed
            if is_the_same and each.step == len(steps) - 1:
                kind = kind_of(each, steps)
                return None if any(known.explains(kind) for known in self.search.accepted) else each
        return None

    def _keep(
        self, origin: Occurrence, steps: list[Step], sighting: Sighting, on_new_routers: bool = False
    ) -> None:
        """Shrink steps that end in a sighting, and keep them as a finding."""
        deadline, world, key = time.monotonic() + self._seconds_a_finding, origin.world, _key(sighting)
        play = self._play_on_new_routers if on_new_routers else self._play

        def still_shows(fewer: list[Step]) -> bool:
            nonlocal sighting, steps
            if time.monotonic() > deadline:
                raise TimeoutError
            if again := self._shown_by(fewer, play(world, fewer), sighting):
                sighting, steps = again, fewer
            return bool(again)

        with suppress(TimeoutError):
            shrink(steps, still_shows)
        kind = self.search.suspects[key].kind
        kind.cause = sorted({*kind.cause} & {*kind_of(sighting, steps).cause})
        self._origins[key] = origin
        self.findings[key] = Finding(world, steps, sighting, kind, needs_of(world, steps, self.features))

    def _shrinks_its_world(self, finding: Finding) -> bool:
        """Give a finding a smaller config, if new routers show the very same values with one."""
        for world in smaller_worlds(finding.world, finding.steps):
            if time.monotonic() > self._deadline:
                break
            # A smaller config may lack something that the routers or the steps need.
            with suppress(NoVerdict, AssertionError, LookupError):
                if finding.sighting in self._play_on_new_routers(world, finding.steps):
                    finding.world, finding.needs = world, needs_of(world, finding.steps, self.features)
                    return True
        return False


def _key(sighting: Sighting) -> tuple[str, str]:
    return sighting.area, sighting.aspect
