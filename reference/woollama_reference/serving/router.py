"""Puts the parts together, and serves them until a signal arrives."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from ..config import Config, ConfigError, Settings, is_loopback
from ..conversations.backends import configured_store
from ..conversations.conversations import Conversations
from ..downstream import ToolServers
from ..engine import Engine
from ..providers.registry import ModelRegistry
from ..surfaces import messages, models, patterns, tools
from ..surfaces.http.app import application
from ..surfaces.mcp.route import McpRoute
from ..surfaces.openai import chat, conversations, responses
from .http_server import accept
from .logs import RequestLog, say
from .reloading import reload_on
from .signals import run_until_stopped
from .sockets import address, listening
from .tuning import allow_many_connections, spare_memory_work


def serve_http(config: Config, settings: Settings) -> None:
    if not settings.token and not is_loopback(settings.host):
        raise ConfigError(f"{settings.host} is not a loopback address, so WOOLLAMA_TOKEN must be set")
    allow_many_connections()
    run_until_stopped(partial(_http, config, settings))


def serve_stdio(config: Config, settings: Settings) -> None:
    run_until_stopped(partial(_stdio, config, settings))


@asynccontextmanager
async def _parts(
    config: Config, settings: Settings, sighup: asyncio.Event
) -> AsyncIterator[tuple[Engine, ToolServers]]:
    async with ModelRegistry(config, settings) as registry, ToolServers(config.servers, settings) as servers:
        engine = Engine(registry, servers)
        reloading = asyncio.create_task(reload_on(sighup, engine, servers))
        try:
            yield engine, servers
        finally:
            reloading.cancel()


async def _http(config: Config, settings: Settings, sighup: asyncio.Event) -> None:
    with listening(settings) as sockets:
        await _serve_on(sockets, config, settings, sighup)


async def _serve_on(
    sockets: list[socket.socket], config: Config, settings: Settings, sighup: asyncio.Event
) -> None:
    async with (
        _parts(config, settings, sighup) as (engine, servers),
        Conversations(engine, configured_store(engine, servers)) as state,
        McpRoute(engine, servers) as mcp,
    ):
        routes = [
            *chat.routes(engine),
            *responses.routes(engine, state),
            *conversations.routes(state),
            *messages.routes(engine),
            *models.routes(engine),
            *patterns.routes(engine),
            *tools.routes(servers),
            *mcp.routes,
        ]
        app = application(routes, settings)
        _announce(engine, sockets)
        await accept(RequestLog(app) if settings.request_log else app, sockets)


async def _stdio(config: Config, settings: Settings, sighup: asyncio.Event) -> None:
    from ..surfaces.mcp.stdio import over_stdio

    async with _parts(config, settings, sighup) as (engine, servers):
        spare_memory_work()
        await over_stdio(engine, servers)


def _announce(engine: Engine, sockets: list[socket.socket]) -> None:
    config = engine.models.config
    providers = (
        name if provider.has_key else f"{name} (needs {provider.inferencer.api_key_env})"
        for name, provider in engine.models.providers.items()
    )
    say(f"listening on http://{address(sockets[0])}/v1, with MCP at /mcp")
    for unix in sockets[1:]:
        say(f"listening on {address(unix)}")
    say(f"providers: {', '.join(providers)}")
    say(f"recipes: {', '.join(config.recipes) or 'none'}")
    say(f"tool servers: {', '.join(config.servers) or 'none'}")
