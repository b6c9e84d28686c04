"""The MCP client over Streamable HTTP, and over a router's own stdin and stdout."""

import json
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from subprocess import Popen, TimeoutExpired
from typing import Any
from urllib.parse import urlsplit

from woollama_fixtures.journal import Journal

from ..wire import Violation, sse
from ..wire.mcp import ENVELOPE, STATELESS
from .client import Client, Headers
from .mcp import Exchange, Json, McpClient
from .reply import LARGEST_BODY, MOST_LINES, Reply


class McpOverHttp(McpClient):
    def __init__(
        self, revision: str, router: Client, noticed: set[Violation], time_to_start: float = 0
    ) -> None:
        super().__init__(revision, router.journal, noticed, time_to_start)
        self.session: str | None = None
        self._router = router
        self._path = "/mcp"
        self._reading: dict[Reply, int] = {}
        """Replies that may hold more messages, each with the number already read."""

    def http(self, method: str, json: Any = None, *, headers: Headers | None = None, **options: Any) -> Reply:
        """Any request in this session. It comes back at once."""
        usual = {
            "accept": "application/json, text/event-stream",
            "mcp-session-id": self.session,
            "mcp-protocol-version": self.revision,
        }
        headers = {**usual, **(headers or {})}
        return self._router.send(Reply, method, self._path, json, headers=headers, wait=False, **options)

    def _transmit(self, message: Json, headers: Headers | None = None, **options: Any) -> Reply:
        method, usual = message["method"], dict[str, str | None]()
        if self.revision == STATELESS:
            usual = {"mcp-method": method, "mcp-name": message.get("params", {}).get("name")}
        elif method == "initialize":
            usual = {"mcp-protocol-version": None}
        reply = self.http("POST", message, headers={**usual, **(headers or {})})
        if method in ("initialize", "server/discover"):
            # A redirect breaks one clause, and is followed so that it breaks no other.
            if reply.status in (307, 308) and self._path == "/mcp":
                self._path = urlsplit(reply.headers.get("location", "")).path
                reply = self.http("POST", message, headers={**usual, **(headers or {})})
            self.session = reply.headers.get("mcp-session-id")
        if "id" in message:
            self._reading[reply] = 0
        return reply

    def listen(self) -> None:
        super().listen()
        if self.revision != STATELESS and (stream := self.http("GET")).status == 200:
            self._reading[stream] = 0

    def _arrivals(self) -> Iterator[str]:
        for reply, read in list(self._reading.items()):
            ended = reply.ended
            if ended or reply.received.endswith((b"\n", b"\r")):
                texts = self._messages(reply, ended)
                self._reading[reply] = len(texts)
                yield from texts[read:]
            if ended:
                del self._reading[reply]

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
        # The body of a refusal is free, except that the stateless revision puts its errors there.
        refusal = exchange.status != 200 and (self.revision != STATELESS or b"jsonrpc" not in exchange.body)
        if not ended or exchange.aborted or refusal:
            return []
        if exchange.media_type != "application/json":
            self._noticed.add(Violation(ENVELOPE, f"a response is sent as {exchange.media_type!r}"))
        return [exchange.body.decode(errors="replace")]

    def ended(self, exchange: Exchange) -> bool:
        return exchange.http is not None and exchange.http.ended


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
        with suppress(TimeoutExpired):  # So that an exit is laid at this case's door, not the next one's.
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

    def _transmit(self, message: Json, **options: Any) -> None:
        self.write(json.dumps(message, ensure_ascii=False).encode())

    def _arrivals(self) -> Iterator[str]:
        while self._lines:
            yield self._lines.popleft().decode(errors="replace")

    def ended(self, exchange: Exchange) -> bool:
        return self._ended
