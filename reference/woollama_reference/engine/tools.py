"""The seam between the loop and whatever runs tools. Tools are named `server.tool` here."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

from ..lm import ToolDefinition


@dataclass(frozen=True, slots=True)
class ToolOutput:
    text: str
    is_error: bool = False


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
