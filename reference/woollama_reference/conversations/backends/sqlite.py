"""Conversations that the router keeps in its own database, when no store is configured."""

from msgspec import json
from msgspec.structs import replace

from ...dialects.responses.items import item_id, kind_of, listed
from ...values import Json, new_id
from ..backend import Addition, ConversationBackend, Transcript
from ..database import Statement
from ..handle import Handle
from ..responses import Record

# A position is never used twice, even after the last item is deleted, because `turns` still points at it.
_LENGTH = """
SELECT max(
    (SELECT coalesce(max(position) + 1, 0) FROM items WHERE conversation = ?1),
    (SELECT coalesce(max(length), 0) FROM turns WHERE conversation = ?1))
"""
_RECORD_WITH_ITEM = """
SELECT record, item FROM items
JOIN turns ON turns.conversation = items.conversation AND length > position
JOIN responses ON responses.id = turns.response
WHERE items.conversation = ? AND items.id = ?
ORDER BY length LIMIT 1
"""


class Sqlite(ConversationBackend):
    name = "sqlite"

    async def read(self, handle: Handle, through: str | None = None) -> Transcript:
        database = self._storage.database
        if through:
            ends = await database.read("SELECT length FROM turns WHERE response = ?", through)
        else:
            ends = await database.read(_LENGTH, handle.id)
        length = ends[0][0] if ends else 0
        query = "SELECT item FROM items WHERE conversation = ? AND position < ? ORDER BY position"
        return Transcript(
            [json.decode(item) for (item,) in await database.read(query, handle.id, length)], length
        )

    async def keep(self, draft: Handle, addition: Addition) -> None:
        """Write the handle, the items and the response in one transaction."""
        rows = await self._storage.database.read("SELECT id FROM items WHERE conversation = ?", draft.id)
        taken = {id for (id,) in rows}
        ids: list[str] = []
        statements: list[Statement] = []
        for position, item in enumerate(addition.items, addition.position):
            if not isinstance(id := item.get("id"), str) or not id or id in taken:
                id = item_id(kind_of(item), new_id("_"), position)
            taken.add(id)
            ids.append(id)
            encoded = json.encode(listed(item, id))
            statements.append(("INSERT INTO items VALUES (?, ?, ?, ?)", draft.id, position, id, encoded))
        if record := addition.record:
            length = addition.position + len(addition.items)
            statements.append(("INSERT INTO turns VALUES (?, ?, ?, NULL)", record.id, draft.id, length))
            statements += _with_ids(record, ids[addition.inherited :]).statements()
        await self._storage.put_in_database(draft, *statements)

    async def delete_item(self, handle: Handle, id: str) -> None:
        """Delete an item, and its copy in the record of the response that brought it."""
        database = self._storage.database
        statements: list[Statement] = [("DELETE FROM items WHERE conversation = ? AND id = ?", handle.id, id)]
        for encoded, found in await database.read(_RECORD_WITH_ITEM, handle.id, id):
            record, deleted = json.decode(encoded, type=Record), json.decode(found)
            record.input = [item for item in record.input if not _is_copy(item, deleted)]
            record.response["output"] = [item for item in record.output if item.get("id") != id]
            statements += [("DELETE FROM responses WHERE id = ?", record.id), *record.statements()]
        await database.erase(statements)


def _is_copy(item: Json, original: Json) -> bool:
    """Tell whether a record's input is this item. Inputs that release 0.2 stored have no id."""
    return bool(item["id"] == original["id"] if item.get("id") else listed(item, original["id"]) == original)


def _with_ids(record: Record, ids: list[str]) -> Record:
    """Give a record's input and answer the ids that they have in the conversation."""
    items: list[Json] = [*record.input, *record.output]
    inputs, answers = len(record.input), len(ids) - len(record.input)
    places = [*range(inputs), *range(len(items) - answers, len(items))]
    for place, id in zip(places, ids, strict=True):
        items[place] = items[place] | {"id": id}
    return replace(record, input=items[:inputs], response=record.response | {"output": items[inputs:]})
