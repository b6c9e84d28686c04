"""Puts a conversation in the order and shape that providers accept.

Each step is a function of its own, so a dialect takes only those that its providers need.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..lm import (
    ERROR_MARK,
    Assistant,
    Content,
    Event,
    File,
    Image,
    Message,
    Native,
    Part,
    System,
    ToolResult,
    User,
    content_of,
    parts_of,
)

Turn = System | User | Assistant | ToolResult

_NOT_ANSWERED = "This call was not run, and has no result."


def joined_text(parts: list[Part], separator: str = "\n\n") -> Content:
    """Join the parts into one text if all of them are text. Otherwise keep them apart."""
    texts = [part for part in parts if isinstance(part, str)]
    return separator.join(texts) if texts == parts else tuple(parts)


def one_system_message(conversation: Iterable[Message]) -> list[Message]:
    """Join all system messages into one at the start. Many chat templates refuse or lose any other."""
    messages = list(conversation)
    systems = [message for message in messages if isinstance(message, System)]
    if len(systems) > 1:
        systems = [System(joined_text([part for system in systems for part in parts_of(system.content)]))]
    return [*systems, *(message for message in messages if not isinstance(message, System))]


def results_after_calls(conversation: Iterable[Message]) -> Iterator[Turn]:
    """Put each call's result directly after the turn that made the call, and turn events into messages.

    Providers refuse a call that has no result, so one such call would end a stored conversation for good.
    If the conversation went on without the result, the model is told that the call did not run.
    """
    owed: dict[str, str] = {}
    waiting: list[Turn] = []

    def settle() -> Iterator[Turn]:
        yield from (ToolResult(id, name, _NOT_ANSWERED, is_error=True) for id, name in owed.items())
        yield from waiting
        waiting.clear()

    for message in conversation:
        if isinstance(message, Assistant):
            if owed or waiting:
                yield from settle()
            owed = {call.id: call.name for call in message.calls}
            yield message
        elif isinstance(message, ToolResult) and message.call_id in owed:
            name = owed.pop(message.call_id)
            yield ToolResult(
                message.call_id, message.name or name, message.content, message.extra, message.is_error
            )
        else:
            waiting.append(message.as_user() if isinstance(message, Event) else message)
    if waiting:
        yield from settle()


def errors_as_text(conversation: Iterable[Turn]) -> Iterator[Turn]:
    """Mark a failed call in the text of its result, for a dialect that has no flag for it."""
    for message in conversation:
        if isinstance(message, ToolResult) and message.is_error:
            match parts_of(message.content):
                case [str(text), *rest]:
                    text = text if text.startswith(ERROR_MARK) else f"{ERROR_MARK} {text}"
                    yield replace(message, content=content_of([text, *rest]))
                case parts:
                    yield replace(message, content=content_of([ERROR_MARK, *parts]))
        else:
            yield message


def media_after_results(conversation: Iterable[Turn]) -> Iterator[Turn]:
    """Move images and files out of results into a user's message, for a dialect whose results are text."""
    moved: list[Part] = []
    for message in conversation:
        if not isinstance(message, ToolResult):
            if moved:
                yield User(tuple(moved))
                moved = []
            yield message
        elif media := [part for part in parts_of(message.content) if _is_media(part)]:
            moved += [f"The result of call {message.call_id} includes this:", *media]
            rest = [part for part in parts_of(message.content) if not _is_media(part)]
            yield replace(message, content=content_of(rest) or "The result is attached below.")
        else:
            yield message
    if moved:
        yield User(tuple(moved))


def _is_media(part: Part) -> bool:
    return isinstance(part.stand_in if isinstance(part, Native) else part, Image | File)
