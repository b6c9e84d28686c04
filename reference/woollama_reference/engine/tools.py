"""The seam between the loop and whatever runs tools. Tools are named `server.tool` here."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol

from .. import effects
from ..errors import InferenceError
from ..lm import LmError, ToolCall, ToolDefinition, ToolOutput


class ToolProvider(Protocol):
    async def describe(self, name: str) -> ToolDefinition | None:
        """Return the tool's definition, or None if its server has no such tool.

        Raises InferenceError when that cannot be known, because the server is down.
        """

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolOutput:
        """Run the tool. A failure or a timeout is an output too, since the model must hear of it."""


@lru_cache(maxsize=16384)
def wire_name(server: str, tool: str) -> str:
    """Make the name that models and MCP clients see. It is valid for OpenAI, and no two tools share one."""
    name = f"mcp__{server}__{tool}"
    if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) and "__" not in f"{server}_":
        return name
    digest = hashlib.sha256(repr((server, tool)).encode()).hexdigest()[:16]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:47]}_{digest}"


class AllowedTools:
    """Holds a recipe to its list of tools: only what `offer` returned can be run."""

    def __init__(self, provider: ToolProvider, allowed: Sequence[str]) -> None:
        self._provider = provider
        self._allowed = allowed
        self._offered: dict[str, str] = {}

    async def offer(self) -> list[ToolDefinition]:
        """Describe the tools for a model. Raise if one is missing, or the model would answer without it."""
        definitions = []
        for name in dict.fromkeys(self._allowed):
            if not (tool := await self._provider.describe(name)):
                advice = "name each tool in full" if "*" in name else "GET /v1/tools lists those there are"
                message = f"the recipe lists the tool {name!r}, which no server in mcp.json offers; {advice}"
                raise InferenceError("invalid_request_error", message)
            shown = wire_name(*name.split(".", 1))
            definitions.append(ToolDefinition(shown, tool.description, tool.parameters, tool.strict))
            self._offered[shown] = name
        return definitions

    async def run(self, call: ToolCall) -> ToolOutput:
        """Run a call. Whatever goes wrong becomes its output, so that the model can try another way."""
        if call.name not in self._offered:
            offered = ", ".join(sorted(self._offered)) or "none"
            return ToolOutput(
                f"the tool {call.name!r} is not permitted; the permitted ones are: {offered}", True
            )
        try:
            arguments = call.parse()
        except LmError as error:
            return ToolOutput(f"the tool was not run, because {error}: {call.arguments[:1000]}", True)
        effects.record()
        try:
            return await self._provider.call(self._offered[call.name], arguments)
        except Exception as error:
            return ToolOutput(f"{type(error).__name__}: {error}", True)
