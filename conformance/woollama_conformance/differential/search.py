"""The search for disagreements, and their kinds."""

import re
import time
import zlib
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from ..contract import AREAS, Clause
from .blame import clause_of
from .compare import Difference, differences
from .expect import expect
from .scenario import Data, Observation, Scenario, Steps, as_json
from .shrink import features, shrink

Play: TypeAlias = Callable[[Steps], list[Observation]]


class Kind(Data, omit_defaults=True):
    """An aspect, and all that a scenario needs for the routers to differ in it."""

    area: str
    aspect: str
    cause: list[str]
    note: str = ""

    def explains(self, other: "Kind") -> bool:
        return (self.area, self.aspect) == (other.area, other.aspect) and set(self.cause) <= set(other.cause)


class Baseline(Data):
    version: Literal[1]
    accepted: list[Kind]


@dataclass(frozen=True)
class Finding:
    steps: Steps
    difference: Difference

    @cached_property
    def kind(self) -> Kind:
        number, aspect, *_ = self.difference
        return Kind(self.steps[number].area, aspect, sorted(features(self.steps[: number + 1])))

    @property
    def clause(self) -> Clause:
        return clause_of(self.steps[self.difference.step], self.difference.aspect)

    @property
    def expected(self) -> Any:
        """By the script, which never calls for a flaw."""
        return expect(self.steps)[self.difference.step].get(self.difference.aspect)

    @property
    def file_name(self) -> str:
        """The same in every run that finds this kind."""
        words = re.findall("[a-z0-9]+", f"{self.clause.id} {self.kind.area} {self.kind.aspect}".lower())
        return f"{'-'.join(words[:5])}-{zlib.crc32(as_json(self.kind).encode()):08x}.json"

    @property
    def saved(self) -> Scenario:
        """It expects no more than it is about, so that another defect does not fail it."""
        expected = [{"outcome": seen["outcome"]} for seen in expect(self.steps)]
        expected[self.difference.step][self.difference.aspect] = self.expected
        return Scenario(1, self.clause.id, self.steps, expected)


@dataclass
class Search:
    router: Play
    oracle: Play
    areas: Collection[str]
    accepted: list[Kind]
    share: float
    """The seconds that one finding may take to shrink."""
    strict: bool = False
    """Whether a fault that both routers share counts too."""
    findings: list[Finding] = field(default_factory=list)
    scenarios: int = 0
    known: int = 0
    noise: int = 0
    _tried: dict[str, list[Finding]] = field(default_factory=dict)

    def examine(self, steps: Steps) -> None:
        self.scenarios += 1
        for finding in self._compare(steps):
            if self._is_accepted(finding):
                self.known += 1
            elif self._is_new(finding) and self._is_steady(finding):
                self._keep(self._shrunk(finding))

    def _compare(self, steps: Steps) -> list[Finding]:
        with ThreadPoolExecutor(1) as beside:
            other = beside.submit(self.oracle, steps)
            ours, theirs = self.router(steps), other.result()
        found = list(differences(ours, theirs))
        if self.strict:
            apart = {(each.step, each.aspect) for each in found}
            wrong = (each for each in differences(ours, expect(steps)) if each.step < len(theirs))
            found += [
                each._replace(theirs=each.ours)
                for each in wrong
                if (each.step, each.aspect) not in apart and theirs[each.step].get(each.aspect) == each.ours
            ]
        findings = (Finding(steps, each) for each in found)
        return [finding for finding in findings if self._is_claimed(finding.clause.area)]

    def _is_claimed(self, area: str) -> bool:
        """Whoever claims a surface owes its errors and its wire format too, but not its extras."""
        return area in self.areas or AREAS[area].profile != "all"

    def _is_accepted(self, finding: Finding) -> bool:
        return any(kind.explains(finding.kind) for kind in self.accepted)

    def _is_new(self, finding: Finding) -> bool:
        return not any(earlier.kind.explains(finding.kind) for earlier in self.findings)

    def _is_steady(self, finding: Finding) -> bool:
        """What the oracle does not do twice says nothing of the other router."""
        number, aspect, _, theirs = finding.difference
        again = self.oracle(finding.steps)[number:]
        steady = bool(again) and again[0].get(aspect) == theirs
        self.noise += not steady
        return steady

    def _shrunk(self, finding: Finding) -> Finding:
        deadline = time.monotonic() + self.share

        def still_shows(steps: Steps) -> bool:
            nonlocal finding
            # Shrinking leads many scenarios to the same few.
            if (key := repr(steps)) not in self._tried and time.monotonic() < deadline:
                self._tried[key] = self._compare(steps)
            for smaller in self._tried.get(key, ()):
                if smaller.kind.aspect == finding.kind.aspect and not self._is_accepted(smaller):
                    finding = smaller
                    return True
            return False

        shrink(finding.steps, still_shows)
        return finding

    def _keep(self, finding: Finding) -> None:
        """It replaces those that there was no time to shrink as far."""
        if self._is_new(finding):
            self.findings = [*(old for old in self.findings if not finding.kind.explains(old.kind)), finding]
