"""The transport to a server that the router starts: one message a line, on its input and output."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

from .. import children
from ..children import LONGEST_MESSAGE, Child
from ..config import Server
from .connection import Broken, Connection

TOO_LONG = f"it sent a message of more than {LONGEST_MESSAGE >> 20} MiB"


class StdioTransport:
    def __init__(self, child: Child, connection: Connection) -> None:
        self._child, self._connection = child, connection
        self._loop = asyncio.get_running_loop()
        self._unsent: list[bytes] = []

    def send(self, data: bytes, id: int | None, headers: Mapping[str, str] | None) -> None:
        """Messages that are ready together go in one write, which is most of the cost of a call."""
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
    server: Server, environ: Mapping[str, str], connection: Connection
) -> AsyncIterator[StdioTransport]:
    env = {name: value for name, value in {**environ, **server.env}.items() if value is not None}
    launch = children.running([server.command, *server.args], env, server.cwd, gently=True)
    async with AsyncExitStack() as stack:
        try:
            transport = StdioTransport(await stack.enter_async_context(launch), connection)
        except OSError as error:
            what = f"{server.command!r} in {server.cwd!r}" if server.cwd else repr(server.command)
            raise Broken(f"cannot run {what}: {error.strerror}; check its entry in mcp.json") from error
        connection.spawn(transport.read())
        yield transport
