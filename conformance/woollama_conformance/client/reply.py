"""Reads an HTTP reply while it arrives. Each property waits for as much of the reply as it needs."""

import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from typing import Any, Self

import httpx

from woollama_fixtures.background import in_background
from woollama_fixtures.journal import Journal, Overdue
from woollama_fixtures.provider import Provider

from ..verdict.refusals import refused_by_name
from ..wire import Exchange, sse
from . import refusals
from .transport import LARGEST_BODY as LARGEST_BODY
from .transport import Broken, Head, Request, Transport

MOST_LINES = 100_000
"""The most lines that are read of one reply.

Each event costs a schema check, so an endless stream is cut off long before the size limit.
"""


class Hung(Overdue):
    """The router left a request unanswered."""


class Reply:
    def __init__(self, request: Request, journal: Journal, asked: Any = None) -> None:
        self.request = request
        self.asked = asked if isinstance(asked, Mapping) else {}
        """The JSON body of the request."""
        self.received = bytearray()
        self.ended = False
        self.broken = False
        """Whether the connection broke before the reply was complete."""
        self._journal = journal
        self._lines = 0
        self._head: Head | None = None
        self._socket: socket.socket | None = None
        self.abandoned = False
        self.resend: Callable[[Any], Reply] | None = None
        """Sends another body in the same way."""
        self._control: Any = None

    def __repr__(self) -> str:
        return "reply"

    def fetch(self, transport: Transport, wait: bool) -> Self:
        """Send the request. Read the whole reply now, or else leave that to a thread and return at once."""
        line = f"{self.request.method} {self.target}"
        self._journal.note("client", "router", f"{line}\n".encode() + self.request.content)
        if not wait:
            in_background(self._receive, transport, None)
            return self
        try:
            self._receive(transport, self._journal.timeout)
        except TimeoutError:  # The connection stays open, as it would with a thread.
            limit = f"--timeout allows {self._journal.timeout:g} s"
            raise Hung(f"gave up waiting for the end of the reply to {line}\n{limit}") from None
        return self.wait()

    def _receive(self, transport: Transport, seconds: float | None) -> None:
        try:
            for piece in transport.exchange(self.request, self._on_connect, seconds):
                if isinstance(piece, Head):
                    self._on_head(piece)
                else:
                    self._on_data(piece)
        except Broken as error:
            self.broken = True
            if not self.abandoned:
                self._journal.note("router", "client", f"(the connection breaks: {error})")
        if self._socket:
            self._socket.close()
        self.ended = True
        self._journal.wake()

    def _on_connect(self, connection: socket.socket) -> None:
        self._socket = connection
        self._journal.wake()

    def _on_head(self, head: Head) -> None:
        self._head = head
        shown = [b"%b: %b" % header for header in head.headers if header[0] not in _ROUTINE]
        self._journal.note("router", "client", b"\n".join([b"HTTP %d" % head.status, *shown]))

    def _on_data(self, data: bytes) -> None:
        self.received += data
        self._journal.note("router", "client", data)
        self._lines += max(data.count(b"\n"), data.count(b"\r"))
        if len(self.received) > LARGEST_BODY or self._lines > MOST_LINES:
            raise Broken(f"the reply passed {LARGEST_BODY >> 20} MiB or {MOST_LINES:,} lines")

    def wait_until(self, what: str, condition: Callable[[], object], seconds: float | None = None) -> None:
        """Wait until the condition holds, or until the reply ends."""
        try:
            if not self.ended:
                self._journal.wait_for(what, lambda: self.ended or condition(), seconds)
        except Overdue as overdue:
            raise Hung(*overdue.args) from None
        # The suite broke this connection, so it must not pass for a failure that the router signalled.
        if self._lines > MOST_LINES:
            raise AssertionError(f"the reply goes on past {MOST_LINES:,} lines")
        if len(self.received) > LARGEST_BODY:
            raise AssertionError(f"the reply goes on past {LARGEST_BODY >> 20} MiB")

    def wait(self, seconds: float | None = None) -> Self:
        self.wait_until(f"the end of the reply to {self.request.method} {self.target}", bool, seconds)
        return self

    def disconnect(self) -> None:
        self._journal.wait_for("a connection to the router", lambda: self.ended or self._socket)
        if self._socket and not self.ended:
            self.abandoned = True
            self._journal.note("client", "router", "(disconnects)")
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    @property
    def target(self) -> str:
        return self.request.url.raw_path.decode()

    @property
    def streamed(self) -> bool:
        return self.asked.get("stream") is True

    def _awaited_head(self) -> Head:
        self.wait_until(f"a reply to {self.request.method} {self.target}", lambda: self._head)
        if self._head is None:
            raise AssertionError("the router closed the connection without a reply")
        return self._head

    @property
    def status(self) -> int:
        return self._awaited_head().status

    @cached_property
    def headers(self) -> httpx.Headers:
        return httpx.Headers(self._awaited_head().headers)

    @property
    def body(self) -> bytes:
        return bytes(self.wait().received)

    @cached_property
    def events(self) -> list[sse.Event]:
        return sse.parse(self.body)

    @cached_property
    def _document(self) -> Any:
        try:
            return sse.strict_json(self.body)
        except ValueError:
            raise AssertionError(f"expected JSON, received a body that is not JSON\n{self.summary}") from None

    @property
    def holds_json(self) -> bool:
        try:
            return self._document is not None
        except AssertionError:
            return False

    @property
    def json(self) -> Any:
        """Return the JSON body of a successful reply."""
        if self.status >= 300:
            raise AssertionError(f"expected success, received {self.summary}")
        return self._document

    @property
    def error(self) -> dict[str, Any]:
        """Return the OpenAI error object of an error reply."""
        error = (
            self._document.get("error") if self.status >= 400 and isinstance(self._document, dict) else None
        )
        if not isinstance(error, dict) or not isinstance(error.get("message"), str):
            raise AssertionError(f"expected an error object, received no error object\n{self.summary}")
        return error

    def names(self, field: str) -> bool:
        """Say whether the error names this field, in its `param` or in its own words."""
        return refusals.is_named(field, self.body, self.asked)

    def rejects(self, *fields: str, control: Any = None) -> bool:
        """Say whether the router declined the request with an error that names one of these fields.

        That counts only if the same request without the fields succeeds, which `confirm_refusal` tries after
        the case. Give that request as `control` if simply removing the fields would not make a valid one.
        """
        if self.status not in refusals.STATUSES:
            return False
        if not any(map(self.names, fields)):
            return False
        self._control = control or refusals.without_fields(self.asked, self.request.url.path, fields)
        return True

    def refuses(self, *fields: str, control: Any = None) -> bool:
        """Like `rejects`, for a field that the router may also honour. The report says "refused by name"."""
        if not self.rejects(*fields, control=control):
            return False
        refused_by_name(next(filter(self.names, fields)))
        return True

    def confirm_refusal(self, provider: Provider) -> None:
        """Require that a request whose refusal was accepted is served once the field is left out."""
        if self._control is None or self.resend is None:
            return
        control, self._control = self._control, None
        began = self._journal.entries[-1:]
        with provider.aside():
            reply = self.resend(control)
        # A fake other than the provider has no script for this request, so reaching one is success enough.
        since = takewhile(lambda entry: entry not in began, reversed(self._journal.entries))
        if reply.status >= 400 and not any(entry.receiver in _UNSCRIPTED for entry in since):
            expected = "the same request without the refused field to succeed"
            raise AssertionError(f"expected {expected}, received {reply.summary}")

    @property
    def summary(self) -> str:
        return f"{self.status} {self.body[:200].decode(errors='replace')}".strip()

    @property
    def exchange(self) -> Exchange | None:
        """Return the exchange for the wire checks to judge, or None if no reply came."""
        if self._head is None:
            return None
        head = self._head.status, dict(self._head.headers).get(b"content-type", b"").decode("latin-1")
        aborted = self.broken or self.abandoned or not self.ended
        asked = self.request.method, self.request.url.path, self.streamed
        for_anthropic = "anthropic-version" in self.request.headers
        return Exchange(*asked, *head, bytes(self.received), aborted, for_anthropic)


_UNSCRIPTED = {"claude", "agents"}
_ROUTINE = {b"date", b"server", b"content-length", b"transfer-encoding", b"connection", b"cache-control"}
