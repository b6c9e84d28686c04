"""Which backend owns the conversations of which model."""

from collections.abc import Mapping

from ..downstream import ToolServers
from ..engine import Engine
from .backend import ConversationBackend

ANY_OTHER = "*"


def backends(engine: Engine, servers: ToolServers) -> Mapping[str, ConversationBackend]:
    """By the part of a model id before its first slash."""
    by_prefix: dict[str, ConversationBackend] = {}
    return by_prefix
