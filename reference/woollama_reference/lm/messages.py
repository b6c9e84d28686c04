"""A conversation, oldest message first.

`extra` holds a message's other fields in OpenAI's chat dialect, such as `name`. Only that dialect sends them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .parts import AssistantPart, Content, Reasoning, content_of
from .tools import ToolCall


@dataclass(frozen=True, slots=True)
class System:
    content: Content
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class User:
    content: Content
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, init=False)
class Assistant:
    """Holds one turn of the model, as parts in the order in which the model made them.

    Pass all the parts as `content`. Or pass text, calls and reasoning apart, to get the usual order:
    reasoning first, then text, then calls.
    """

    parts: tuple[AssistantPart, ...]
    extra: Mapping[str, Any]

    __match_args__ = ("content", "calls", "reasoning", "extra")

    def __init__(
        self,
        content: str | Iterable[AssistantPart],
        calls: Iterable[ToolCall] = (),
        reasoning: str = "",
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        thought = [Reasoning(reasoning)] if reasoning else []
        said = [content] if isinstance(content, str) else content
        object.__setattr__(self, "parts", tuple(filter(None, (*thought, *said, *calls))))
        object.__setattr__(self, "extra", extra or {})

    @property
    def content(self) -> Content:
        return content_of([part for part in self.parts if not isinstance(part, Reasoning | ToolCall)])

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple([part for part in self.parts if isinstance(part, ToolCall)])

    @property
    def reasoning(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Reasoning))


@dataclass(frozen=True, slots=True)
class ToolResult:
    """Answers one call. `name` may be empty, since `call_id` already tells the tool."""

    call_id: str
    name: str
    content: Content
    extra: Mapping[str, Any] = field(default_factory=dict)
    is_error: bool = False


@dataclass(frozen=True, slots=True)
class Event:
    """Tells the model of something that happened outside the dialogue, such as a timer firing."""

    source: str
    kind: str
    content: str

    def as_user(self) -> User:
        """Spell the event as a user's message, since no provider has a role for it."""
        return User(f"[{self.source}: {self.kind}] {self.content}")


Message: TypeAlias = System | User | Assistant | ToolResult | Event
Conversation: TypeAlias = Sequence[Message]

ERROR_MARK = "[tool error]"
"""Starts the text of a failed call's result, for a model that cannot be told so in another way."""
