"""The parts that a message is made of. Plain text is a `str`, and a call is a `ToolCall`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from .tools import ToolCall


@dataclass(frozen=True, slots=True)
class Image:
    """Shows the model a picture. `url` is an http(s) address or a data URI."""

    url: str
    detail: str | None = None


@dataclass(frozen=True, slots=True)
class File:
    """Shows the model a document, such as a PDF. `url` is an http(s) address or a data URI."""

    url: str
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Native:
    """Holds fields that only one dialect has, under that dialect's name.

    As a part, it is sent as it is to a provider of the same dialect. Any other provider gets `stand_in`,
    where "" means that the part can be left out. If there is no stand-in, the request is refused.
    """

    dialect: str
    fields: Mapping[str, Any]
    stand_in: str | Image | File | None = None


@dataclass(frozen=True, slots=True)
class Reasoning:
    """Holds what a model thought.

    Many providers want their reasoning back on the next turn, with proof that it is unchanged. `signature`
    is whatever the provider's dialect needs for that. No other dialect may use it.
    """

    text: str
    signature: Native | None = None


Part: TypeAlias = str | Image | File | Native
"""What a reader of the conversation can see."""

AssistantPart: TypeAlias = Part | Reasoning | ToolCall
Content: TypeAlias = str | tuple[Part, ...]


def parts_of(content: Content) -> tuple[Part, ...]:
    """List the parts of some content. Empty text has none."""
    if isinstance(content, str):
        return (content,) if content else ()
    return tuple(content)


def content_of(parts: tuple[Part, ...] | list[Part]) -> Content:
    """Use plain text where that says the same, since not every provider takes a list of parts."""
    match parts:
        case []:
            return ""
        case [str(text)]:
            return text
    return tuple(parts)
