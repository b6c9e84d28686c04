"""uvicorn, on sockets that are already listening and with the router's own signals."""

import asyncio
import socket
from contextlib import AbstractContextManager, nullcontext

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .sockets import BACKLOG
from .tuning import spare_memory_work

DRAIN_SECONDS = 1
MAX_HEAD_BYTES = 1 << 20


class _Http1(HttpToolsProtocol):
    """httptools takes a head of any length, and drops the body of a request that offers HTTP/2 (Java's)."""

    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        before = self.cycle
        in_body = before and before.more_body and not before.response_complete
        super().data_received(
            data if in_body else data.replace(b"pgrade: h2c\r\n", b"pgrade-declined: h2c\r\n", 1)
        )
        in_head = self.cycle is before and (not before or before.scope is not self.scope)
        self._head_bytes = self._head_bytes + len(data) if in_head else 0
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The request's head is over the limit of {MAX_HEAD_BYTES >> 20} MiB.")


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """uvicorn would die by the signal, before the children and the socket were cleaned up."""
        return nullcontext()


async def accept(app: ASGIApp, sockets: list[socket.socket]) -> None:
    server = _Server(
        uvicorn.Config(
            app,
            http=_Http1,
            ws="none",
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=120,  # Longer than clients keep theirs, so that they close first.
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
    )
    spare_memory_work()
    try:
        await server.serve(sockets)
    finally:
        if server.started:
            await server.shutdown()
        if cancelled := server.server_state.tasks:
            await asyncio.wait(cancelled, timeout=DRAIN_SECONDS)
