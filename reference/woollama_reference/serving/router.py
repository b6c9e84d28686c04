"""Puts the parts together, and serves them until a signal arrives."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import uvloop

from ..config import Config, ConfigError, Settings, is_loopback
from ..conversations.backends import backends
from ..conversations.conversations import Conversations
from ..downstream import ToolServers
from ..engine import Engine
from ..providers.registry import ModelRegistry
from ..surfaces import patterns, tools
from ..surfaces.http.app import application
from ..surfaces.mcp.route import McpRoute
from ..surfaces.openai import chat, conversations, models, responses
from .http_server import accept
from .logs import RequestLog, say
from .sockets import address, listening
from .tuning import allow_many_connections, spare_memory_work


def serve_http(config: Config, settings: Settings) -> None:
    if not settings.token and not is_loopback(settings.host):
        raise ConfigError(f"{settings.host} is not a loopback address, so WOOLLAMA_TOKEN must be set")
    allow_many_connections()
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
        await accept(RequestLog(app) if settings.request_log else app, sockets)


async def _stdio(config: Config, settings: Settings) -> None:
    from ..surfaces.mcp.server import over_stdio

    async with _parts(config, settings) as (engine, servers):
        spare_memory_work()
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


async def _until_signalled(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    for signum in (signal.SIGTERM, signal.SIGINT):
        # A second signal must not interrupt the clean-up, which is bounded anyway.
        asyncio.get_running_loop().add_signal_handler(signum, lambda: task.cancelling() or task.cancel())
    with suppress(asyncio.CancelledError):
        await task
