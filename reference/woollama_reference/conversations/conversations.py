"""Creates, changes and deletes conversations. Each change holds a lock, and happens wholly or not at all.

On SIGTERM the router waits up to 8 seconds to acknowledge a turn that it is saving.
"""

import asyncio
import copy
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from msgspec.structs import replace

from .. import effects
from ..cancellation import uninterrupted
from ..dialects.responses.items import decode_items, is_translatable
from ..engine import Engine
from ..errors import InferenceError, invalid
from ..values import Json
from .backend import Addition, Executor
from .backends import Backends
from .backends.stores import Store
from .handle import Handle
from .locks import Locks
from .storage import Storage

LAST_WRITE_SECONDS = 8
"""How long a router that is stopping waits for writes that have begun."""


class Conversations(AbstractAsyncContextManager["Conversations"]):
    """Owns the stored state of one router.

    Every change has the same three steps. `holding` locks the conversation and gives its handle. The caller
    changes a copy of the handle, the *draft*. `keep` then saves the draft and any new items, through
    `commit`. If anything fails before that, the draft is dropped and nothing has changed.
    """

    def __init__(self, engine: Engine, store: Store | None) -> None:
        folder = engine.models.settings.state_dir
        self.storage = Storage(folder)
        self.backends = Backends(engine, self.storage, store)
        self._locks = Locks(folder)
        self._writers: set[asyncio.Task[Any]] = set()
        """The requests that have begun a write, until they have replied."""

    async def __aexit__(self, *_: object) -> None:
        if others := self._writers - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=LAST_WRITE_SECONDS)
        await self.backends.close()
        await self.storage.database.close()
        self._locks.close()

    async def get(self, id: str) -> Handle:
        if not (handle := await self.storage.find("id", id)):
            message = f"there is no conversation {id[:200]!r}; GET /v1/conversations lists them"
            raise InferenceError("not_found", message, param="conversation")
        return handle

    def status(self, handle: Handle) -> str:
        return "busy" if self._locks.is_held(handle.id) else _resting_status(handle)

    async def items(self, id: str) -> Sequence[Json]:
        handle = await self.get(id)
        return (await self.backends.named(handle.backend).read(handle)).items

    async def item(self, id: str, item_id: str) -> Json:
        for item in await self.items(id):
            if item["id"] == item_id:
                return item
        raise InferenceError("not_found", f"{id} has no item {item_id[:200]!r}", param="item_id")

    async def create(
        self, model_id: str, backend: str, key: str | None, items: Sequence[Json], **details: Any
    ) -> tuple[Handle, bool]:
        """Give a new handle and True, or the handle that has this key already and False."""
        async with self.holding(key=key) as handle:
            if await self.storage.find("id", handle.id):
                if items:
                    raise invalid("items", "cannot start a conversation whose key is in use; add them to it")
                return handle, False
            draft = replace(handle, backend=backend and self.backends.named(backend).name, **details)
            if model_id:
                self.backends.bind(draft, model_id)
            await (self._add(draft, items) if items else self.keep(draft, Addition()))
            return draft, True

    async def update(self, id: str, **details: Any) -> Handle:
        async with self.holding(id) as handle:
            await self.keep(draft := replace(handle, **details), Addition())
            return draft

    async def add(self, id: str, items: Sequence[Json]) -> Sequence[Json]:
        """Add items to the end, and give them back as they are now listed."""
        async with self.holding(id) as handle:
            count_before = await self._add(copy.copy(handle), items)
            effects.record()
            return (await self.items(id))[count_before:]

    async def _add(self, draft: Handle, items: Sequence[Json]) -> int:
        backend = self.backends.named(draft.backend)
        if isinstance(backend, Executor):
            raise invalid("items", f"cannot be added to a {draft.backend} conversation; take a turn")
        items = await self.storage.responses.resolved(items, "items")
        # Check the items now, since a bad one would fail every later turn. Only the built-in backend can
        # hold the other kinds, which a provider that speaks Responses may understand.
        is_lenient = backend is self.backends.built_in
        decode_items([item for item in items if is_translatable(item) or not is_lenient], "items")
        draft.backend = backend.name
        transcript = await backend.read(draft)
        await self.keep(draft, Addition(items, transcript.length))
        return len(transcript.items)

    async def delete_item(self, id: str, item_id: str) -> Handle:
        async with self.holding(id) as handle:
            await self.item(id, item_id)
            await self.commit(self.backends.named(handle.backend).delete_item(handle, item_id))
            return handle

    async def delete(self, id: str) -> None:
        async def remove(handle: Handle) -> None:
            if handle.native_id or handle.workdir:
                await self.backends.named(handle.backend).delete(handle)
            await self.storage.remove(id)

        async with self.holding(id) as handle:
            await self.commit(remove(handle))

    async def keep(self, draft: Handle, addition: Addition) -> None:
        """Save a changed copy of a handle that the caller is holding."""
        draft.status, draft.updated_at = _resting_status(draft), int(time.time())
        await self.commit(self.backends.named(draft.backend).keep(draft, addition))

    async def commit(self, write: Awaitable[None]) -> None:
        """Run a write to its end, even if the request is cancelled meanwhile.

        The cancellation is then dropped, so that the request goes on to acknowledge the write. If the client
        has left, that costs nothing. If the router is stopping, a client that heard of a failure would ask
        again, and its turn would be stored twice.
        """
        if request := asyncio.current_task():
            self._writers.add(request)
            request.add_done_callback(self._writers.discard)
        task = asyncio.ensure_future(write)
        with suppress(asyncio.CancelledError):
            await uninterrupted(task)
        task.result()

    @asynccontextmanager
    async def holding(self, id: str | None = None, key: str | None = None) -> AsyncIterator[Handle]:
        """Lock a conversation, and give its handle as it is once the lock is held.

        `key` is ignored if there is an `id`. If neither names a conversation, the handle is a new one that is
        not saved yet. The key is locked too, so two requests that bring the same new key do not make two.
        """
        async with AsyncExitStack() as held:
            if id:
                await self.get(id)  # An unknown id must not make the lock file.
                await held.enter_async_context(self._locks.holding(id))
                yield await self.get(id)
                return
            handle = None
            if key:
                await held.enter_async_context(self._locks.holding(f"key {key}"))
                handle = await self.storage.find("key", key)
            if handle:
                await held.enter_async_context(self._locks.holding(handle.id))
                # If it was deleted meanwhile, the key is free.
                handle = await self.storage.find("id", handle.id)
            if not handle:
                handle = _new_handle(key)
                await held.enter_async_context(self._locks.holding(handle.id))
            yield handle


def _new_handle(key: str | None) -> Handle:
    """Make a handle whose id begins with the time, which orders those that are made in the same second."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    id = f"conv_{nanoseconds:08x}{secrets.token_hex(12)}"
    return Handle(id=id, backend="", model="", key=key, created_at=seconds, updated_at=seconds)


def _resting_status(handle: Handle) -> str:
    return "awaiting_input" if handle.required_action else "idle"
