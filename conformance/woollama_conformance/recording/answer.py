"""Reads the answer out of a recorded reply, in either dialect, whole or streamed."""

import json
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from ..wire import sse


@dataclass
class Answer:
    text: str = ""
    calls: list[tuple[str, Any]] = field(default_factory=list)
    """The name and the arguments of each call. The arguments are parsed if they are JSON."""
    finish: str | None = None
    usage: tuple[int, int] | None = None
    error: str = ""
    """The provider's error message, if it sent one."""


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Fragment(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function = msgspec.field(default_factory=_Function)


class _Message(Struct):
    content: str | None = None
    tool_calls: list[_Fragment] | None = None


class _Choice(Struct):
    index: int | None = None
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Frame(Struct):
    error: str | dict[str, Any] | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    # Ollama's own
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int = 0
    eval_count: int = 0


def documents(body: bytes) -> list[Any]:
    """Parse the JSON of a whole reply, of each event or of each line.

    Anything that is not JSON is left out.
    """
    if (whole := sse.Event(body.decode(errors="replace")).json) is not None:
        return [whole]
    events = sse.parse(body) or [sse.Event(line.decode(errors="replace")) for line in body.splitlines()]
    return [event.json for event in events if event.json is not None]


def read(body: bytes, failed: bool = False) -> Answer:
    """Read the answer in a reply. Raise ValueError if a successful reply holds the JSON of some other API."""
    try:
        frames = msgspec.convert(documents(body), list[_Frame])
    except (msgspec.ValidationError, UnicodeError) as error:
        if failed:
            return Answer()
        raise ValueError(f"the reply is not a chat completion: {error}") from None
    errors = [frame.error for frame in frames if frame.error]
    if errors or failed:
        said = [error.get("message") if isinstance(error, dict) else error for error in errors]
        return Answer(error=next((words for words in said if isinstance(words, str)), ""))

    choices = [choice for frame in frames for choice in frame.choices or [] if not choice.index]
    messages = [choice.delta or choice.message for choice in choices] + [frame.message for frame in frames]
    answer = Answer(
        text="".join(message.content or "" for message in messages if message),
        calls=_joined([each for message in messages if message for each in message.tool_calls or []]),
        finish=next((choice.finish_reason for choice in choices if choice.finish_reason), None),
    )
    for frame in frames:
        if frame.usage:
            answer.usage = frame.usage.prompt_tokens, frame.usage.completion_tokens
        if frame.done:
            answer.usage = frame.prompt_eval_count, frame.eval_count
            cut = frame.done_reason == "length"
            answer.finish = "length" if cut else "tool_calls" if answer.calls else "stop"
    return answer if answer.finish else Answer()


def _joined(fragments: list[_Fragment]) -> list[tuple[str, Any]]:
    """Join fragments into calls.

    A fragment continues the last call of its index. It starts a new call if it has a name, and either another
    id or neither an id nor an index.
    """
    calls: list[tuple[_Fragment, list[str]]] = []
    for fragment in fragments:
        head, pieces = next((call for call in reversed(calls) if call[0].index == fragment.index), (None, []))
        opens = head and (fragment.id != head.id if fragment.id else fragment.index is None)
        if head is None or (opens and fragment.function.name):
            calls.append((fragment, pieces := []))
        piece = fragment.function.arguments
        pieces.append(json.dumps(piece) if isinstance(piece, dict) else str(piece or ""))
    return [(head.function.name or "", sse.json_or_text("".join(pieces) or "{}")) for head, pieces in calls]
