"""Checks everything that an MCP server sends to one client against what that client asked."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from . import schema
from .violation import Violation

ENVELOPE, SHAPE, STATELESS_SHAPE = "MCP-1", "MCP-2", "MCPX-1"
PROGRESS_TOKEN, PROGRESS_RISES, UNDECLARED = "MCP-27", "MCP-28", "RELAY-22"
HANDSHAKE, STATELESS = "2025-11-25", "2026-07-28"
BATCHING = "2025-03-26"
"""The one revision in which a message may be an array of messages."""

RESULTS = {
    "initialize": "mcp_initialize",
    "server/discover": "mcp_discover",
    "tools/list": "mcp_tool_list",
    "tools/call": "mcp_tool_result",
    "prompts/list": "mcp_prompt_list",
    "prompts/get": "mcp_prompt",
    "resources/list": "mcp_resource_list",
    "resources/templates/list": "mcp_template_list",
    "resources/read": "mcp_resource",
    "completion/complete": "mcp_completion",
}
CACHEABLE = ("server/discover", "resources/read", *(method for method in RESULTS if method.endswith("/list")))
CLIENT_METHODS = ("elicitation/create", "sampling/createMessage", "roots/list")
CLIENT_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"


class Dialogue:
    def __init__(self, revision: str) -> None:
        self._stateless = revision == STATELESS
        # Ids and tokens are kept as JSON, so that 1, 1.0, true and "1" all differ.
        self._open: dict[str, tuple[str, str]] = {}
        """The method and the progress token of each request that has no response yet."""
        self._progress: dict[str, float] = {}
        self._as_tasks: set[str] = set()
        """The ids of the calls that asked for a task, which then takes the place of the tool's result."""
        self._declared: set[str] = set()

    def sent(self, message: Mapping[str, Any]) -> None:
        if "id" in message:
            params = message.get("params", {})
            meta = params.get("_meta", {})
            self._declared.update(params.get("capabilities", ()), meta.get(CLIENT_CAPABILITIES, ()))
            if "task" in params:
                self._as_tasks.add(json.dumps(message["id"]))
            token = json.dumps(meta.get("progressToken"))
            self._open[json.dumps(message["id"])] = message["method"], token
            self._progress[token] = float("-inf")

    def received(self, message: Any) -> Iterator[Violation]:
        if flaws := [Violation(ENVELOPE, flaw) for flaw in schema.flaws("mcp_message", message)]:
            yield from flaws
        elif "method" not in message:
            yield from self._response(message)
        elif message["method"] == "notifications/progress":
            yield from self._progress_report(message.get("params", {}))
        else:
            yield from self._asks(message["method"])

    def _asks(self, method: object) -> Iterator[Violation]:
        if method in CLIENT_METHODS and str(method).partition("/")[0] not in self._declared:
            yield Violation(UNDECLARED, f"{method} goes to a client that has not declared it")

    def _response(self, message: Mapping[str, Any]) -> Iterator[Violation]:
        if ("result" in message) == ("error" in message):
            yield Violation(ENVELOPE, "a response has both a result and an error, or neither")
        if message.get("id") is None and "error" in message:
            return  # The router could not tell which request it was refusing.
        method, token = self._open.pop(json.dumps(message.get("id")), ("", ""))
        # The progress of a task goes on after the response that has announced the task.
        if json.dumps(message.get("id")) not in self._as_tasks:
            self._progress.pop(token, None)
        if not method:
            yield Violation(ENVELOPE, "a response's id is not that of an open request")
        elif "result" in message and method in RESULTS:
            is_task = json.dumps(message["id"]) in self._as_tasks and "task" in message["result"]
            if not is_task:
                yield from self._result(method, message["result"])

    def _result(self, method: str, result: Mapping[str, Any]) -> Iterator[Violation]:
        if self._stateless and result.get("resultType") == "task":
            return
        if self._stateless and result.get("resultType") == "input_required":
            requests = result.get("inputRequests")
            for request in requests.values() if isinstance(requests, dict) else ():
                yield from self._asks(isinstance(request, dict) and request.get("method"))
            return
        yield from (Violation(SHAPE, flaw) for flaw in schema.flaws(RESULTS[method], result))
        if self._stateless:
            owed = ["resultType", *(["ttlMs", "cacheScope"] if method in CACHEABLE else [])]
            yield from (
                Violation(STATELESS_SHAPE, f"{method} lacks {key}") for key in owed if key not in result
            )

    def _progress_report(self, params: Mapping[str, Any]) -> Iterator[Violation]:
        token, progress = json.dumps(params.get("progressToken")), params.get("progress")
        if token == "null" or token not in self._progress:
            yield Violation(PROGRESS_TOKEN, "a progress token is not that of an open request")
        elif not isinstance(progress, int | float) or progress <= self._progress[token]:
            yield Violation(PROGRESS_RISES, "progress does not rise")
        else:
            self._progress[token] = progress
