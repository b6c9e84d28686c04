"""Puts the parts together, and serves them until a signal arrives."""

import asyncio
import ctypes
import gc
import resource
import signal
import socket
from collections.abc import AsyncIterator, Coroutine
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from typing import Any

import uvicorn
import uvloop
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..config import Config, ConfigError, Settings, is_loopback
from ..conversations.conversations import Conversations
from ..conversations.routing import backends
from ..downstream import ToolServers
from ..engine import Engine
from ..providers.registry import ModelRegistry
from ..surfaces import chat, models, patterns, tools
from ..surfaces.app import application
from ..surfaces.mcp.route import McpRoute
from ..surfaces.responses import conversations, responses
from .logs import RequestLog, say
from .sockets import BACKLOG, address, listening

DRAIN_SECONDS = 1
MAX_OPEN_FILES = 65536
MAX_HEAD_BYTES = 1 << 20
KEPT_BYTES = 32 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def serve_http(config: Config, settings: Settings) -> None:
    if not settings.token and not is_loopback(settings.host):
        raise ConfigError(f"{settings.host} is not a loopback address, so WOOLLAMA_TOKEN must be set")
    _allow_many_connections()
    with listening(settings) as sockets:
        uvloop.run(_until_signalled(_http(config, settings, sockets)))


def serve_stdio(config: Config, settings: Settings) -> None:
    uvloop.run(_until_signalled(_stdio(config, settings)))


@asynccontextmanager
async def _parts(config: Config, settings: Settings) -> AsyncIterator[tuple[Engine, ToolServers]]:
    async with ModelRegistry(config, settings) as registry, ToolServers(config.servers, settings) as servers:
        yield Engine(registry, servers), servers


async def _http(config: Config, settings: Settings, sockets: list[socket.socket]) -> None:
    async with (
        _parts(config, settings) as (engine, servers),
        Conversations(settings.state_dir, backends(engine, servers)) as state,
        McpRoute(engine, servers) as mcp,
    ):
        routes = [
            *chat.routes(engine),
            *responses.routes(engine, state),
            *conversations.routes(state),
            *models.routes(engine),
            *patterns.routes(engine),
            *tools.routes(servers),
            *mcp.routes,
        ]
        app = application(routes, settings.token)
        _announce(engine, sockets)
        await _accept(RequestLog(app) if settings.request_log else app, sockets)


async def _stdio(config: Config, settings: Settings) -> None:
    from ..surfaces.mcp.server import over_stdio

    async with _parts(config, settings) as (engine, servers):
        _spare_memory_work()
        await over_stdio(engine, servers)


def _announce(engine: Engine, sockets: list[socket.socket]) -> None:
    config = engine.models.config
    providers = (
        name if backend.has_key else f"{name} (needs {backend.inferencer.api_key_env})"
        for name, backend in engine.models.backends.items()
    )
    say(f"listening on http://{address(sockets[0])}/v1, with MCP at /mcp")
    for unix in sockets[1:]:
        say(f"listening on {address(unix)}")
    say(f"providers: {', '.join(providers)}")
    say(f"recipes: {', '.join(config.recipes) or 'none'}")
    say(f"tool servers: {', '.join(config.servers) or 'none'}")


class _Http1(HttpToolsProtocol):
    """httptools takes a head of any length, and drops the body of a request that offers HTTP/2 (Java's)."""

    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        before = self.cycle
        in_body = before and before.more_body and not before.response_complete
        super().data_received(data if in_body else data.replace(b"\r\nUpgrade: h2c\r\n", b"\r\n", 1))
        in_head = self.cycle is before and (not before or before.scope is not self.scope)
        self._head_bytes = self._head_bytes + len(data) if in_head else 0
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The request's head is over the limit of {MAX_HEAD_BYTES >> 20} MiB.")


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """uvicorn would die by the signal, before the children and the socket were cleaned up."""
        return nullcontext()


async def _accept(app: ASGIApp, sockets: list[socket.socket]) -> None:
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
    _spare_memory_work()
    try:
        await server.serve(sockets)
    finally:
        if server.started:
            await server.shutdown()
        if cancelled := server.server_state.tasks:
            await asyncio.wait(cancelled, timeout=DRAIN_SECONDS)


async def _until_signalled(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    for signum in (signal.SIGTERM, signal.SIGINT):
        # A second signal must not interrupt the clean-up, which is bounded anyway.
        asyncio.get_running_loop().add_signal_handler(signum, lambda: task.cancelling() or task.cancel())
    with suppress(asyncio.CancelledError):
        await task


def _spare_memory_work() -> None:
    gc.freeze()  # What start-up made lives for ever, and need not be scanned again.
    gc.set_threshold(20_000)  # Most of what a request makes is then gone before a scan.
    # glibc gives each large buffer back at once, and faulting the next one in is half of its request's cost.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, KEPT_BYTES)
        mallopt(_M_MMAP_THRESHOLD, KEPT_BYTES // 2)


def _allow_many_connections() -> None:
    """A stream takes two descriptors, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
