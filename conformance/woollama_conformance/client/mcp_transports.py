"""The MCP client over Streamable HTTP, over the older HTTP+SSE, and over stdin and stdout."""

import base64
import json
import re
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from subprocess import Popen, TimeoutExpired
from typing import Any
from urllib.parse import urljoin, urlsplit

from woollama_fixtures.journal import Journal

from ..wire import Violation, sse
from ..wire.mcp import ENVELOPE, STATELESS
from .client import Client, Headers
from .mcp import Exchange, Json, McpClient
from .reply import LARGEST_BODY, MOST_LINES, Hung, Reply

STREAM_OPENS_WITHIN = 2


def event_ids(reply: Reply) -> list[str]:
    """Return the ids of the complete events that a stream has brought so far."""
    complete = re.sub(r"\r\n?", "\n", reply.received.decode(errors="replace")).rpartition("\n\n")[0]
    return re.findall(r"^id: ?(.+)$", complete, re.MULTILINE)


def _marked_arguments(schema: Json, arguments: object) -> Iterator[tuple[str, Any]]:
    """Yield the header and the value of each argument that has an `x-mcp-header`, at any depth."""
    for name, part in schema.get("properties", {}).items():
        if isinstance(arguments, dict) and isinstance(part, dict):
            if "x-mcp-header" in part:
                yield f"mcp-param-{part['x-mcp-header']}", arguments.get(name)
            yield from _marked_arguments(part, arguments.get(name))


