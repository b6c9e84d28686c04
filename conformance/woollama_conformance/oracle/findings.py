"""Defines what a search finds, how findings are told apart, and how a saved one is judged again."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import ne
from typing import Any, Literal, NamedTuple, Self

import msgspec

from ..contract import CLAUSES, Clause
from . import version1
from .actions import Step
from .compare import CHOICES, Difference, Path, differences
from .data import Data, Json, as_json, at, without
from .features import features_of
from .model.faults import SAME, Fault
from .play.events import CRASH, HANG
from .play.player import Played
from .scenario import Expectation, Scenario, World

OURS, THEIRS, BOTH = "CMD", "OTHER_CMD", "Both"


class Kind(Data, omit_defaults=True):
    """Describes a kind of disagreement: where it shows, and which features an action needs to cause it."""

    area: str
    aspect: str
    """What went wrong. A `*` at the end stands for any text, and `|` separates alternatives."""
    cause: list[str]
    note: str = ""

    def explains(self, other: "Kind") -> bool:
        """Say whether this kind covers another: the same area, a matching aspect, and at least this cause."""
        aspects = self.aspect.split("|")
        fits = any(
            other.aspect == each or (each.endswith("*") and other.aspect.startswith(each[:-1]))
            for each in aspects
        )
        return self.area == other.area and fits and set(self.cause) <= set(other.cause)


class Baseline(Data):
    version: Literal[2]
    accepted: list[Kind]

    @classmethod
    def migrate(cls, content: Json) -> Self:
        return msgspec.convert(version1.baseline(content), cls)


class Sighting(NamedTuple):
    """One disagreement in one step."""

    step: int
    area: str
    aspect: str
    clause: str
    ours: Any
    theirs: Any
    blamed: str = ""
    """Who the model says is wrong. It is empty where the model allows both."""
    expected: Any = None
    path: Path = ()
    words: str = ""


def kind_of(sighting: Sighting, steps: Sequence[Step]) -> Kind:
    return Kind(area=sighting.area, aspect=sighting.aspect, cause=sorted(features_of(steps[sighting.step])))


def faults_of(played: Played) -> dict[str, Fault]:
    """Return the model's faults and the wire checks' violations, by their aspects."""
    faults = [*played.faults, *(Fault(clause, detail) for clause, detail in played.violations)]
    return {f"{fault.clause}: {fault.words}": fault for fault in faults}


def sightings(ours: Sequence[Played], theirs: Sequence[Played], strict: bool) -> Iterator[Sighting]:
    """Yield the disagreements of two plays. `strict` adds the faults that both share."""
    have_parted = False
    for step, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        mine, yours = faults_of(one), faults_of(other)
        for aspect, fault in (mine | yours).items():
            blamed = BOTH if aspect in mine and aspect in yours else OURS if aspect in mine else THEIRS
            if strict or blamed != BOTH:
                shown = _received(mine.get(aspect)), _received(yours.get(aspect))
                yield Sighting(
                    step, one.area, aspect, fault.clause, *shown, blamed, fault.expected, (), fault.words
                )
        # Unlike ==, this tells true from 1.
        if have_parted or repr(one.seen) == repr(other.seen):
            continue
        found = list(differences(without(one.seen, CHOICES), without(other.seen, CHOICES)))
        if found and any(map(ne, one.seen.get(CHOICES, ()), other.seen.get(CHOICES, ()))):
            # The routers got different answers, and later steps may build on those. So only the model can
            # judge the rest of the scenario.
            have_parted = True
            continue
        # Where the model blames one router, its words say more than the differences that follow from it.
        if {each[:2] for each in one.faults} == {each[:2] for each in other.faults}:
            for each in _first_of_each_aspect(found):
                yield Sighting(step, one.area, each.aspect, SAME, each.ours, each.theirs, path=each.path)
        if one.area in ("conversations", "lifecycle", "tools") and any(
            each.aspect == "outcome" for each in found
        ):
            # The routers now hold different state, so all that follows may be a consequence.
            return


def _received(fault: Fault | None) -> Any:
    return (
        "(as the clause asks)" if fault is None else "(not so)" if fault.received is None else fault.received
    )


def _first_of_each_aspect(found: list[Difference]) -> list[Difference]:
    """Keep the first difference of each aspect.

    If the body differs, leave out the differences in a stream's events, which mostly say the same again.
    """
    in_the_body = any(each.aspect.startswith("reply.body") for each in found)
    kept = [each for each in found if not (in_the_body and each.aspect.startswith("reply.events"))]
    return list({each.aspect: each for each in reversed(kept)}.values())[::-1]


@dataclass
class Finding:
    world: World
    steps: list[Step]
    """The steps that show it. The sighting is in the last one."""
    sighting: Sighting
    kind: Kind
    needs: list[str]
    replays: bool = True
    """False if it showed twice on used routers, but its steps do not show it on new ones."""

    @property
    def clause(self) -> Clause:
        return CLAUSES[self.sighting.clause]

    @property
    def file_name(self) -> str:
        """Return a name that is the same in every run that finds this aspect in this area."""
        words = re.findall(
            "[a-z0-9]+",
            f"{self.clause.id} {self.kind.area} {self.sighting.words or self.kind.aspect}".lower(),
        )
        checksum = zlib.crc32(as_json([self.kind.area, self.kind.aspect]).encode())
        return f"{'-'.join(words[:7])}-{checksum:08x}.json"

    @property
    def saved(self) -> Scenario:
        """Return the scenario to save.

        It expects only this one thing, so that another defect cannot fail it.
        """
        seen, last = self.sighting, len(self.steps) - 1
        expectation = Expectation(step=last, keeps=seen.clause, fault=seen.words)
        if seen.path:
            expectation = Expectation(
                step=last, path=list(seen.path), value=None if seen.theirs == "(absent)" else seen.theirs
            )
        return Scenario(
            version=2,
            clause=seen.clause,
            needs=self.needs,
            world=self.world,
            steps=self.steps,
            expected=[expectation],
        )


def unmet(scenario: Scenario, record: Sequence[Played]) -> Iterator[tuple[int, str, Any, Any]]:
    """Yield each unmet expectation: its step, its aspect, what was received and what was expected."""
    for step, played in enumerate(record):
        faults = faults_of(played).values()
        if played.seen["outcome"] in (CRASH, HANG):
            yield (
                step,
                "crashes" if played.seen["outcome"] == CRASH else "hangs",
                played.seen["outcome"],
                "a reply",
            )
        for each in [each for each in scenario.expected if each.step == step]:
            if each.path and any(
                differences({"": at(played.seen, each.path)}, {"": each.value}, tuple(each.path))
            ):
                yield step, ".".join(map(str, each.path)), at(played.seen, each.path), each.value
            for fault in faults:
                if fault.clause == each.keeps and each.fault in ("", fault.words):
                    yield step, fault.words, fault.received, fault.expected
        for fault in [] if scenario.expected else faults:
            yield step, fault.words, fault.received, fault.expected
