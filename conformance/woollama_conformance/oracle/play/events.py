"""The record of one action."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from woollama_fixtures import Gate
from woollama_fixtures.claude import Run
from woollama_fixtures.http import Request
from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.prompts import Prompt

from ...client import Reply
from ...client.mcp import Exchange
from ..actions import Action, Ask, prompt_of
from ..data import Json
from ..scenario import World

ANSWER, FAILURE, REFUSAL = "an answer", "a failure", "a 4xx of the router's own"
LEFT, SKIPPED = "the client left", "nothing was done"
UNREADABLE, HANG, CRASH = "nothing that a client could read", "no end within the timeout", "a crash"


@dataclass(eq=False)
class Event:
    action: Action
    """The action as it was performed, with its references to earlier replies filled in."""
    world: World
    """The config and the tools at the moment when it began."""
    ending: str = ANSWER
    reply: Reply | None = None
    exchange: Exchange | None = None
    outcome: Outcome | None = None
    """A model's answer in the neutral form."""
    document: Any = None
    """The JSON that the client got: a body, a stream put together, or an MCP result."""
    requests: list[Request] = field(default_factory=list)
    """The requests that the provider got for this action, without the retries."""
    parts: list["Event"] = field(default_factory=list)
    """The actions of an overlap."""
    repeats: "Event | None" = None
    way: str = ""
    """How it differs from the event that it repeats."""

    # Calls of these backends cannot be told apart within an overlap, so they belong to the whole step.
    server_requests: list[tuple[str, Json]] = field(default_factory=list)
    claude_runs: list[Run] = field(default_factory=list)
    agent_requests: list[Request] = field(default_factory=list)

    role: str = ""
    """Which action of an overlap it is: `first`, `second`, or `beside` with a number."""
    held_by: str = ""
    held_at: float | None = None
    gate: Gate | None = None
    seen: Json = field(default_factory=dict)
    """The observation, which is what two routers are compared by."""

    @cached_property
    def prompt(self) -> Prompt | None:
        """Return what an `Ask` asked for, in the neutral form. Read it only after the action is performed."""
        return prompt_of(self.action.dialect, self.action.body) if isinstance(self.action, Ask) else None

    def gates_at(self, place: str) -> list[Gate]:
        """Return the gate to put into this fake's script, if any.

        With `held_at`, it is inserted later instead.
        """
        return [self.gate] if self.gate and self.held_by == place and self.held_at is None else []
