"""Named locks that hold between tasks, and between routers that share a state folder."""

import asyncio
import fcntl
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO
from weakref import WeakValueDictionary

from .files import explaining, private

POLL_SECONDS = 0.02


class Locks:
    """Locks one byte of an empty file for each name. The kernel frees the locks of a router that dies."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "conversations.lock"
        self._local: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @cached_property
    def _file(self) -> BinaryIO:
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        return open(self._path, "ab", opener=private)

    def close(self) -> None:
        if file := vars(self).pop("_file", None):
            file.close()

    def is_held(self, name: str) -> bool:
        """Tell whether a task of this router holds the lock."""
        return bool((lock := self._local.get(name)) and lock.locked())

    @asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[None]:
        byte = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest())
        async with self._local.setdefault(name, asyncio.Lock()):
            while not self._take(byte):  # noqa: ASYNC110 - another process announces nothing
                await asyncio.sleep(POLL_SECONDS)
            try:
                yield
            finally:
                fcntl.lockf(self._file, fcntl.LOCK_UN, 1, byte)

    def _take(self, byte: int) -> bool:
        with explaining(self._path):
            file = self._file
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
            except (BlockingIOError, PermissionError):
                return False
        return True
