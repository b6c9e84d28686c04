"""The transport to a server that the router starts: one message a line, on its input and output."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

from .. import children
from ..children import LONGEST_MESSAGE, Child
from ..config import Server
from .connection import Broken, Connection

TOO_LONG = f"it sent a message of more than {LONGEST_MESSAGE >> 20} MiB"
MAX_UNREAD_BYTES = 128 << 20
"""A server that leaves this much of its input unread gets no further requests."""
MAX_LINES_AT_ONCE = 500

log = logging.getLogger(__name__)


class _ErrorLog(asyncio.Protocol):
    """Copies a server's stderr to the router's log, which never blocks and shows no control sequence."""

    def __init__(self, name: str) -> None:
        self._name = name

    def data_received(self, data: bytes) -> None:
        lines = [line for line in data.splitlines() if line]
        for line in lines[:MAX_LINES_AT_ONCE]:
            log.info("tool server %r: %s", self._name, line.decode(errors="replace"))
        if len(lines) > MAX_LINES_AT_ONCE:
            log.warning("tool server %r printed %d more lines", self._name, len(lines) - MAX_LINES_AT_ONCE)


class StdioTransport:
    def __init__(self, child: Child, connection: Connection) -> None:
        self._child, self._connection = child, connection
        self._loop = asyncio.get_running_loop()
        self._unsent: list[bytes] = []

    def send(self, data: bytes, id: int | None, headers: Mapping[str, str] | None) -> None:
        """Messages that are ready together go in one write, which is most of the cost of a call."""
        if id is not None and self._child.unread_bytes > MAX_UNREAD_BYTES:
            raise Broken("it has not read its earlier requests, so this one was not sent")
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(data)

    def _flush(self) -> None:
        self._child.send(b"\n".join(self._unsent))
        self._unsent.clear()

    def cancel(self, id: int) -> bool:
        return False

    async def read(self) -> None:
        """Pass each line to the connection, and end the connection when the output ends."""
        try:
            while line := await self._child.output.readline():
                self._connection.receive(line if line.isascii() else line.decode(errors="replace").encode())
        except ValueError:
            self._connection.end(TOO_LONG)
        else:
            code = await self._child.finish(0.2)
            status = "closed its output" if code is None else f"exited with status {code}"
            self._connection.end(f"it {status}; what it printed is in the router's log")
        self._connection.close()


@asynccontextmanager
async def over_stdio(
    name: str, server: Server, environ: Mapping[str, str], connection: Connection
) -> AsyncIterator[StdioTransport]:
    env = {key: value for key, value in {**environ, **server.env}.items() if value is not None}
    async with AsyncExitStack() as stack:
        try:
            # A real pipe: uvloop would make a socket, on which a server cannot open /dev/stderr.
            reading, writing = os.pipe()
            with os.fdopen(writing, "wb", 0):
                # Only its transport may close this. That happens a moment after `close`, and by then a
                # number that had been freed earlier could belong to a client's connection.
                pipe = os.fdopen(reading, "rb", 0)
                errors, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: _ErrorLog(name), pipe)
                stack.callback(errors.close)
                command = [server.command, *server.args]
                launch = children.running(command, env, server.cwd, gently=True, stderr=writing)
                transport = StdioTransport(await stack.enter_async_context(launch), connection)
        except OSError as error:
            what = f"{server.command!r} in {server.cwd!r}" if server.cwd else repr(server.command)
            raise Broken(f"cannot run {what}: {error.strerror}; check its entry in mcp.json") from error
        connection.spawn(transport.read())
        yield transport
