"""Conversations whose transcript is a thread of chat messages in a store that the user configured.

One turn goes to three places that share no transaction: the thread, the handle in conversations.json, and
a row of `turns` in the database. That row says how long the thread was after the turn, which a branch
needs, and holds what a chat message cannot say (see `_Extras`).

The thread is the only one of the three that cannot be taken back. So it is written last, and the others are
undone if it fails. A first turn is the exception: its thread has no id until it is made, and can be deleted
whole, so it is written first.

A store may fail after it has written. The router never sends the messages twice. It reads the thread back:

    the messages are there    the turn has succeeded
    none of them is there     the handle is put back, and the turn has failed
    only some are there,      the turn has failed, but the handle keeps its id. A client that goes on from
      or the read fails too   its last response then gets a branch from there, whatever the store did
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from msgspec import Struct, json

from ... import effects
from ...dialects import chat, signatures
from ...dialects.responses import items as responses
from ...dialects.responses.tools import free_text
from ...errors import InferenceError, NoAnswerError, checked, invalid
from ...lm import Assistant, Message, Reasoning, ToolCall, ToolResult
from ...values import Json, new_id, without
from ..backend import Addition, ConversationBackend, Transcript
from ..handle import Handle
from ..storage import Storage
from .stores import Store, fault

# A store may add fields of its own, such as a timestamp, which a provider would refuse.
_FIELDS = ("role", "content", "tool_calls", "tool_call_id")
_KIND_FIELDS = ("type", "name", "namespace", "execution", "tools")
_PLAIN_KINDS = ("function_call", "function_call_output", "message", "reasoning")


class _Extras(Struct, omit_defaults=True):
    """Holds what the router must know of a message, but may not add to it: other routers read the store."""

    is_cut_short: bool = False
    reasoning: list[str] = []
    """Packed with its signature, and only before a call, where providers demand it back."""
    kinds: dict[str, Json] = {}
    """By `call_id`, the fields that a chat message cannot hold, such as `type` and `namespace`."""
    tools: list[Json] = []
    """The items of type `additional_tools` that come before the message."""


class StoreBacked(ConversationBackend):
    name = "store-backed"

    def __init__(self, storage: Storage, store: Store) -> None:
        super().__init__(storage)
        self._store = store

    async def read(self, handle: Handle, through: str | None = None) -> Transcript:
        query = "SELECT response, length, extras FROM turns WHERE conversation = ? ORDER BY rowid"
        rows = await self._storage.database.read(query, handle.id)
        # Added items have a row too, though they have no response.
        messages = await self._messages(handle, was_filled=bool(handle.response_ids or rows))
        if through:
            if not (lengths := [length for response, length, _ in rows if response == through]):
                raise invalid(
                    "previous_response_id", "is not the latest response, and is too old to branch from"
                )
            messages = messages[: lengths[0]]
        extras: dict[int, _Extras] = {}
        for _, length, encoded in rows:
            added = json.decode(encoded, type=list[_Extras])
            extras.update(enumerate(added, length - len(added)))
        # A thread only grows, so a message's position names it for good.
        items = [
            responses.listed(item, responses.item_id(item["type"], handle.id, position, number))
            for position, message in enumerate(messages)
            for number, item in enumerate(_items(message, extras.get(position) or _Extras()))
        ]
        return Transcript(items, len(messages))

    async def keep(self, draft: Handle, addition: Addition) -> None:
        if not (added := _messages_with_tools(addition.items)):
            await self._storage.put(draft)
            return
        messages, extras = [message for message, _ in added], json.encode([each for _, each in added])
        turn = addition.record.id if addition.record else new_id("items_")
        row = (
            "INSERT INTO turns VALUES (?, ?, ?, ?)",
            turn,
            draft.id,
            addition.position + len(added),
            extras,
        )
        await self._storage.database.write([row])
        before = await self._storage.find("id", draft.id)
        try:
            if before and before.native_id:
                await self._storage.put(draft)
                await self._append(draft, messages, addition.position, before)
            else:
                await self._start(draft, messages)
        except InferenceError:
            saved = await self._storage.find("id", draft.id)
            if not saved or turn not in saved.response_ids:
                await self._storage.database.erase([("DELETE FROM turns WHERE response = ?", turn)])
            raise
        if addition.record:
            self._storage.responses.remember(addition.record)

    async def _start(self, draft: Handle, messages: list[Json]) -> None:
        thread = draft.native_id = await self._store.create()
        try:
            await self._store.append(thread, messages)
        except InferenceError:
            with suppress(InferenceError):
                await self._store.delete(thread)
            raise
        await self._save_first_handle(draft)

    async def _append(self, draft: Handle, messages: list[Json], position: int, before: Handle) -> None:
        """Add messages to a thread. If the store fails, read the thread back, as the module's table says."""
        try:
            await self._store.append(draft.native_id or "", messages)
        except InferenceError as error:
            try:
                thread = await self._messages(draft, was_filled=position > 0)
            except InferenceError:
                effects.record()
                raise error from None
            found = thread[position : position + len(messages)]
            if found == _decode(messages):
                return
            if found:
                effects.record()
                raise
            if isinstance(error, NoAnswerError):
                effects.record()  # The write may still be on its way.
            await self._storage.put(before)
            raise

    async def delete(self, handle: Handle) -> None:
        if handle.native_id:
            await self._store.delete(handle.native_id)

    async def close(self) -> None:
        await self._store.close()

    async def _messages(self, handle: Handle, was_filled: bool) -> list[Message]:
        if not handle.native_id:
            return []
        thread = await self._store.get(handle.native_id)
        if thread == [] and was_filled:
            raise fault(f"has lost the thread {handle.native_id}; restore it, or delete the conversation")
        return [] if thread == [] else _decode(thread)


