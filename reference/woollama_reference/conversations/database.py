"""The SQLite file in the state folder, which holds what a client asked the router itself to keep.

The file is made by the first write. Reading from a folder without one finds nothing and makes nothing.
Every lookup goes through an index, so its cost does not grow with the number of conversations.
"""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from .files import explaining, private

T = TypeVar("T")

Statement: TypeAlias = tuple[Any, ...]
"""Some SQL, followed by the values of its parameters."""

VERSION = 1
_BUSY_SECONDS = 10
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS handles (id TEXT PRIMARY KEY, key TEXT UNIQUE, handle BLOB NOT NULL);

CREATE TABLE IF NOT EXISTS items (
    conversation TEXT, position INTEGER, id TEXT NOT NULL, item BLOB NOT NULL,
    PRIMARY KEY (conversation, position));
CREATE INDEX IF NOT EXISTS items_by_id ON items (id);

CREATE TABLE IF NOT EXISTS turns (
    response TEXT PRIMARY KEY, conversation TEXT NOT NULL, length INTEGER NOT NULL, extras BLOB);
CREATE INDEX IF NOT EXISTS turns_by_conversation ON turns (conversation);

CREATE TABLE IF NOT EXISTS responses (id TEXT PRIMARY KEY, conversation TEXT, record BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS responses_by_conversation ON responses (conversation);

CREATE TABLE IF NOT EXISTS outputs (
    id TEXT PRIMARY KEY, response TEXT NOT NULL REFERENCES responses ON DELETE CASCADE);
CREATE INDEX IF NOT EXISTS outputs_by_response ON outputs (response);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Database:
    """Runs statements on one thread of its own, so that the disk never holds up other requests."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "responses.sqlite"
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._connection: sqlite3.Connection | None = None

    async def read(self, sql: str, *values: object) -> list[Any]:
        """Give the rows of a query."""
        if not self._exists():
            return []
        return await self._run(lambda connection: connection.execute(sql, values).fetchall())

    async def write(self, statements: Sequence[Statement]) -> None:
        """Run all of the statements or none, and return once they are on the disk."""

        def transaction(connection: sqlite3.Connection) -> None:
            with connection:
                for sql, *values in statements:
                    connection.execute(sql, values)

        await self._run(transaction)

    async def erase(self, statements: Sequence[Statement]) -> None:
        """Run deletions, and empty the write-ahead log, which would still hold the deleted text."""
        if self._exists():
            await self.write(statements)
            await self.read("PRAGMA wal_checkpoint(TRUNCATE)")

    async def close(self) -> None:
        if self._connection:
            await self._run(sqlite3.Connection.close)
        self._thread.shutdown(wait=False)

    def _exists(self) -> bool:
        with explaining(self._path):
            return bool(self._connection) or self._path.exists()

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with explaining(self._path):
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._thread, lambda: work(self._connection or self._connect()))

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # SQLite would make a file that everyone can read. Its other files take the mode of this one.
        os.close(private(str(self._path), os.O_CREAT | os.O_RDWR))
        connection = sqlite3.connect(self._path, timeout=_BUSY_SECONDS)
        try:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise sqlite3.DatabaseError("a newer release of the router wrote it")
            if version < VERSION:
                connection.executescript(_SCHEMA)
            for setting in "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON":
                connection.execute(f"PRAGMA {setting}")
        except sqlite3.Error:
            connection.close()
            raise
        self._connection = connection
        return connection
