"""The seam between the loop and whatever runs tools. Tools are named `server.tool` here."""

import hashlib
import logging
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol

from .. import effects
from ..lm import LmError, ToolCall, ToolDefinition, ToolOutput

log = logging.getLogger(__name__)


class ToolProvider(Protocol):
    async def describe(self, name: str) -> ToolDefinition | None:
        """The tool's definition, or None if its server has no such tool.

        Raises InferenceError when that cannot be known, because the server is down.
        """

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolOutput:
        """Run the tool. A failure or a timeout is an output too, since the model must hear of it."""


@lru_cache(maxsize=16384)
def wire_name(server: str, tool: str) -> str:
    """The name that models and MCP clients see: valid for OpenAI, and distinct for distinct tools."""
    name = f"mcp__{server}__{tool}"
    if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) and "__" not in f"{server}_":
        return name
    digest = hashlib.sha256(repr((server, tool)).encode()).hexdigest()[:16]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:47]}_{digest}"


class Toolbox:
    """A recipe's allow-list. Only what `offer` returned can be run."""

    def __init__(self, provider: ToolProvider, allowed: Sequence[str]) -> None:
        self._provider = provider
        self._allowed = allowed
        self._offered: dict[str, str] = {}

    async def offer(self) -> list[ToolDefinition]:
        definitions = []
        for name in dict.fromkeys(self._allowed):
            if tool := await self._provider.describe(name):
                shown = wire_name(*name.split(".", 1))
                definitions.append(ToolDefinition(shown, tool.description, tool.parameters, tool.strict))
                self._offered[shown] = name
            else:
                log.warning("a recipe lists the tool %r, which no server offers", name)
        return definitions

    async def run(self, call: ToolCall) -> ToolOutput:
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