def _header_value(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    is_plain = text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?")
    return text if is_plain else f"=?base64?{base64.b64encode(text.encode()).decode()}?="


class McpOverHttp(McpClient):
    """Speaks Streamable HTTP."""

    def __init__(
        self, revision: str, router: Client, noticed: set[Violation], time_to_start: float = 0
    ) -> None:
        super().__init__(revision, router.journal, noticed, time_to_start)
        self.session: str | None = None
        self.stream: Reply
        """The stream for messages that belong to no request, once the client listens."""
        self.redirected = False
        self.accept = "application/json, text/event-stream"
        self._router = router
        self._path = "/mcp"
        self._reading: dict[Reply, int] = {}
        """The replies that may bring more messages, each with the number of messages already read from it."""
        self._sizes: dict[Reply, int] = {}
        """How many bytes of each of them had come at the last look."""

    def http(self, method: str, json: Any = None, *, headers: Headers | None = None, **options: Any) -> Reply:
        """Send any request in this session. It comes back at once."""
        usual = {
            "accept": self.accept,
            "mcp-session-id": self.session,
            "mcp-protocol-version": self.revision,
        }
        headers = {**usual, **(headers or {})}
        return self._router.send(Reply, method, self._path, json, headers=headers, wait=False, **options)

    def _transmit(self, message: Json | list[Json], headers: Headers | None = None, **options: Any) -> Reply:
        first = message[0] if isinstance(message, list) else message
        method, usual = first.get("method"), dict[str, str | None]()
        if self.revision == STATELESS:
            usual = {"mcp-method": method, **self._mirrored_headers(first.get("params", {}))}
        elif method == "initialize":
            usual = {"mcp-protocol-version": None}
        reply = self.http("POST", message, headers={**usual, **(headers or {})})
        if method == ("server/discover" if self.revision == STATELESS else "initialize"):
            # A gateway may start a server for each session, so the first reply may be slow.
            reply.wait_until(f"a reply to {method}", lambda: reply.exchange, self._start_timeout)
            # A redirect breaks one clause, and is followed so that it breaks no other.
            if reply.status in (307, 308) and not self.redirected:
                self.redirected, self._path = True, urlsplit(reply.headers.get("location", "")).path
                reply = self.http("POST", message, headers={**usual, **(headers or {})})
            self.session = reply.headers.get("mcp-session-id")
        if method and "id" in first:
            self._reading[reply] = 0
        return reply

    def _mirrored_headers(self, params: Json) -> dict[str, str]:
        """Return the headers in which the stateless revision repeats parts of a request.

        These are its name, and any argument marked `x-mcp-header`.
        """
        values = {"mcp-name": params.get("name", params.get("uri", params.get("taskId")))}
        known = self.earlier_tools | {tool["name"]: tool for tool in self.listings.get("tools", [])}
        for tool in known.values():
            if tool["name"] == params.get("name"):
                values |= _marked_arguments(tool["inputSchema"], params.get("arguments"))
        return {header: _header_value(value) for header, value in values.items() if value is not None}

    def listen(self, wanted: Json | None = None) -> None:
        super().listen(wanted)
        if self.revision != STATELESS:
            stream = self.http("GET", headers={"accept": "text/event-stream"})
            # Some servers hold the head of a stream back until they have an event for it.
            with suppress(Hung):
                stream.wait_until("the stream to open", lambda: stream.exchange, STREAM_OPENS_WITHIN)
            self._reading[stream], self.stream = 0, stream

    def resume(self, reply: Reply, after: int = -1) -> Reply:
        """Break a stream's connection, and ask for what follows one of its events: by default the last."""
        reply.disconnect()
        reply.wait()
        self.pull()
        if not (ids := event_ids(reply)):
            raise AssertionError("expected an event id to resume from, received a stream without one")
        rest = self.http("GET", headers={"accept": "text/event-stream", "last-event-id": ids[after]})
        if after == -1:
            self._reading[rest] = 0
        return rest

    def close(self) -> None:
        if self.session:
            with suppress(AssertionError):
                self.http("DELETE").wait(STREAM_OPENS_WITHIN)

    def disconnect(self) -> None:
        """Close every connection that is still open."""
        for reply in list(self._reading):
            reply.disconnect()

    def _arrivals(self) -> Iterator[str]:
        for reply, read in list(self._reading.items()):
            ended, size = reply.ended, len(reply.received)
            if ended or (size != self._sizes.get(reply) and reply.received.endswith((b"\n", b"\r"))):
                self._sizes[reply] = size
                texts = self._messages(reply, ended)
                self._reading[reply] = len(texts)
                yield from texts[read:]
            if ended:
                del self._reading[reply], self._sizes[reply]

    def _messages(self, reply: Reply, ended: bool) -> list[str]:
        if (exchange := reply.exchange) is None:
            return []
        if exchange.media_type == "text/event-stream":
            # An event without data only offers an id to resume from.
            return [
                event.data
                for event in sse.parse(exchange.body)
                if event.data and event.name in ("", "message")
            ]
        # An HTTP error may have any body, except that the stateless revision puts its errors there.
        refusal = exchange.status != 200 and (self.revision != STATELESS or b"jsonrpc" not in exchange.body)
        if not ended or exchange.aborted or refusal:
            return []
        if exchange.media_type != "application/json":
            self._noticed.add(Violation(ENVELOPE, f"a response is sent as {exchange.media_type!r}"))
        return [exchange.body.decode(errors="replace")]

    def ended(self, exchange: Exchange) -> bool:
        return exchange.http is not None and exchange.http.ended


class McpOverSse(McpOverHttp):
    """Speaks the HTTP+SSE transport of 2024-11-05: it posts to one address, and reads one stream."""

    def __init__(
        self, revision: str, router: Client, noticed: set[Violation], time_to_start: float, path: str
    ) -> None:
        super().__init__(revision, router, noticed, time_to_start)
        self.stream = router.send(Reply, "GET", path, headers={"accept": "text/event-stream"}, wait=False)
        self._reading[self.stream] = 0
        self.stream.wait_until("an endpoint event", self._endpoints, self._start_timeout)
        if not (endpoints := self._endpoints()):
            raise AssertionError(f"expected an endpoint event, received {self.stream.summary}")
        endpoint = urlsplit(urljoin(str(self.stream.request.url), endpoints[0]))
        self._path = f"{endpoint.path}?{endpoint.query}".removesuffix("?")

    def _endpoints(self) -> list[str]:
        return [event.data for event in sse.parse(bytes(self.stream.received)) if event.name == "endpoint"]

    def _transmit(self, message: Json | list[Json], headers: Headers | None = None, **options: Any) -> Reply:
        return self._router.send(Reply, "POST", self._path, message, headers=headers, wait=False)

    def listen(self, wanted: Json | None = None) -> None:
        self.open()

    def close(self) -> None:
        with suppress(AssertionError):
            self.stream.disconnect()

    def ended(self, exchange: Exchange) -> bool:
        post = exchange.http
        return self.stream.ended or bool(post and post.ended and (post.broken or post.status >= 400))


class McpOverStdio(McpClient):
    def __init__(
        self,
        revision: str,
        popen: Popen[bytes],
        journal: Journal,
        noticed: set[Violation],
        time_to_start: float,
    ) -> None:
        super().__init__(revision, journal, noticed, time_to_start)
        assert popen.stdin
        assert popen.stdout
        self._stdin, self._stdout = popen.stdin, popen.stdout
        self._lines: deque[bytes] = deque()
        self._ended = False
        threading.Thread(target=self._read, args=[popen], daemon=True).start()

    def _read(self, popen: Popen[bytes]) -> None:
        room = LARGEST_BODY
        with self._stdout:
            for _ in range(MOST_LINES):
                if not (line := self._stdout.readline(room)):
                    break
                room -= len(line)
                self._lines.append(line)
                self._journal.note("router", "client", line.rstrip())
            if line or not room:
                self._journal.note("client", "router", "(stops reading a flood)")
        with suppress(TimeoutExpired):  # So that an exit counts against this case, not the next one.
            popen.wait(2)
        self._ended = True
        self._journal.wake()

    def write(self, line: bytes) -> None:
        self._journal.note("client", "router", line)
        with suppress(BrokenPipeError):
            self._stdin.write(line + b"\n")
            self._stdin.flush()

    def close(self) -> None:
        self._journal.note("client", "router", "(input ends)")
        with suppress(BrokenPipeError):
            self._stdin.close()

    def _transmit(self, message: Json | list[Json], **options: Any) -> None:
        self.write(json.dumps(message, ensure_ascii=False).encode())

    def _arrivals(self) -> Iterator[str]:
        while self._lines:
            yield self._lines.popleft().decode(errors="replace")

    def ended(self, exchange: Exchange) -> bool:
        return self._ended
