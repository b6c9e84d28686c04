"""A conversation, oldest message first. `extra` holds provider fields that must survive the trip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .tools import ToolCall


@dataclass(frozen=True, slots=True)
class Image:
    url: str
    """An http(s) address or a data URI."""
    detail: str | None = None


Part: TypeAlias = str | Image | Mapping[str, Any]
"""Text, an image, or a provider's own part, which an adapter forwards or refuses by name."""

Content: TypeAlias = str | tuple[Part, ...]


@dataclass(frozen=True, slots=True)
class System:
    content: Content
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class User:
    content: Content
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Assistant:
    content: Content
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    name: str
    """May be empty, since `call_id` already tells the tool."""
    content: Content
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened outside the dialogue, such as a timer firing."""

    source: str
    kind: str
    content: str


Message: TypeAlias = System | User | Assistant | ToolResult | Event
Conversation: TypeAlias = Sequence[Message]
