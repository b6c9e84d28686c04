"""Defines the results of a run. `Report` is the JSON report, so a change here changes that format."""

from typing import Any, Literal, Self, TypeAlias

import msgspec
from msgspec import Struct

from ..contract import Level
from .renamed import public_id

Outcome: TypeAlias = Literal["passed", "failed", "warned", "known", "not_claimed"]
Verdict: TypeAlias = Literal["conforms", "does not conform", "no verdict"]

EXIT_STATUS: dict[Verdict, int] = {"conforms": 0, "does not conform": 1, "no verdict": 2}


class Traffic(Struct):
    seconds: float
    sender: str
    receiver: str
    text: str


class Failure(Struct, omit_defaults=True):
    reason: str
    """What was observed, in one line that stays the same from run to run. Baselines compare it."""
    message: str = ""
    """What the case checked."""
    expected: str | None = None
    received: str | None = None
    traffic: list[Traffic] = []
    stderr: str = ""
    stdout: str = ""
    hung: bool = False
    seen_in: list[str] = []
    """For a wire finding: the cases whose exchanges showed it."""
    after: str = ""
    """The cases that had used the same router, as `--after` takes them."""
    rerun: str = ""
    baseline_reason: str | None = None
    """What the baseline expected instead, if it lists this case."""
    note: str = ""
    flaky: bool = False
    unchecked: bool = False
    """Accepted by a migrated baseline entry, whose reason could not be compared in full."""


class Case(Struct, omit_defaults=True):
    id: str
    clause: str
    level: Level
    area: str
    outcome: Outcome
    seconds: float
    failure: Failure | None = None
    refused: list[str] = []
    """For a case that passed: the fields that the router refused by name instead of honouring them."""
    features: list[str] = []
    """What the case needs the router to offer."""


class Stale(Struct):
    id: str
    why: Literal["now passes", "matches nothing"]


class Summary(Struct):
    passed: int = 0
    failed: int = 0
    warned: int = 0
    known: int = 0
    not_claimed: int = 0
    refused: int = 0
    """How many of the passed cases passed by a refusal."""


class ClauseText(Struct):
    text: str
    citation: str


class Report(Struct, kw_only=True):
    version: Literal[2]
    migrated: bool = False
    """Whether it was written in version 1, whose reasons cannot be compared with today's."""
    suite: str
    command: str
    gateway: str = ""
    """The name of what was judged, if it has one besides its command."""
    gateway_version: str = ""
    profiles: list[str]
    strict: bool
    started: str
    seconds: float
    verdict: Verdict
    stopped: str = ""
    """Why the run ended early, if it did."""
    summary: Summary
    stale: list[Stale] = []
    outdated: int = 0
    """How many baseline entries of an earlier release are waiting for `--write-baseline`."""
    cases: list[Case]
    clauses: dict[str, ClauseText] = {}
    """The clauses as they were worded at the time of the run, so that an old report can still be read."""

    @classmethod
    def migrate(cls, content: dict[str, Any]) -> Self:
        """Open version 1, whose ids were pytest's and whose reasons began with a line of the case."""
        report = msgspec.convert(content | {"version": 2, "migrated": True}, cls)
        for stale in report.stale:
            stale.id = public_id(stale.id)
        for case in report.cases:
            case.id = public_id(case.id)
            if failure := case.failure:
                source = failure.message.partition("\n")[0]
                failure.reason = failure.reason.removeprefix(f"{source}: ")
                failure.seen_in = [*map(public_id, failure.seen_in)]
        return report
