"""The `mcp` command: one client, on standard input and output, behind the same limits as HTTP.

Neither stream is ever waited on, so a client that stops reading cannot keep the router from its signals.
"""

import asyncio
import os
import stat
from contextlib import ExitStack

from ...downstream import ToolServers
from ...engine import Engine
from ...errors import InferenceError
from ...mcp_protocol.lines import Lines
from ...mcp_protocol.messages import INVALID_REQUEST, RpcError, encode, guess_id, parse
from ..http.bodies import MAX_BODY_BYTES, check_limits
from .client import Client
from .gateway import Gateway
from .outbox import MAX_UNSENT_BYTES

STDIN, STDOUT = 0, 1
LAST_ANSWERS_SECONDS = 1
"""How long the requests that are still running get, once the input has ended."""


class _Stdio:
    def __init__(self, client: Client) -> None:
        self.input_ended = asyncio.Event()
        self.unsent = bytearray()
        self._client = client
        self._loop = asyncio.get_running_loop()
        self._lines = Lines(MAX_BODY_BYTES)
        self._is_blocked = self._is_paused = False
        client.stream = self.send

    def read(self) -> None:
        if len(self.unsent) > MAX_UNSENT_BYTES and _can_block(STDIN):
            self._loop.remove_reader(STDIN)
            self._is_paused = True  # A client that does not read its responses must wait to send more.
            return
        try:
            data = os.read(STDIN, 1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._loop.remove_reader(STDIN)
            self.input_ended.set()
        for line in self._lines.feed(data or b"\n"):
            if line and not line.isspace():
                self._receive(line)

    def _receive(self, line: bytes) -> None:
        try:
            check_limits(line)
            self._client.receive(parse(line), self.send, self._respond)
        except InferenceError as refusal:
            self._respond(RpcError(INVALID_REQUEST, refusal.message).response(guess_id(line)))
        except RpcError as error:
            self._respond(error.response(guess_id(line)))

    def _respond(self, response: object) -> None:
        if response is not None:
            self._write(encode(response))

    def send(self, data: bytes) -> None:
        if len(self.unsent) < MAX_UNSENT_BYTES:
            self._write(data)

    def _write(self, data: bytes) -> None:
        if not self.unsent:
            self._loop.call_soon(self._flush)  # Messages that are ready together go in one write.
        self.unsent += data
        self.unsent += b"\n"

    def _flush(self) -> None:
        try:
            del self.unsent[: os.write(STDOUT, self.unsent)]
        except BlockingIOError:
            pass
        except OSError:  # The client has gone.
            self.unsent.clear()
            self.input_ended.set()
        if self.unsent and not self._is_blocked:
            self._loop.add_writer(STDOUT, self._flush)
        elif self._is_blocked and not self.unsent:
            self._loop.remove_writer(STDOUT)
        self._is_blocked = bool(self.unsent)
        if self._is_paused and not self.unsent:
            self._is_paused = False
            self._loop.add_reader(STDIN, self.read)


def _can_block(descriptor: int) -> bool:
    """Tell a pipe, a socket or a terminal from a file, which is always ready and cannot be watched."""
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)


async def over_stdio(engine: Engine, servers: ToolServers) -> None:
    """Serve until the input ends."""
    loop, client = asyncio.get_running_loop(), Client(Gateway(engine, servers))
    stdio = _Stdio(client)
    with ExitStack() as cleanup:
        for descriptor in filter(_can_block, (STDIN, STDOUT)):
            cleanup.callback(os.set_blocking, descriptor, os.get_blocking(descriptor))
            os.set_blocking(descriptor, False)
        cleanup.callback(client.close, "the router is shutting down")
        if _can_block(STDIN):
            loop.add_reader(STDIN, stdio.read)
            cleanup.callback(loop.remove_reader, STDIN)
            await stdio.input_ended.wait()
        while not stdio.input_ended.is_set():
            stdio.read()
            await asyncio.sleep(0)
        deadline = loop.time() + LAST_ANSWERS_SECONDS
        while (client.requests or stdio.unsent) and loop.time() < deadline:  # noqa: ASYNC110 (only at the exit)
            await asyncio.sleep(0.01)
