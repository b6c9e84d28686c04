"""A language model: a conversation in, a stream of text and whole tool calls out."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

from .messages import Conversation
from .tools import ToolCall, ToolDefinition


@dataclass(frozen=True, slots=True)
class GenParams:
    max_tokens: int | None = None
    temperature: float | None = None
    grammar: Mapping[str, Any] | None = None
    """A JSON Schema that the answer must match."""
    stream: bool = True
    """False when nobody watches the deltas arrive, so the backend may answer in one piece."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Every other setting, spelled as in an OpenAI chat request: `stop`, `tool_choice`, `options`."""


@dataclass(slots=True)
class Text:
    text: str
    kind: Literal["answer", "reasoning", "refusal"] = "answer"


def joined(texts: Iterable[Text], kind: str = "answer") -> str:
    return "".join([text.text for text in texts if text.kind == kind])


ModelDelta: TypeAlias = Text | ToolCall

Finish: TypeAlias = Literal["stop", "length", "tool_calls", "content_filter"]


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
        )


@dataclass(slots=True)
class Outcome:
    finish: Finish = "stop"
    usage: Usage | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    """Provider fields that must come back with this turn, as `Assistant.extra`."""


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
        """Entering starts the generation or raises LmError. Leaving releases the backend."""

    def cancel(self) -> None:
        """Stop the generation under way, if any. Never blocks, and may be repeated."""

    def save_state(self) -> bytes:
        """Whatever the engine remembers between generations. Most remember nothing."""
        return b""

    def load_state(self, state: bytes) -> None:
        """Continue from what `save_state` returned."""
        return
