"""Standard input and output for the MCP SDK, behind the same limits as HTTP."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import BinaryIO

from ...downstream.rpc_id import EDGE, rpc_id
from ...errors import InferenceError
from ..http.bodies import MAX_BODY_BYTES, check_limits

_INVALID_REQUEST = -32600


class Stdio:
    """The SDK's own files cost three thread switches a call, and their blocked read outlasts SIGTERM."""

    async def __aiter__(self) -> AsyncIterator[str]:
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

        def read() -> None:
            with suppress(RuntimeError), open(os.dup(0), "rb") as stdin:  # noqa: PTH123
                for line in _lines(stdin):
                    loop.call_soon_threadsafe(lines.put_nowait, line)
                loop.call_soon_threadsafe(lines.put_nowait, b"")

        threading.Thread(target=read, daemon=True).start()
        while line := await lines.get():
            try:
                check_limits(line)
            except InferenceError as refusal:
                error = {"code": _INVALID_REQUEST, "message": refusal.message}
                await self.write(json.dumps({"jsonrpc": "2.0", "id": rpc_id(line), "error": error}) + "\n")
            else:
                yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        with suppress(BrokenPipeError):  # The client has gone, and its end of the input with it.
            sys.stdout.buffer.write(text.encode())
            sys.stdout.buffer.flush()

    async def flush(self) -> None:
        """`write` already has."""


def _lines(stdin: BinaryIO) -> Iterator[bytes]:
    """Of a line over the limit, only the start and the very end are kept."""
    while line := stdin.readline(MAX_BODY_BYTES + 1):
        end = b""
        while not (end or line).endswith(b"\n") and (more := stdin.readline(1 << 20)):
            end = (end + more)[-EDGE:]
        yield line + end
