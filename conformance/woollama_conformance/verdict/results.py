"""What a run found. `Report` is the JSON report, so a change here is a change of format."""

from typing import Literal, TypeAlias

from msgspec import Struct

from ..contract import Level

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
    """One line that stays the same from run to run. Baselines compare it."""
    message: str = ""
    expected: str | None = None
    received: str | None = None
    traffic: list[Traffic] = []
    stderr: str = ""
    stdout: str = ""
    hung: bool = False
    seen_in: list[str] = []
    """For a wire finding: the cases whose exchanges showed it."""
    rerun: str = ""
    baseline_reason: str | None = None
    """What the baseline expected instead, if it lists this case."""
    note: str = ""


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


class ClauseText(Struct):
    text: str
    citation: str


class Report(Struct, kw_only=True):
    version: Literal[1]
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
    cases: list[Case]
    clauses: dict[str, ClauseText] = {}
    """As they read at the time, so that a report stands alone."""
