"""Conversations that the router keeps in its own database, when no store is configured."""

from msgspec import json

from ...dialects.responses.items import item_id, kind_of, listed
from ...values import new_id
from ..backend import Addition, ConversationBackend, Transcript
from ..database import Statement
from ..handle import Handle

# A position is never used twice, even after the last item is deleted, because `turns` still points at it.
_LENGTH = """
SELECT max(
    (SELECT coalesce(max(position) + 1, 0) FROM items WHERE conversation = ?1),
    (SELECT coalesce(max(length), 0) FROM turns WHERE conversation = ?1))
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
        statements: list[Statement] = []
        for position, item in enumerate(addition.items, addition.position):
            if not isinstance(id := item.get("id"), str) or not id or id in taken:
                id = item_id(kind_of(item), new_id("_"), position)
            taken.add(id)
            encoded = json.encode(listed(item, id))
            statements.append(("INSERT INTO items VALUES (?, ?, ?, ?)", draft.id, position, id, encoded))
        if record := addition.record:
            length = addition.position + len(addition.items)
            statements.append(("INSERT INTO turns VALUES (?, ?, ?, NULL)", record.id, draft.id, length))
            statements += record.statements()
        await self._storage.put_in_database(draft, *statements)

    async def delete_item(self, handle: Handle, id: str) -> None:
        await self._storage.database.erase(
            [("DELETE FROM items WHERE conversation = ? AND id = ?", handle.id, id)]
        )
