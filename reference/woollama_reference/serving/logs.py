"""What the router writes to its terminal: all of it on stderr, and none of it a control sequence."""

import logging
import re
import sys
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return text if text.isprintable() else _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(line: str) -> None:
    try:
        sys.stderr.write(f"{printable(line)}\n")
    except OSError:
        return  # Whoever read the log has gone, and that is no reason to stop serving.


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.levelname.lower()}: {record.getMessage()}")
        if record.exc_info:
            for line in logging.Formatter().formatException(record.exc_info).splitlines():
                say(f"  {line}")


def set_up() -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_Handler()])
    logging.getLogger("woollama_reference").setLevel(logging.INFO)


class RequestLog:
    """One line a request. It bypasses `logging`, which would add a tenth to a request's cost."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), "-"

        async def noting_send(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_send)
        finally:
            milliseconds = (time.perf_counter() - began) * 1000
            request = f"{scope['method']} {scope['path'][:200]} {scope.get('model', '-')[:200]}"
            outcome = f"{status} {milliseconds:.0f}ms {scope.get('ended', '')}".rstrip()
            say(f"{time.strftime('%H:%M:%S')} {request} {outcome}")
