"""Which backend owns the conversations of which model."""

from collections.abc import Mapping

from ...config import HttpStore
from ...downstream import ToolServers
from ...engine import Engine
from ..backend import ConversationBackend
from .claude_resume import ClaudeResume
from .managed_agents import ManagedAgents
from .stored import StoreBacked
from .stores import RestStore, ToolStore

ANY_OTHER = "*"


def backends(engine: Engine, servers: ToolServers) -> Mapping[str, ConversationBackend]:
    """By the part of a model id before its first slash."""
    by_prefix: dict[str, ConversationBackend] = {
        "claude-code": ClaudeResume(engine.models.settings),
        "claude-agent": ManagedAgents(engine.models.settings),
    }
    if isinstance(store := engine.models.config.store, HttpStore):
        by_prefix[ANY_OTHER] = StoreBacked(engine, RestStore(store.url, engine.models.settings))
    elif store:
        by_prefix[ANY_OTHER] = StoreBacked(engine, ToolStore(servers.servers[store.server]))
    return by_prefix
