"""A language model: a conversation goes in, and a stream of deltas comes out."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal, Protocol, TypeAlias

from .messages import Conversation
from .parts import AssistantPart, Reasoning
from .settings import GenParams
from .tools import ToolCall, ToolDefinition


@dataclass(slots=True)
class Text:
    """Carries the next piece of the model's answer, reasoning or refusal."""

    text: str
    kind: Literal["answer", "reasoning", "refusal"] = "answer"


@dataclass(slots=True)
class CallDelta:
    """Carries the next piece of a call's arguments, while the model is still writing them.

    The pieces of a call come together, with no other delta among them. Then comes the whole `ToolCall`,
    whose arguments start with those pieces and may hold more. If it does not come, the call was cut short.
    A `ToolCall` may also come with no piece before it.
    """

    id: str
    name: str
    arguments: str


ModelDelta: TypeAlias = Text | ToolCall | CallDelta | Reasoning
"""A `Reasoning` signs the reasoning `Text` just before it, and repeats that text. There may be no such text.

It and `CallDelta` come only to a caller that sets `GenParams.detailed`.
"""


def joined(texts: Iterable[Text], kind: str = "answer") -> str:
    return "".join([text.text for text in texts if text.kind == kind])


def turn_parts(deltas: Iterable[ModelDelta]) -> list[AssistantPart]:
    """Join one turn's deltas into the parts of the `Assistant` message that goes back to the model."""
    parts: list[AssistantPart] = []
    for kind, run in groupby(deltas, lambda delta: delta.kind if isinstance(delta, Text) else None):
        if kind:
            text = "".join([delta.text for delta in run if isinstance(delta, Text)])
            parts.append(Reasoning(text) if kind == "reasoning" else text)
            continue
        for delta in run:
            if isinstance(delta, Reasoning) and parts[-1:] == [Reasoning(delta.text)]:
                parts[-1] = delta
            elif isinstance(delta, Reasoning | ToolCall):
                parts.append(delta)
    return parts


Finish: TypeAlias = Literal["stop", "length", "tool_calls", "content_filter"]


@dataclass(frozen=True, slots=True)
class Usage:
    """Counts tokens. Cache reads and writes are part of the input, and reasoning is part of the output."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


@dataclass(slots=True)
class Outcome:
    """Says how a generation ended."""

    finish: Finish = "stop"
    usage: Usage | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    """Fields that must come back with this turn, as `Assistant.extra`."""
    stop_sequence: str | None = None
    """The stop sequence that ended the answer, if the provider tells."""


@dataclass(frozen=True, slots=True)
class ModelStream:
    """One generation. It raises LmError rather than end early, so a stream that ends is whole."""

    deltas: AsyncIterator[ModelDelta]
    outcome: Outcome = field(default_factory=Outcome)
    """Filled in by the time the deltas run out."""

    def __aiter__(self) -> AsyncIterator[ModelDelta]:
        return self.deltas


class LanguageModel(Protocol):
    def generate(
        self, conversation: Conversation, params: GenParams, tools: Sequence[ToolDefinition] = ()
    ) -> AbstractAsyncContextManager[ModelStream]:
        """Entering starts the generation or raises LmError. Leaving releases the provider."""

    def cancel(self) -> None:
        """Stop the generation under way, if any. Never blocks, and may be repeated."""

    def save_state(self) -> bytes:
        """Return whatever the engine remembers between generations. Most remember nothing."""
        return b""

    def load_state(self, state: bytes) -> None:
        """Continue from what `save_state` returned."""
        return
