"""Reads the config files again on SIGHUP. Either all three take effect, or none does."""

import asyncio
import logging

from ..config import Config, ConfigError, McpStore, load_config
from ..downstream import ToolServers
from ..engine import Engine

log = logging.getLogger(__name__)


async def reload_on(sighup: asyncio.Event, engine: Engine, servers: ToolServers) -> None:
    while await sighup.wait():
        sighup.clear()
        try:
            config = await asyncio.to_thread(load_config, engine.models.settings)
            _check_same_store(engine.models.config, config)
        except (ConfigError, OSError) as error:
            log.error("the config was not reloaded, and the old one stays: %s", error)
            continue
        for warning in config.warnings:
            log.warning("%s", warning)
        engine.reload(config)
        await servers.reload(config.servers)
        log.info("the config was reloaded")


def _check_same_store(old: Config, new: Config) -> None:
    """Refuse another store, since a turn that is under way must be written where its history was read."""
    store = old.store
    if new.store != store or (
        isinstance(store, McpStore) and new.servers[store.server] != old.servers[store.server]
    ):
        raise ConfigError("mcp.json: a change to conversationStore or to its server needs a restart")
