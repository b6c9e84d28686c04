"""Puts messages into a form that is the same in every dialect, whatever white space joins their texts."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

from woollama_fixtures.prompts import Image, Message, Part, Refusal, Text, ToolCall, ToolResult


def squeezed(text: str) -> str:
    return "".join(text.split())


def system_text(messages: Iterable[Message]) -> str:
    return "".join(squeezed(message.text) for message in messages if message.role == "system")


def has_open_calls(messages: Iterable[Message]) -> bool:
    """Say whether a call lacks its result. Providers refuse that, so a router may mend or refuse it too."""
    parts = [type(part) for message in messages for part in message.parts]
    return parts.count(ToolCall) > parts.count(ToolResult)


def transcript(messages: Iterable[Message]) -> list[str]:
    """Return a line for each run of one role, without system messages, reasoning and the ids of calls."""
    pieces = [
        ("tool" if isinstance(part, ToolResult) else message.role, piece)
        for message in messages
        if message.role != "system"
        for part in message.parts
        for piece in _pieces(part)
        if piece
    ]
    # A dialect may keep a message's text apart from its images and calls, so those are listed after it.
    return [
        f"{role}: {''.join(sorted((piece for _, piece in run), key=lambda piece: piece[0] == _MARK))}"
        for role, run in groupby(pieces, lambda pair: pair[0])
    ]


_MARK = "⟨"


def _pieces(part: Part) -> Iterator[str]:
    match part:
        case Text(text) | Refusal(text):
            yield squeezed(text)
        case Image(url):
            yield f"{_MARK}image {url.rpartition(',')[2]}⟩"
        case ToolCall(_, name, arguments):
            yield f"{_MARK}call {name} {json.dumps(arguments, sort_keys=True, ensure_ascii=False)}⟩"
        case ToolResult(_, parts):
            yield from (piece for inner in parts for piece in _pieces(inner))
