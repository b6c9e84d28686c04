"""The revisions of MCP, and the names that both sides of the router share.

Up to 2025-11-25, a client opens a session with a handshake, and a server may send it requests. From
2026-07-28 there is no session: each request carries its revision and its client's capabilities in `_meta`,
and a server that needs input says so in a result. Revisions are dates, so they compare as text.

Between revisions, a server's question becomes an input-required result or the reverse, a block that the
client does not know becomes text, and bare structured content becomes `{"result": value}`.
"""

from typing import NamedTuple

from ..version import VERSION

WITH_BATCHES = WITH_AUDIO = "2025-03-26"
WITH_LINKS = "2025-06-18"
LATEST_HANDSHAKE = WITH_TASKS = "2025-11-25"
HANDSHAKE_REVISIONS = ("2024-11-05", WITH_BATCHES, WITH_LINKS, LATEST_HANDSHAKE)
STATELESS = "2026-07-28"

IDENTITY = {"name": "woollama-reference", "version": VERSION}

# Keys of `_meta`.
REVISION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
RELATED_TASK = "io.modelcontextprotocol/related-task"

TASKS_EXTENSION = "io.modelcontextprotocol/tasks"
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


class ListKind(NamedTuple):
    """One of the four lists that a server may have."""

    method: str
    member: str
    """The member of the result that holds the entries."""
    key: str
    """The member of an entry that tells it from the others."""
    capability: str

    @property
    def changed(self) -> str:
        """The notification that announces a change."""
        return f"notifications/{self.capability}/list_changed"

    @property
    def filter(self) -> str:
        """The key with which `subscriptions/listen` asks for that notification."""
        return f"{self.capability}ListChanged"


TOOLS = ListKind("tools/list", "tools", "name", "tools")
PROMPTS = ListKind("prompts/list", "prompts", "name", "prompts")
RESOURCES = ListKind("resources/list", "resources", "uri", "resources")
TEMPLATES = ListKind("resources/templates/list", "resourceTemplates", "uriTemplate", "resources")
LISTS = (TOOLS, PROMPTS, RESOURCES, TEMPLATES)
