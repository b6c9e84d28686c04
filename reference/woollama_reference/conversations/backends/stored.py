"""State for models that have none: the transcript is in a store, and is replayed on every turn."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from typing import Any

from ...engine import Engine
from ...engine.events import RunEvent
from ...errors import InferenceError, checked
from ...lm import Assistant, Conversation, Message
from ...wire.chat import decode_messages, encode_message
from ..backend import ConversationBackend, Item, Turn
from ..handle import Handle
from .stores import Store, fault

# A store may add fields of its own, such as a timestamp, which a provider would refuse.
_FIELDS = ("role", "content", "tool_calls", "tool_call_id")


class StoreBacked(ConversationBackend):
    name = "store-backed"
    replays = True

    def __init__(self, engine: Engine, store: Store) -> None:
        self._engine = engine
        self._store = store

    def check(self, model_id: str) -> None:
        self._engine.check(model_id)

    async def turn(self, draft: Handle, turn: Turn) -> AsyncGenerator[RunEvent]:
        conversation = turn.after(list(_acceptable(await self._history(draft))))
        async with aclosing(
            self._engine.events(draft.model, conversation, turn.params, turn.tools)
        ) as events:
            async for event in events:
                yield event

    async def record(self, draft: Handle, messages: Conversation) -> None:
        draft.native_id = draft.native_id or await self._store.create()
        await self._store.append(draft.native_id, list(map(encode_message, messages)))

    async def items(self, handle: Handle) -> Sequence[Item]:
        # A thread only grows, so a message's place names it for good.
        stem = handle.id.removeprefix("conv_")
        return [
            Item(f"msg_{stem}{at:06x}", message) for at, message in enumerate(await self._history(handle))
        ]

    async def delete(self, handle: Handle) -> None:
        if handle.native_id:
            await self._store.delete(handle.native_id)

    async def close(self) -> None:
        await self._store.close()

    async def _history(self, handle: Handle) -> Conversation:
        if not handle.native_id:
            return []
        thread = await self._store.get(handle.native_id)
        if thread == []:
            if handle.response_ids:
                raise fault(f"has lost the thread {handle.native_id}; restore it, or delete the conversation")
            return []
        try:
            messages = checked(thread, list[dict[str, Any]], "thread")
            return decode_messages([{k: m[k] for k in _FIELDS if k in m} for m in messages], "thread")
        except InferenceError as error:
            raise fault(f"sent a reply that makes no sense: {error.message}") from error


def _acceptable(history: Conversation) -> Iterator[Message]:
    """Backends refuse an empty answer or broken arguments, which would then fail every later turn."""
    for message in history:
        if not isinstance(message, Assistant):
            yield message
        elif message.calls:
            yield Assistant(message.content, [call.presentable() for call in message.calls])
        elif message.content:
            yield message
