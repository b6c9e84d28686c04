"""Defines what the command line sends to the workers, and what they send back."""

from pathlib import Path
from typing import Self

import msgspec
import pytest

from ..contract.claim import Claim
from ..target import Launch
from ..verdict.results import Case


class Plan(msgspec.Struct, kw_only=True):
    launch: Launch
    claim: Claim
    clauses: list[str] = []
    cases: list[str] = []
    lists_all_cases: bool = False
    """Whether the inventory must name every case of the suite, even if only some are selected."""
    after: str = ""
    """Cases that run first and are not judged. See history.py."""
    shuffle: int | None = None
    transcripts: str | None = None
    """Where goldens are kept, if not in the golden package."""
    recordings: str | None = None
    """A folder with the user's own recordings."""
    called: list[str] = msgspec.field(default_factory=lambda: ["run"])
    """The subcommand, and the options that a rerun command needs."""

    @classmethod
    def decode(cls, text: str) -> Self:
        return msgspec.json.decode(text, type=cls)

    @property
    def inventory_file(self) -> Path:
        return Path(self.launch.scratch) / "inventory.json"

    @property
    def stop_file(self) -> Path:
        """Return the file that stops the run. Once it exists, no worker begins another case."""
        return Path(self.launch.scratch) / "stop"


class Inventory(msgspec.Struct):
    """Lists what the workers have collected. The first worker writes it to a file for the controller."""

    ids: list[str]
    not_claimed: list[Case]
    claimed: dict[str, list[str]]
    """For each case that is claimed, the features that it needs."""
    selected: int


class Result(msgspec.Struct):
    case: Case
    findings: list[Case] = []
    """Violations of other clauses that the wire checks saw during the case."""
    never_started: str = ""
    """Set if the router does not start even on the plain config."""


PLAN = pytest.StashKey[Plan]()
