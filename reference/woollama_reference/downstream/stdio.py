"""The transport to a server that the router starts: one message a line, on its input and output."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

from .. import children
from ..children import LONGEST_MESSAGE, Child
from ..config import Server
from ..mcp_protocol.lines import Lines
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


class _Output(asyncio.Protocol):
    """Passes each line of a server's stdout to the connection. A StreamReader makes calls a fifth slower."""

    def __init__(self, connection: Connection) -> None:
        self.ended: asyncio.Future[bool] = asyncio.Future()
        """Its result says whether a line was too long. Once it is done or cancelled, output is dropped."""
        self._connection, self._lines = connection, Lines(LONGEST_MESSAGE)

    def data_received(self, data: bytes) -> None:
        if self.ended.done():
            return
        for line in self._lines.feed(data):
            if len(line) > LONGEST_MESSAGE:
                self.ended.set_result(True)
                return
            self._connection.receive(line if line.isascii() else line.decode(errors="replace").encode())
        if self._lines.is_over_the_limit:
            self.ended.set_result(True)

    def connection_lost(self, error: Exception | None) -> None:
        self.data_received(b"\n")  # The last line may have no end.
        if not self.ended.done():
            self.ended.set_result(False)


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

    async def read(self, pipe: asyncio.ReadTransport, output: _Output) -> None:
        """Let the output reach the connection, and end the connection when the output ends."""
        pipe.resume_reading()
        if await output.ended:
            self._connection.end(TOO_LONG)
        else:
            code = await self._child.finish(0.2)
            status = "closed its output" if code is None else f"exited with status {code}"
            self._connection.end(f"it {status}; what it printed is in the router's log")
        self._connection.close()


async def _pipe_to(protocol: asyncio.Protocol, launch: ExitStack) -> tuple[asyncio.ReadTransport, int]:
    """Return both ends of a new pipe. The writing end is for a child, and is closed after the launch.

    uvloop would make a socket, on which a server cannot open /dev/stderr.
    """
    reading, writing = os.pipe()
    launch.callback(os.close, writing)
    # Only its transport may close this. That happens a moment after `close`, and by then a
    # number that had been freed earlier could belong to a client's connection.
    pipe = os.fdopen(reading, "rb", 0)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, pipe)
    return transport, writing


@asynccontextmanager
async def over_stdio(
    name: str, server: Server, environ: Mapping[str, str], connection: Connection
) -> AsyncIterator[StdioTransport]:
    env = {key: value for key, value in {**environ, **server.env}.items() if value is not None}
    output = _Output(connection)
    async with AsyncExitStack() as stack:
        try:
            with ExitStack() as launch:
                errors, stderr = await _pipe_to(_ErrorLog(name), launch)
                stack.callback(errors.close)
                pipe, stdout = await _pipe_to(output, launch)
                stack.callback(pipe.close)
                stack.callback(output.ended.cancel)
                pipe.pause_reading()  # The connection cannot answer before it has its transport.
                command = [server.command, *server.args]
                child = children.running(command, env, server.cwd, gently=True, stderr=stderr, stdout=stdout)
                transport = StdioTransport(await stack.enter_async_context(child), connection)
        except OSError as error:
            what = f"{server.command!r} in {server.cwd!r}" if server.cwd else repr(server.command)
            raise Broken(f"cannot run {what}: {error.strerror}; check its entry in mcp.json") from error
        connection.spawn(transport.read(pipe, output))
        yield transport
