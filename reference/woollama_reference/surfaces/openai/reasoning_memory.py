"""Remembers signed reasoning for chat clients, most of which send back only a turn's text and calls.

Anthropic, OpenAI and Gemini want the reasoning that led to a call back with that call. Chat has no standard
field for it, so the router keeps it for a while, in memory only, and puts it back when the call returns.
"""

from collections import OrderedDict
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from functools import reduce

from ...dialects.chat.reasoning import is_only_text
from ...lm import (
    Assistant,
    Conversation,
    Done,
    Message,
    Native,
    Part,
    Reasoning,
    RunEvent,
    ToolCall,
    ToolResult,
    User,
    parts_of,
)

MAX_CHARACTERS = 16 << 20
_ENTRY_OVERHEAD = 500


class ReasoningMemory:
    """Finds a turn by its model, its calls and all that users and tools said before it.

    Some providers number their calls from 0, so an id alone could bring back another client's reasoning.
    """

    def __init__(self) -> None:
        self._turns: OrderedDict[int, list[Reasoning]] = OrderedDict()
        self._characters = 0

    def restored(self, model: str, conversation: Conversation) -> Conversation:
        """Return the conversation with the signed reasoning that its turns have lost."""
        if not self._turns:
            return conversation
        messages, history = [], 0
        for message in conversation:
            if isinstance(message, Assistant) and all(map(is_only_text, _signed(message.parts))):
                key = _key(model, history, message.calls)
                if reasoning := self._turns.get(key):
                    self._turns.move_to_end(key)
                    rest = [part for part in message.parts if not isinstance(part, Reasoning)]
                    message = Assistant([*reasoning, *rest], extra=message.extra)
            history = _extended(history, message)
            messages.append(message)
        return messages

    async def remembering(
        self, model: str, conversation: Conversation, events: AsyncGenerator[RunEvent]
    ) -> AsyncGenerator[RunEvent]:
        """Pass a run's events on, and remember its signed reasoning if it ends in calls for the client."""
        parts: list[Reasoning | ToolCall] = []
        async with aclosing(events):
            async for event in events:
                if isinstance(event, Reasoning | ToolCall):
                    parts.append(event)
                elif isinstance(event, Done) and (calls := Assistant(parts).calls):
                    self._store(_key(model, reduce(_extended, conversation, 0), calls), _signed(parts))
                yield event

    def _store(self, key: int, reasoning: list[Reasoning]) -> None:
        self._characters += _size(reasoning) - _size(self._turns.pop(key, []))
        if reasoning:
            self._turns[key] = reasoning
        while self._characters > MAX_CHARACTERS:
            self._characters -= _size(self._turns.popitem(last=False)[1])


def _signed(parts: Iterable[object]) -> list[Reasoning]:
    return [part for part in parts if isinstance(part, Reasoning) and part.signature]


def _extended(history: int, message: Message) -> int:
    """Add a message to the hash of a history. Clients rewrite other messages, such as the system's."""
    if not isinstance(message, User | ToolResult):
        return history
    return hash((history, *map(_substance, parts_of(message.content))))


def _substance(part: Part) -> str:
    """Return what a part shows the model. Its other fields, such as a cache mark, move from turn to turn."""
    if isinstance(part, Native):
        return repr(part.fields) if part.stand_in is None else _substance(part.stand_in)
    return part if isinstance(part, str) else part.url


def _key(model: str, history: int, calls: Iterable[ToolCall]) -> int:
    return hash((model, history, *((call.id, call.name) for call in calls)))


def _size(reasoning: list[Reasoning]) -> int:
    return sum(len(part.text) + len(repr(part.signature)) + _ENTRY_OVERHEAD for part in reasoning)
