"""Runs uvicorn on sockets that are already listening, and leaves the signals to the router."""

import asyncio
import socket
from contextlib import AbstractContextManager, nullcontext

import uvicorn
from starlette.types import ASGIApp

from .connection import Connection, close_stalled
from .sockets import BACKLOG
from .tuning import spare_memory_work

DRAIN_SECONDS = 1


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """uvicorn would die by the signal, before the children and the socket were cleaned up."""
        return nullcontext()


async def accept(app: ASGIApp, sockets: list[socket.socket]) -> None:
    """Serve until cancelled, and then give open requests DRAIN_SECONDS to finish."""
    server = _Server(
        uvicorn.Config(
            app,
            http=Connection,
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
    watchdog = asyncio.create_task(close_stalled(server.server_state.connections))
    try:
        await server.serve(sockets)
    finally:
        watchdog.cancel()
        if server.started:
            # It gets a task of its own. Before Python 3.11.3, a timeout does not work in a cancelled task.
            await asyncio.create_task(server.shutdown())
        if cancelled := server.server_state.tasks:
            await asyncio.wait(cancelled, timeout=DRAIN_SECONDS)
