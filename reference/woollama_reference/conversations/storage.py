"""Gives access to the state folder, and finds a handle in either of its two files."""

from pathlib import Path

from msgspec import json

from .database import Database, Statement
from .handle import Handle
from .responses import Responses
from .table import Table


class Storage:
    """Keeps handles in conversations.json, where woollama expects them, or in the database.

    The database has those of the built-in backend. Where no store is configured it also has those that
    have no backend yet, and such a handle moves to the file if its first turn goes to an executor.
    """

    def __init__(self, folder: Path) -> None:
        self.database = Database(folder)
        self.responses = Responses(self.database)
        self._table = Table(folder)

    async def handles(self) -> list[Handle]:
        await self._table.refresh()
        rows = await self.database.read("SELECT handle FROM handles ORDER BY rowid")
        merged = {handle.id: handle for handle in self._table.handles()}
        for handle in (json.decode(row[0], type=Handle) for row in rows):
            if handle.backend or handle.id not in merged:
                merged[handle.id] = handle
        return sorted(merged.values(), key=lambda handle: (handle.created_at, handle.id))

    async def find(self, column: str, value: str) -> Handle | None:
        """Find a handle by its `id` or its `key`."""
        rows = await self.database.read(f"SELECT handle FROM handles WHERE {column} = ?", value)
        handle = json.decode(rows[0][0], type=Handle) if rows else None
        # A crash during a move leaves a handle in both files. The one that has a backend is the newer.
        if handle and handle.backend:
            return handle
        await self._table.refresh()
        id = value if column == "id" else self._table.find(lambda each: each.key == value)
        return self._table.get(id or "") or handle

    async def owner_of(self, response_id: str) -> str | None:
        """Give the id of the conversation in conversations.json that has this response as a turn."""
        await self._table.refresh()
        return self._table.find(lambda handle: response_id in handle.response_ids)

    async def put(self, handle: Handle) -> None:
        """Save a handle in conversations.json."""
        is_new = not self._table.get(handle.id)
        await self._table.put(handle.id, handle)
        if is_new and await self.database.read("SELECT 1 FROM handles WHERE id = ?", handle.id):
            await self.database.write([("DELETE FROM handles WHERE id = ?", handle.id)])

    async def put_in_database(self, handle: Handle, *others: Statement) -> None:
        """Save a handle in the database, in one transaction with other statements."""
        upsert = (
            "INSERT INTO handles VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET handle = excluded.handle"
        )
        await self.database.write([(upsert, handle.id, handle.key, json.encode(handle)), *others])
        if self._table.get(handle.id):
            await self._table.put(handle.id, None)

    async def remove(self, id: str) -> None:
        """Remove a conversation's handle, and all else that the router has kept of it."""
        self.responses.forget_conversation(id)
        parts = [
            (f"DELETE FROM {table} WHERE conversation = ?", id) for table in ("items", "turns", "responses")
        ]
        await self.database.erase([("DELETE FROM handles WHERE id = ?", id), *parts])
        if self._table.get(id):
            await self._table.put(id, None)
