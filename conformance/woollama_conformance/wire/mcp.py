"""Everything an MCP server sends to one client, held against what that client asked."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from . import schema
from .violation import Violation

ENVELOPE, SHAPE, STATELESS_SHAPE = "MCP-1", "MCP-2", "MCPX-1"
HANDSHAKE, STATELESS = "2025-11-25", "2026-07-28"

RESULTS = {
    "initialize": "mcp_initialize",
    "server/discover": "mcp_discover",
    "tools/list": "mcp_tool_list",
    "tools/call": "mcp_tool_result",
    "prompts/list": "mcp_prompt_list",
    "prompts/get": "mcp_prompt",
}
CACHEABLE = ("server/discover", "tools/list", "prompts/list")


class Dialogue:
    def __init__(self, revision: str) -> None:
        self._stateless = revision == STATELESS
        # Ids and tokens are kept as JSON, so that 1, 1.0, true and "1" all differ.
        self._open: dict[str, tuple[str, str]] = {}
        """The method and the progress token of each request that has no response yet."""
        self._progress: dict[str, float] = {}

    def sent(self, message: Mapping[str, Any]) -> None:
        if "id" in message:
            token = json.dumps(message.get("params", {}).get("_meta", {}).get("progressToken"))
            self._open[json.dumps(message["id"])] = message["method"], token
            self._progress[token] = float("-inf")

    def received(self, message: Any) -> Iterator[Violation]:
        if flaws := [Violation(ENVELOPE, flaw) for flaw in schema.flaws("mcp_message", message)]:
            yield from flaws
        elif "method" not in message:
            yield from self._response(message)
        elif message["method"] == "notifications/progress":
            yield from self._progress_report(message.get("params", {}))

    def _response(self, message: Mapping[str, Any]) -> Iterator[Violation]:
        if ("result" in message) == ("error" in message):
            yield Violation(ENVELOPE, "a response has both a result and an error, or neither")
        if message.get("id") is None and "error" in message:
            return  # The router could not tell which request it was refusing.
        method, token = self._open.pop(json.dumps(message.get("id")), ("", ""))
        self._progress.pop(token, None)
        if not method:
            yield Violation(ENVELOPE, "a response's id is not that of an open request")
        elif "result" in message and method in RESULTS:
            yield from self._result(method, message["result"])

    def _result(self, method: str, result: Mapping[str, Any]) -> Iterator[Violation]:
        yield from (Violation(SHAPE, flaw) for flaw in schema.flaws(RESULTS[method], result))
        if self._stateless:
            owed = ["resultType", *(["ttlMs", "cacheScope"] if method in CACHEABLE else [])]
            yield from (
                Violation(STATELESS_SHAPE, f"{method} lacks {key}") for key in owed if key not in result
            )

    def _progress_report(self, params: Mapping[str, Any]) -> Iterator[Violation]:
        token, progress = json.dumps(params.get("progressToken")), params.get("progress")
        if token == "null" or token not in self._progress:
            yield Violation(SHAPE, "a progress token is not that of an open request")
        elif not isinstance(progress, int | float) or progress <= self._progress[token]:
            yield Violation(SHAPE, "progress does not rise")
        else:
            self._progress[token] = progress