def _decode(thread: object) -> list[Message]:
    try:
        messages = checked(thread, list[dict[str, Any]], "thread")
        return chat.decode_messages([{k: m[k] for k in _FIELDS if k in m} for m in messages], "thread")
    except InferenceError as error:
        raise fault(f"sent a reply that makes no sense: {error.message}") from error


def _messages_with_tools(items: Sequence[Json]) -> list[tuple[Json, _Extras]]:
    """Spell items as chat messages, and keep each `additional_tools` item with the message after it."""
    added: list[tuple[Json, _Extras]] = []
    tools: list[Json] = []
    for are_tools, run in groupby(items, lambda item: item.get("type") == "additional_tools"):
        if are_tools:
            tools += run
        elif messages := list(_messages(list(run))):
            messages[0][1].tools, tools = tools, []
            added += messages
    if tools and not added:
        raise invalid("items", "must hold a message beside additional_tools, since the store keeps messages")
    if tools:
        added[-1][1].tools += tools
    return added


def _messages(items: Sequence[Json]) -> Iterator[tuple[Json, _Extras]]:
    """Spell items as chat messages. Calls to hosted tools are left out, as a recipe's tool traffic is."""
    for by_model, group in groupby(filter(responses.is_translatable, items), responses.is_by_model):
        run = list(group)
        kinds = {
            str(item.get("call_id")): {name: item[name] for name in _KIND_FIELDS if name in item}
            for item in run
            if responses.kind_of(item) not in _PLAIN_KINDS or item.get("namespace")
        }
        messages = responses.decode_items(run, "input") or [Assistant("")] * by_model
        for message in messages:
            extras = _Extras(message is messages[-1] and run[-1].get("status") == "incomplete")
            extras.kinds = {id: kinds[id] for id in _call_ids(message) if id in kinds}
            if isinstance(message, Assistant):
                thoughts = [part for part in message.parts if isinstance(part, Reasoning)]
                extras.reasoning = list(map(signatures.pack, thoughts)) if message.calls else []
                message = Assistant(message.content, message.calls)
            yield chat.encode_message(message), extras


def _call_ids(message: Message) -> list[str]:
    if isinstance(message, Assistant):
        return [call.id for call in message.calls]
    return [message.call_id] if isinstance(message, ToolResult) else []


def _items(message: Message, extras: _Extras) -> Iterator[Json]:
    yield from extras.tools
    yield from (
        {"type": "reasoning", "summary": [], "encrypted_content": token} for token in extras.reasoning
    )
    status = "incomplete" if extras.is_cut_short else "completed"
    for plain in responses.encode_message(message):
        kind = extras.kinds.get(plain.get("call_id", ""))
        item = _of_its_own_kind(plain | kind) if kind else plain
        yield item | {"status": status}


def _of_its_own_kind(item: Json) -> Json:
    """Move the payload of a function's call or result to the field that the item's real type has for it."""
    call = ToolCall(item["call_id"], item["type"], item.get("arguments", ""))
    match item["type"]:
        case "custom_tool_call":
            return without(item, "arguments") | {"input": free_text(call)}
        case "tool_search_call":
            return without(item, "name") | {"arguments": call.presentable().parse()}
        case "tool_search_output":
            return without(item, "output")
    return item
