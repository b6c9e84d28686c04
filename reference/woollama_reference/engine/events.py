"""What a run reports as it goes. It ends with one `Done`, or raises InferenceError."""

from dataclasses import dataclass
from typing import TypeAlias

from ..lm import Finish, Text, ToolCall, Usage
from .tools import ToolOutput


@dataclass(frozen=True, slots=True)
class ToolStarted:
    call: ToolCall


@dataclass(frozen=True, slots=True)
class ToolFinished:
    call: ToolCall
    output: ToolOutput


@dataclass(frozen=True, slots=True)
class Done:
    finish: Finish
    usage: Usage | None


RunEvent: TypeAlias = Text | ToolCall | ToolStarted | ToolFinished | Done
"""A bare ToolCall is for the caller to run. The tools that the loop runs show as started and finished."""
