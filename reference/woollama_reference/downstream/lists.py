"""A copy of one of a server's lists, which is fetched again when it may have changed."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..mcp_protocol.messages import METHOD_NOT_FOUND, RpcError, member
from ..mcp_protocol.revisions import TOOLS, ListKind
from ..mcp_protocol.shapes import checked_entry
from ..values import Json
from .connection import Broken

if TYPE_CHECKING:
    from .session import Session

MOST_PAGES = 1000

log = logging.getLogger(__name__)


class ListCopy:
    def __init__(self, kind: ListKind, session: "Session", on_change: Callable[[], None]) -> None:
        self.entries: dict[str, Json] | None = None
        """None until the first fetch has ended."""
        self._kind, self._session, self._on_change = kind, session, on_change
        self._expires = math.inf
        self._is_stale = False
        self._fetching: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._refused: set[str] = set()
        """The entries that were left out, so that each is reported once."""

    def refresh(self) -> None:
        """Fetch the list again, in the background. One fetch serves a burst of changes."""
        self._is_stale = True
        self._fetching = self._fetching or self._session.connection.spawn(self._fetch_while_stale())

    def pending(self) -> asyncio.Task[None] | None:
        """Return what to wait for before the copy is used, if it is not up to date."""
        if not self._fetching and time.monotonic() >= self._expires:
            self.refresh()
        return self._fetching

    async def _fetch_while_stale(self) -> None:
        try:
            while self._is_stale:
                self._is_stale = False
                await self.fetch()
                if self._is_stale:
                    await asyncio.sleep(0.05)
        except (RpcError, Broken, TimeoutError) as error:
            # Many servers with resources have no templates, and do not know the method.
            if getattr(error, "code", None) != METHOD_NOT_FOUND:
                self._expires = 0
                log.warning("tool server %r failed %s: %r", self._session.name, self._kind.method, error)
            self._keep(self.entries or {})
        finally:
            self._fetching = None

    async def fetch(self) -> None:
        async with self._turn:  # Otherwise a slow fetch could replace the result of a later one.
            self._keep(await self._read_pages())

    def _keep(self, entries: dict[str, Json]) -> None:
        if entries != self.entries:
            self.entries = entries
            self._on_change()

    async def _read_pages(self) -> dict[str, Json]:
        kind, session = self._kind, self._session
        # A server's tools are taken to stay as they are. Its resources often change without notice.
        lifetime = math.inf if kind is TOOLS or session.declares(kind.capability, "listChanged") else 0
        entries: dict[str, Json] = {}
        cursors: list[str] = []
        while True:
            try:
                page = await session.request(kind.method, {"cursor": cursors[-1]} if cursors else {})
            except RpcError:
                if cursors[-1:] == [""] and not session.is_stateless:
                    break  # An empty cursor is a cursor, but some older servers mean the end by it.
                raise
            entries |= self._sound(member(page, kind.member, list) or [])
            if (milliseconds := member(page, "ttlMs", float)) is not None:
                lifetime = min(lifetime, milliseconds / 1000)
            cursor = member(page, "nextCursor", str)
            if cursor is None or cursor in cursors:
                break
            cursors.append(cursor)
            if len(cursors) == MOST_PAGES:
                raise Broken(f"its list of {kind.member} goes on past {MOST_PAGES} pages")
        self._expires = time.monotonic() + lifetime
        return entries

    def _sound(self, page: list[object]) -> dict[str, Json]:
        entries = {}
        for listed in page:
            try:
                entry = checked_entry(self._kind, listed)
                entries[entry[self._kind.key]] = entry
            except ValueError as error:
                name = f"{listed.get(self._kind.key) if isinstance(listed, dict) else listed!r:.80}"
                if name not in self._refused:
                    self._refused.add(name)
                    log.warning("left out %s of tool server %r: %s", name, self._session.name, error)
        return entries
