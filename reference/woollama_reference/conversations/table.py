"""Reads and writes conversations.json, the file of handles in woollama's format.

The format forces every change to rewrite the whole file. A write locks the folder, reads the file again if
another router has changed it, and replaces it with a synced copy. So any number of routers may share it.
"""

import asyncio
import codecs
import fcntl
import os
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from ..errors import NO_RETRY, InferenceError
from .files import explaining, private
from .handle import Handle


class _Document(Struct):
    convs: list[Raw]


class _Row(NamedTuple):
    """Holds a handle with its bytes in the file, so that a write encodes only what changed."""

    handle: Handle
    record: bytes
    owned: bytes
    """Its entries in `resp_to_conv`."""

    @classmethod
    def of(cls, handle: Handle, record: bytes = b"") -> "_Row":
        owned = msgspec.json.encode(dict.fromkeys(handle.response_ids, handle.id))[1:-1]
        return cls(handle, record or msgspec.json.encode(handle), owned)


class Table:
    """Keeps a copy of the file in memory. Lookups show the file as it was at the last `refresh` or `put`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "conversations.json"
        self._rows: dict[str, _Row] = {}
        self._seen: object = None
        self._disk = asyncio.Lock()
        self._changes: dict[str, Handle | None] = {}
        self._next_write: asyncio.Task[None] | None = None

    def get(self, id: str) -> Handle | None:
        return row.handle if (row := self._rows.get(id)) else None

    def handles(self) -> list[Handle]:
        return [row.handle for row in list(self._rows.values())]

    def find(self, wanted: Callable[[Handle], bool]) -> str | None:
        """Give the id of the newest such handle. A scan costs far less than the write that follows it."""
        return next((row.handle.id for row in reversed(self._rows.values()) if wanted(row.handle)), None)

    async def refresh(self) -> None:
        with explaining(self._path):
            if self._stamp() != self._seen:
                async with self._disk:
                    await asyncio.to_thread(self._read)

    async def put(self, id: str, handle: Handle | None) -> None:
        """Save a handle, or remove it. Return once that is on disk.

        Changes that come during one write share the next.
        """
        self._changes[id] = handle
        self._next_write = self._next_write or asyncio.create_task(self._commit())
        await asyncio.shield(self._next_write)

    async def _commit(self) -> None:
        async with self._disk:
            changes, self._changes, self._next_write = self._changes, {}, None
            with explaining(self._path):
                await asyncio.to_thread(self._update, changes)

    def _stamp(self) -> object:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _read(self) -> None:
        if (stamp := self._stamp()) == self._seen:
            return
        text = self._path.read_bytes().removeprefix(codecs.BOM_UTF8) if stamp else b""
        try:
            # A crash of a router that does not sync leaves an empty file, which holds nothing to protect.
            records = msgspec.json.decode(text, type=_Document).convs if text.strip() else []
            rows = [_Row.of(msgspec.json.decode(record, type=Handle), bytes(record)) for record in records]
        except (ValueError, RecursionError) as error:
            cause = _cause(text, error)
            message = f"{self._path} is damaged ({cause}) and was left as it is; repair it or move it away"
            raise InferenceError("server_error", message, headers=NO_RETRY) from error
        self._rows = {row.handle.id: row for row in rows}
        self._seen = stamp

    def _update(self, changes: Mapping[str, Handle | None]) -> None:
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            self._read()
            rows = self._rows.copy()
            for id, handle in changes.items():
                if handle:
                    rows[id] = _Row.of(handle)
                else:
                    rows.pop(id, None)
            self._write(rows)
            os.fsync(folder)
            self._rows, self._seen = rows, self._stamp()
        finally:
            os.close(folder)

    def _write(self, rows: Mapping[str, _Row]) -> None:
        records = b",\n".join([row.record for row in rows.values()])
        index = b",\n".join([row.owned for row in rows.values() if row.owned])
        draft = self._path.with_suffix(".json.new")
        try:
            with open(draft, "wb", opener=private) as file:
                file.writelines([b'{"convs":[\n', records, b'],\n"resp_to_conv":{\n', index, b"}}\n"])
                file.flush()
                # The kernel's clock is too coarse to tell two quick writes apart.
                os.utime(file.fileno(), ns=(time.time_ns(),) * 2)
                os.fsync(file)
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)


def _cause(text: bytes, error: Exception) -> str:
    """Say where the file is damaged by line, as an editor shows it, and not by byte."""
    return re.sub(
        r"\(byte (\d+)\)", lambda at: f"on line {len(text[: int(at[1]) + 1].splitlines())}", str(error)
    )
