"""What can be done with a conversation. Changes to one are made in turn, and whole or not at all."""

import copy
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..cancellation import uninterrupted
from ..engine.events import Done, RunEvent, answer_of
from ..errors import InferenceError, invalid
from ..lm import Assistant, Conversation
from ..values import new_id
from .backend import ConversationBackend, Item, Turn
from .backends import ANY_OTHER
from .handle import Handle
from .locks import Locks
from .table import Table


class Link(NamedTuple):
    """How a request names its conversation. `key` counts only alone, and none starts a new one."""

    conversation: str | None = None
    previous_response_id: str | None = None
    key: str | None = None


class Conversations(AbstractAsyncContextManager["Conversations"]):
    def __init__(self, folder: Path, backends: Mapping[str, ConversationBackend]) -> None:
        self._table = Table(folder)
        self._locks = Locks(folder)
        self._by_prefix = backends
        self._by_name = {backend.name: backend for backend in backends.values()}

    async def __aexit__(self, *_: object) -> None:
        for backend in self._by_name.values():
            await backend.close()
        self._locks.close()

    async def all(self) -> list[Handle]:
        await self._table.refresh()
        return self._table.handles()

    async def get(self, id: str) -> Handle:
        await self._table.refresh()
        if not (handle := self._table.get(id)):
            message = f"there is no conversation {id[:200]!r}; GET /v1/conversations lists them"
            raise InferenceError("not_found", message, param="conversation")
        return handle

    def status(self, handle: Handle) -> str:
        return "busy" if self._locks.is_held(handle.id) else _resting_status(handle)

    async def items(self, id: str) -> Sequence[Item]:
        handle = await self.get(id)
        return await self._named(handle.backend).items(handle) if handle.backend else []

    async def create(
        self, model_id: str, backend: str, key: str | None, messages: Conversation, **details: Any
    ) -> tuple[Handle, bool]:
        """The handle, and whether it is new: a known key gives the conversation that has it."""
        async with self._holding(Link(key=key)) as handle:
            if self._table.get(handle.id):
                if messages:
                    raise invalid("items", "cannot start a conversation whose key is in use; add them to it")
                return handle, False
            draft = replace(handle, backend=backend and self._named(backend).name, **details)
            if model_id:
                self._bind(draft, model_id)
            await self._add(draft, messages)
            return draft, True

    async def update(self, id: str, **details: Any) -> Handle:
        async with self._holding(Link(id)) as handle:
            await self._add(draft := replace(handle, **details), ())
            return draft

    async def add(self, id: str, messages: Conversation) -> Sequence[Item]:
        async with self._holding(Link(id)) as handle:
            await self._add(copy.copy(handle), messages)
            return (await self.items(id))[-len(messages) :]

    async def delete(self, id: str) -> None:
        async def forget(handle: Handle) -> None:
            if handle.native_id or handle.workdir:
                await self._named(handle.backend).delete(handle)
            await self._table.put(id, None)

        async with self._holding(Link(id)) as handle:
            await uninterrupted(forget(handle))

    async def turn(
        self, link: Link, model_id: str, turn: Turn, response_id: str | None
    ) -> AsyncGenerator[Handle | RunEvent]:
        """The handle to be, then the run's events. A turn with a `response_id` is kept before Done."""
        async with self._holding(link) as handle:
            backend = self._bind(draft := copy.copy(handle), model_id or handle.model)
            if not backend.replays and not response_id:
                raise invalid("store", f"cannot be false here, because {backend.name} keeps every turn")
            if not turn.messages and not (backend.replays and draft.native_id):
                raise invalid("input", "must hold at least one message")
            yield draft
            seen: list[RunEvent] = []
            async with aclosing(backend.turn(draft, turn)) as events:
                async for event in events:
                    seen.append(event)
                    if not isinstance(event, Done):
                        yield event
            if response_id:
                draft.response_ids += (response_id,)
                answer = answer_of(seen)
                said = [*turn.messages, Assistant(answer.text + answer.refusal, answer.calls)]
                await uninterrupted(self._keep(draft, said if backend.replays else ()))
        yield seen[-1]

    @asynccontextmanager
    async def _holding(self, link: Link) -> AsyncIterator[Handle]:
        """The conversation that `link` names, to the caller alone. A new one is not yet in the table."""
        id, previous, key = link
        async with AsyncExitStack() as held:
            if key and not (id or previous):
                await held.enter_async_context(self._locks.holding(f"key {key}"))
            await self._table.refresh()
            id = id or (previous and self._table.find(lambda handle: previous in handle.response_ids))
            if previous and not id:
                message = f"there is no stored response {previous[:200]!r}; only `store: true` keeps one"
                raise InferenceError("not_found", message, param="previous_response_id")
            if known := id or (key and self._table.find(lambda handle: handle.key == key)):
                await held.enter_async_context(self._locks.holding(known))
                await self._table.refresh()
            # A key's conversation may have been deleted during the wait, which frees the key.
            if not (handle := await self.get(id) if id else self._table.get(known or "")):
                await held.enter_async_context(self._locks.holding(id := new_id("conv_")))
                now = int(time.time())
                handle = Handle(id=id, backend="", model="", key=key, created_at=now, updated_at=now)
            if previous and handle.response_ids[-1:] != (previous,):
                problem = f"is not the latest response of {id}, and a conversation cannot branch"
                raise invalid("previous_response_id", problem)
            yield handle

    def _named(self, name: str) -> ConversationBackend:
        if name not in self._by_name:
            known = ", ".join(self._by_name) or "none"
            message = f"the conversation backend {name[:200]!r} is not configured; these are: {known}"
            raise InferenceError("not_implemented", message, param="backend")
        return self._by_name[name]

    def _serving(self, model_id: str, param: str) -> ConversationBackend:
        backend = self._by_prefix.get(model_id.partition("/")[0]) or self._by_prefix.get(ANY_OTHER)
        if not backend:
            message = f"`{param}` needs somewhere to keep the transcript: set conversationStore in mcp.json"
            raise InferenceError("not_implemented", message, param=param)
        return backend

    def _bind(self, draft: Handle, model_id: str) -> ConversationBackend:
        if not model_id:
            raise invalid("model", "is required, since the conversation has none yet")
        backend = self._serving(model_id, "store")
        if draft.backend not in ("", backend.name):
            raise invalid("model", f"is not served by this conversation's backend, {draft.backend}")
        if draft.native_id and model_id != draft.model and not backend.replays:
            raise invalid("model", f"cannot change in this conversation, which runs on {draft.model}")
        backend.check(model_id)
        draft.backend, draft.model = backend.name, model_id
        return backend

    async def _add(self, draft: Handle, messages: Conversation) -> None:
        if messages:
            draft.backend = draft.backend or self._serving("", "items").name
            if not self._named(draft.backend).replays:
                raise invalid("items", f"cannot be added to a {draft.backend} conversation; take a turn")
        await uninterrupted(self._keep(draft, messages))

    async def _keep(self, draft: Handle, messages: Conversation) -> None:
        """A new thread is written before the table, an old one after it, so that the first can be undone."""
        before = self._table.get(draft.id)
        draft.status, draft.updated_at = _resting_status(draft), int(time.time())
        try:
            if messages and not draft.native_id:
                await self._named(draft.backend).record(draft, messages)
                messages = ()
            await self._table.put(draft.id, draft)
        except InferenceError:
            if draft.native_id and not (before and before.native_id):
                with suppress(InferenceError):
                    await self._named(draft.backend).delete(draft)
            raise
        try:
            if messages:
                await self._named(draft.backend).record(draft, messages)
        except Exception:
            await self._table.put(draft.id, before)
            raise


def _resting_status(handle: Handle) -> str:
    return "awaiting_input" if handle.required_action else "idle"
