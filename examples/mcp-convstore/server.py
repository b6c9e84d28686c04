"""A conversation store as an MCP server, kept in SQLite under CONVSTORE_DIR.

In mcp.json, list it under `mcpServers` and name it as `conversationStore`.
"""

import json
import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

FOLDER = Path(os.environ.get("CONVSTORE_DIR") or "~/.local/state/woollama/mcp-convstore").expanduser()
SCHEMA = """
PRAGMA synchronous = EXTRA;
PRAGMA secure_delete = ON;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS threads (id TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS messages (
    number INTEGER PRIMARY KEY, thread TEXT REFERENCES threads ON DELETE CASCADE, body TEXT
);
CREATE INDEX IF NOT EXISTS by_thread ON messages (thread);
"""

server = MCPServer("convstore", log_level="WARNING")


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    FOLDER.mkdir(0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(FOLDER / "threads.sqlite", timeout=30)) as database, database:
        database.executescript(SCHEMA)
        yield database


def bodies(database: sqlite3.Connection, thread_id: str) -> list[str]:
    if not database.execute("SELECT 1 FROM threads WHERE id = ?", [thread_id]).fetchone():
        raise ToolError(f"there is no thread {thread_id!r} in {FOLDER}")
    rows = database.execute("SELECT body FROM messages WHERE thread = ? ORDER BY number", [thread_id])
    return [body for (body,) in rows]


@server.tool(structured_output=False)
def create_thread() -> str:
    """Start an empty thread. Gives its id, as a JSON string."""
    with transaction() as database:
        database.execute("INSERT INTO threads VALUES (?)", [thread_id := uuid.uuid4().hex])
    return json.dumps(thread_id)


@server.tool(structured_output=False, annotations=ToolAnnotations(read_only_hint=True))
def get_thread(thread_id: str) -> str:
    """Give a thread's messages, oldest first, as a JSON array."""
    with transaction() as database:
        return f"[{','.join(bodies(database, thread_id))}]"


@server.tool()
def append_turn(thread_id: str, messages: list[dict[str, Any]]) -> dict[str, Any]:
    """Add messages to a thread: all of them, or none."""
    with transaction() as database:
        count = len(bodies(database, thread_id)) + len(messages)
        rows = [(thread_id, json.dumps(message)) for message in messages]
        database.executemany("INSERT INTO messages (thread, body) VALUES (?, ?)", rows)
    return {"ok": True, "count": count}


@server.tool()
def delete_thread(thread_id: str) -> dict[str, Any]:
    """Remove a thread and its messages, if it exists."""
    with transaction() as database:
        database.execute("DELETE FROM threads WHERE id = ?", [thread_id])
    return {"ok": True}


if __name__ == "__main__":
    server.run()
