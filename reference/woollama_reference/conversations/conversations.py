"""What can be done with a conversation. Changes to one are made in turn, and whole or not at all."""

import asyncio
import copy
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from msgspec.structs import replace

from ..engine.events import Done, RunEvent, answer_of
from ..errors import InferenceError, invalid
from ..lm import Assistant, Conversation
from ..wire.chat import new_id
from .backend import ConversationBackend, Item, Turn
from .backends import ANY_OTHER
from .handle import Handle
from .locks import Locks
from .table import Table


class Link(NamedTuple):
    """How a request names its conversation. The first that is set counts, and none starts a new one."""

    conversation: str | None = None
    previous_response_id: str | None = None
    key: str | None = None


class Conversations:
    def __init__(self, folder: Path, backends: Mapping[str, ConversationBackend]) -> None:
        self._table = Table(folder)
        self._locks = Locks(folder)
        self._by_prefix = backends
        self._by_name = {backend.name: backend for backend in backends.values()}

    async def __aenter__(self) -> Self:
        return self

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
            await _uninterrupted(forget(handle))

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
                await _uninterrupted(self._keep(draft, said if backend.replays else ()))
        yield seen[-1]

    @asynccontextmanager
    async def _holding(self, link: Link) -> AsyncIterator[Handle]:
        """The conversation that `link` names, to the caller alone. A new one is not yet in the table."""
        id, previous, key = link
        async with AsyncExitStack() as held:
            if key and not (id or previous):
                await held.enter_async_context(self._locks.holding(f"key {key}"))
            await self._table.refresh()
            if previous and not id and not (id := self._table.by_response.get(previous)):
                message = f"there is no stored response {previous[:200]!r}; only `store: true` keeps one"
                raise InferenceError("not_found", message, param="previous_response_id")
            known = id or self._table.by_key.get(key or "")
            await held.enter_async_context(self._locks.holding(id := known or new_id("conv_")))
            now = int(time.time())
            handle = Handle(id=id, backend="", model="", key=key, created_at=now, updated_at=now)
            if known:
                handle = await self.get(id)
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
        await _uninterrupted(self._keep(draft, messages))

    async def _keep(self, draft: Handle, messages: Conversation) -> None:
        """Two writes, ordered so that the first can be undone if the second fails."""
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


async def _uninterrupted(work: Awaitable[None]) -> None:
    """A client that hangs up must neither leave a change half made nor free its lock early."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise
