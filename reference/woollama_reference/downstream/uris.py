"""Decides which server a resource's URI belongs to.

A URI turns up in lists, in links and in plain text, so it is left unchanged wherever that is possible. It
belongs to the first server in mcp.json that lists it or has a template for it, or else to the first that
linked to it. If another server uses the same URI, clients see that one as `woollama://SERVER/URI`.
"""

import glob
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

from ..mcp_protocol.messages import UNREAD_OBJECT, Fields, member
from ..mcp_protocol.revisions import RESOURCES, TEMPLATES
from ..values import put_bounded
from .server import ToolServer

MOST_LINKS = 10_000
_QUALIFIED = re.compile(r"woollama://([^/]*)/(.*)", re.DOTALL)


class Uris:
    def __init__(self, servers: Mapping[str, ToolServer]) -> None:
        self._servers = servers
        self._linked_by: dict[str, str] = {}

    def resolve(self, uri: str) -> tuple[ToolServer | None, str]:
        """Return the server of a URI that a client gave, and the URI as that server knows it."""
        if (parts := _QUALIFIED.fullmatch(uri)) and (server := self._servers.get(unquote(parts[1]))):
            return server, parts[2]
        candidates = [server for server in self._servers.values() if server.has_resources]
        if len(candidates) == 1:
            return candidates[0], uri
        for server in candidates:
            if uri in server.lists[RESOURCES] or any(
                fnmatchcase(uri, _as_glob(template)) for template in server.lists[TEMPLATES]
            ):
                return server, uri
        return self._servers.get(self._linked_by.get(uri, "")), uri

    def public(self, server: ToolServer, uri: str) -> str:
        """Return the URI, or the template, by which a client reaches this one of this server."""
        owner, own = self.resolve(uri)
        if owner is None:
            put_bounded(self._linked_by, uri, server.name, MOST_LINKS)
        elif (owner, own) != (server, uri):
            return f"woollama://{quote(server.name, safe='')}/{uri}"
        return uri

    def publish(self, server: ToolServer, result: Fields) -> Fields:
        """Make each URI in a result lead back to the server that gave it."""
        if "result" in result and "taskId" in result:  # A stateless task has its result inside its state.
            result["result"] = self.publish(server, member(result, "result", UNREAD_OBJECT) or {})
        for name in ("content", "contents", "messages"):
            if name in result and b'"uri"' in bytes(result[name]):
                parts = member(result, name, list) or []
                changed = [self._publish_part(server, part) for part in parts]
                if changed != parts:
                    result[name] = changed
        return result

    def _publish_part(self, server: ToolServer, part: Any) -> Any:
        match part:
            case {"uri": str(uri)} if not uri.startswith("data:"):
                return part | {"uri": self.public(server, uri)}
            case {"resource": inner}:
                return part | {"resource": self._publish_part(server, inner)}
            case {"content": inner}:
                return part | {"content": self._publish_part(server, inner)}
        return part


@lru_cache(maxsize=4096)
def _as_glob(template: str) -> str:
    return "*".join(map(glob.escape, re.split(r"\{[^{}]*\}", template)))
