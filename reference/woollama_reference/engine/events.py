"""What a run reports as it goes. It ends with one `Done`, or raises InferenceError."""

from collections.abc import AsyncIterable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from ..lm import Finish, Text, ToolCall, Usage, joined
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


@dataclass(frozen=True, slots=True)
class Answer:
    """A run's last turn, and the usage of all its turns."""

    text: str
    reasoning: str
    refusal: str
    calls: tuple[ToolCall, ...]
    finish: Finish
    usage: Usage | None


async def collect(events: AsyncIterable[RunEvent]) -> Answer:
    return answer_of([event async for event in events])


def answer_of(events: Iterable[RunEvent]) -> Answer:
    texts: list[Text] = []
    calls: list[ToolCall] = []
    for event in events:
        if isinstance(event, Text):
            texts.append(event)
        elif isinstance(event, ToolCall):
            calls.append(event)
        elif isinstance(event, ToolStarted):
            texts.clear()  # What a model says on its way to a tool is no part of the answer.
        elif isinstance(event, Done):
            done = event
    text, reasoning, refusal = (joined(texts, kind) for kind in ("answer", "reasoning", "refusal"))
    return Answer(text, reasoning, refusal, tuple(calls), done.finish, done.usage)
