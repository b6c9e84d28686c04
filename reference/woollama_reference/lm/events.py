"""What a run reports as it goes. A run is one or more turns of a model, with tools run between them.

It ends with one `Done`, or raises an error.
"""

from collections.abc import AsyncIterable, Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from .messages import Assistant
from .model import Finish, ModelDelta, Text, Usage, joined, turn_parts
from .parts import Image
from .tools import ToolCall


@dataclass(frozen=True, slots=True)
class ToolOutput:
    """Holds what a tool returned. The model sees the images after the text."""

    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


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
    stop_sequence: str | None = None


RunEvent: TypeAlias = ModelDelta | ToolStarted | ToolFinished | Done
"""A bare ToolCall is for the caller to run. The tools that the loop runs show as started and finished."""


@dataclass(frozen=True, slots=True)
class Answer:
    """Holds a run's last turn, and the usage of all its turns."""

    text: str
    reasoning: str
    refusal: str
    calls: tuple[ToolCall, ...]
    finish: Finish
    usage: Usage | None
    message: Assistant = field(default=Assistant(""), compare=False, repr=False)
    """The turn in order and with its signatures, for the history of the next request."""
    stop_sequence: str | None = None


async def collect(events: AsyncIterable[RunEvent]) -> Answer:
    return answer_of([event async for event in events])


def answer_of(events: Iterable[RunEvent]) -> Answer:
    """Build the answer from all the events of a run that ended well."""
    deltas: list[ModelDelta] = []
    for event in events:
        if isinstance(event, ToolStarted | ToolFinished):
            deltas.clear()  # What a model says on its way to a tool is no part of the answer.
        elif isinstance(event, Done):
            done = event
        else:
            deltas.append(event)
    texts = [delta for delta in deltas if isinstance(delta, Text)]
    text, reasoning, refusal = (joined(texts, kind) for kind in ("answer", "reasoning", "refusal"))
    message = Assistant(turn_parts(deltas))
    return Answer(
        text, reasoning, refusal, message.calls, done.finish, done.usage, message, done.stop_sequence
    )
