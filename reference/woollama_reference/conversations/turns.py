"""Finds the history that a request continues, and keeps the turn afterwards.

    The request has                    Its history             The turn is kept
    no link, or a response of a chain  that chain              store unset: in memory
                                                               store true: in the database (but see below)
    a conversation, a key, or a        that conversation       in the conversation
      conversation's latest response
    an earlier response of a           the conversation up     in a new conversation that starts with a
      conversation                     to that response        copy of that history

`store: false` keeps nothing in any row. With a configured store or an executor, `store: true` starts a
conversation instead of using the database, as woollama does.

A turn is kept after the model has finished and before the client hears that it has. So a client never holds
an id that the router does not know, and a turn that fails leaves nothing behind.
"""

import copy
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from ..errors import invalid
from ..values import Json
from .backend import Addition, Executor, Transcript
from .conversations import Conversations
from .handle import Handle
from .responses import Record, not_kept


class Link(NamedTuple):
    """Says how a request names its history. `key` is ignored if another field is set."""

    conversation: str | None = None
    previous_response_id: str | None = None
    key: str | None = None


class OpenTurn(NamedTuple):
    """Holds what a request needs for one turn: its history, and the function that saves the turn."""

    model_id: str
    history: Sequence[Json]
    """The items that the model must be shown before the request's own input."""
    keep: Callable[[Record, Sequence[Json]], Awaitable[None]] | None
    """Takes the finished response and the items of its answer. None if the turn is not to be kept."""
    draft: Handle | None = None
    """A copy of the conversation's handle, which replaces the handle when the turn is kept."""
    executor: Executor | None = None


@asynccontextmanager
async def open_turn(
    state: Conversations, link: Link, model_id: str, store: bool | None
) -> AsyncIterator[OpenTurn]:
    """Begin a turn. If it is on a conversation, that stays locked until the block ends."""
    link, chain = await _follow(state, link)
    inherited = [item for record in chain for item in (*record.input, *record.output)]

    async def keep_in_chain(record: Record, _: Sequence[Json]) -> None:
        record.previous = chain[-1].id if chain else None
        if store:
            await state.commit(state.storage.responses.store([*chain, record]))
        else:
            state.storage.responses.remember(record)

    if any(link) or (store and state.backends.for_model(model_id) is not state.backends.built_in):
        async with AsyncExitStack() as held:
            yield await _on_conversation(state, held, link, model_id, store, inherited)
    elif model_id:
        yield OpenTurn(model_id, inherited, None if store is False else keep_in_chain)
    else:
        raise invalid("model", "is required; GET /v1/models lists them")


async def _follow(state: Conversations, link: Link) -> tuple[Link, list[Record]]:
    """Follow `previous_response_id`. Give a link that names its conversation, or else its chain."""
    if not (previous := link.previous_response_id):
        return link, []
    record = await state.storage.responses.find(previous)
    conversation = record.conversation if record else await state.storage.owner_of(previous)
    if not record and not conversation:
        raise not_kept(f"the response {previous[:200]!r}", "previous_response_id")
    if link.conversation and link.conversation != conversation:
        raise invalid("previous_response_id", "is not a response of this `conversation`")
    if record and not conversation:
        return Link(), await state.storage.responses.chain(record)
    return Link(conversation, previous), []


async def _on_conversation(
    state: Conversations,
    held: AsyncExitStack,
    link: Link,
    model_id: str,
    store: bool | None,
    seed: Sequence[Json],
) -> OpenTurn:
    """Lock a conversation and read its history. `seed` is the history that a new one starts with.

    If the request continues an earlier response than the latest, it branches. The lock is released, and this
    function calls itself for a new conversation, with the history up to that response as the seed.
    """
    draft = copy.copy(await held.enter_async_context(state.holding(link.conversation, link.key)))
    backend = state.backends.bind(draft, model_id or draft.model)
    executor = backend if isinstance(backend, Executor) else None
    if executor and store is False:
        raise invalid("store", f"cannot be false here, because {backend.name} keeps every turn")
    transcript = Transcript() if executor else await backend.read(draft)

    # This is known only now: another turn may have got in while this one waited for the lock.
    if (previous := link.previous_response_id) and draft.response_ids[-1:] != (previous,):
        if executor:
            problem = f"is not the latest response, and {backend.name} cannot branch; name its `conversation`"
            raise invalid("previous_response_id", f"{problem}, {draft.id}")
        start = await backend.read(draft, through=previous)
        if start.length < transcript.length:
            await held.aclose()
            return await _on_conversation(state, held, Link(), draft.model, store, start.items)

    async def keep(record: Record, answer: Sequence[Json]) -> None:
        record.conversation = draft.id
        draft.response_ids += (record.id,)
        items = [*seed, *record.input, *answer]
        await state.keep(draft, Addition(items, transcript.length, record, len(seed)))

    history = [*seed, *transcript.items]
    if store is not False:
        return OpenTurn(draft.model, history, keep, draft, executor)
    # A branch or a new key has a handle that will never be saved, so the client must not get its id.
    return OpenTurn(draft.model, history, None, draft if await state.storage.find("id", draft.id) else None)
