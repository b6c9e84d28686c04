"""What the router writes to its terminal: all of it on stderr, and none of it a control sequence."""

import atexit
import logging
import os
import re
import select
import threading
import time
from collections.abc import Awaitable
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UNWRITTEN_CHARACTERS = 1 << 20
_BATCH_SECONDS = 0.01
"""The pause after each write. Waking the thread for every line would slow a busy router."""
_LAST_WRITE_SECONDS = 1
_STDERR = 2
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return text if text.isprintable() else _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


class _Writer:
    """Writes lines to stderr from a thread, so that a reader who stops reading cannot stop the router.

    Lines wait in a bounded queue. When it is full they are dropped, and the log later says how many.
    """

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._characters = self._dropped = 0
        self._lock = threading.Lock()
        self._has_lines = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="log", daemon=True)

    def start(self) -> None:
        self._thread.start()
        atexit.register(self._close)

    def add(self, line: str) -> None:
        with self._lock:
            if self._characters > MAX_UNWRITTEN_CHARACTERS:
                self._dropped += 1
                return
            if not self._lines:
                self._has_lines.set()
            self._lines.append(line)
            self._characters += len(line)

    def _close(self) -> None:
        self._closing.set()
        self._has_lines.set()
        self._thread.join(_LAST_WRITE_SECONDS)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._has_lines.wait()
            self._write_waiting_lines()
            self._closing.wait(_BATCH_SECONDS)
        self._write_waiting_lines()

    def _write_waiting_lines(self) -> None:
        with self._lock:
            self._has_lines.clear()
            lines, dropped = self._lines, self._dropped
            self._lines, self._characters, self._dropped = [], 0, 0
        if dropped:
            lines.append(f"warning: {dropped} lines of this log were dropped, since nobody was reading it\n")
        unwritten = "".join(lines).encode(errors="backslashreplace")
        with suppress(OSError):  # If the reader has gone, that is no reason to stop serving.
            while unwritten:
                select.select([], [_STDERR], [])  # A child that shares stderr may have made it non-blocking.
                # Not sys.stderr: Python takes that object's lock at exit, and would wait for this thread.
                unwritten = unwritten[os.write(_STDERR, unwritten) :]


_writer = _Writer()


def say(line: str) -> None:
    """Add one line to the log. This never waits."""
    _writer.add(f"{printable(line)}\n")


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.levelname.lower()}: {record.getMessage()}")
        if record.exc_info:
            for line in logging.Formatter().formatException(record.exc_info).splitlines():
                say(f"  {line}")


def set_up() -> None:
    _writer.start()
    logging.captureWarnings(True)
    logging.basicConfig(level=logging.WARNING, handlers=[_Handler()])
    logging.getLogger("woollama_reference").setLevel(logging.INFO)


class RequestLog:
    """Logs one line for each request. It bypasses `logging`, which would add a tenth to a request's cost."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), "-"

        def noting_send(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self._app(scope, receive, noting_send)
        finally:
            milliseconds = (time.perf_counter() - began) * 1000
            request = f"{scope['method']} {scope['path'][:200]} {scope.get('model', '-')[:200]}"
            outcome = f"{status} {milliseconds:.0f}ms {scope.get('ended', '')}".rstrip()
            say(f"{time.strftime('%H:%M:%S')} {request} {outcome}")
