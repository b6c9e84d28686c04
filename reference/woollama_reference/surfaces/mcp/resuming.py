"""Lets a client with a session take up a stream again after its connection broke.

Each event gets an id, `STREAM-NUMBER`. The client asks for the rest with a GET whose Last-Event-ID is the
last id that it has read. The router cannot know which events a broken connection has lost, so it keeps what
all streams have sent lately, in one log of bounded size.

A request gets a stream with its first notification, or after 1 s. Only revision 2025-11-25 gets an event id
before the first message.
"""

import asyncio
import re
import time
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from starlette.responses import Response
from starlette.types import ASGIApp

from ...mcp_protocol.revisions import LATEST_HANDSHAKE
from .client import Client
from .outbox import Outbox

RESUME_SECONDS = 30
"""How long a client has to come back. After that its request is cancelled."""
MOST_EVENTS, MOST_BYTES = 10_000, 64 << 20
"""The size of the log. Past either limit the oldest events are forgotten."""
OWN_STREAM = "s"
"""Begins the name of a session's own stream. That of a request's stream is only a number."""

_EVENT_ID = re.compile(rf"({OWN_STREAM}?\d+)-(\d{{1,18}})", re.ASCII)
_RETRY = b"retry: 1000\n"


class _Sent(NamedTuple):
    expires: float
    stream: tuple[Client, str]
    number: int
    event: bytes


class Streams:
    """The streams of all sessions that can still be resumed."""

    def __init__(self) -> None:
        self.unfinished: dict[tuple[Client, str], ResumableOutbox] = {}
        self.serials = count(1)
        self._log: deque[_Sent] = deque()
        self._bytes = 0
        self._timer: asyncio.TimerHandle | None = None

    def keep(self, stream: tuple[Client, str], number: int, event: bytes) -> None:
        self._log.append(_Sent(time.monotonic() + RESUME_SECONDS, stream, number, event))
        self._bytes += len(event)
        while len(self._log) > MOST_EVENTS or self._bytes > MOST_BYTES:
            self._bytes -= len(self._log.popleft().event)
        self._timer = self._timer or asyncio.get_running_loop().call_later(RESUME_SECONDS, self._expire)

    def _expire(self) -> None:
        while self._log and self._log[0].expires <= time.monotonic():
            self._bytes -= len(self._log.popleft().event)
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(RESUME_SECONDS, self._expire) if self._log else None

    def resume(self, client: Client, event_id: str) -> ASGIApp | None:
        """Return the rest of a stream, or None if this client has no such event or later ones are gone."""
        if not (parts := _EVENT_ID.fullmatch(event_id)):
            return None
        stream, last = (client, parts[1]), int(parts[2])
        kept = {sent.number: sent.event for sent in self._log if sent.stream == stream}
        missed = [event for number, event in kept.items() if number > last]
        if outbox := self.unfinished.get(stream):
            return outbox.take_over(missed) if last + len(missed) == outbox.events_sent else None
        if parts[1].startswith(OWN_STREAM):
            return None
        if last + 1 in kept:
            return Response(b"".join(missed), media_type="text/event-stream")
        # A cancelled request's stream ends without a response. 204 tells the client not to come back.
        return Response(status_code=204) if last in kept else None


class ResumableOutbox(Outbox):
    """An outbox that outlasts its connection, once the client has an event id to come back with."""

    # A call that takes a while gets its stream early, since only then can the client resume it.
    seconds_to_first_ping = 1
    events_sent = 0
    _stream: tuple[Client, str] | None = None
    _missed = b""
    _giving_up: asyncio.TimerHandle | None = None

    def __init__(
        self, on_abort: Callable[[], None], streams: Streams, client: Client, prefix: str = ""
    ) -> None:
        super().__init__(on_abort)
        self._streams, self._client, self._prefix = streams, client, prefix

    def take_over(self, missed: list[bytes]) -> "ResumableOutbox":
        """Prepare to go on over a new connection, which first gets the events that the old one has lost."""
        self._missed = b"".join(missed)
        if self._giving_up:
            self._giving_up.cancel()
        self.ping()
        return self

    def _take(self) -> bytes:
        if not self._stream:
            self._stream = self._client, f"{self._prefix}{next(self._streams.serials)}"
            self._streams.unfinished[self._stream] = self
            # An empty first event only gives an id. Clients of earlier revisions would try to parse it.
            if self._client.revision == LATEST_HANDSHAKE:
                self._events.insert(0, _RETRY + b"data: \n\n")
        for at, event in enumerate(self._events):
            if not event.startswith(b":"):
                self.events_sent += 1
                self._events[at] = b"id: %b-%d\n%b" % (self._stream[1].encode(), self.events_sent, event)
                self._streams.keep(self._stream, self.events_sent, self._events[at])
        if self.is_done:
            self._streams.unfinished.pop(self._stream, None)
        missed, self._missed = self._missed, b""
        return missed + super()._take()

    def _on_disconnect(self) -> bool:
        if self.events_sent:
            self._giving_up = asyncio.get_running_loop().call_later(RESUME_SECONDS, self._give_up)
        return bool(self.events_sent)

    def _give_up(self) -> None:
        assert self._stream
        self._streams.unfinished.pop(self._stream, None)
        self._abort()
