"""The `chat` tool, which runs a recipe for an MCP client."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from itertools import count
from typing import Any

from msgspec import Struct

from ...downstream import OnProgress
from ...engine import RECIPE_PREFIX, Engine
from ...engine.events import RunEvent, ToolFinished, ToolStarted, collect
from ...errors import checked, invalid
from ...lm import GenParams
from ...values import Json
from ...wire.chat import decode_messages

LISTING = {
    "name": "chat",
    "description": "Run a recipe (a model, with a prompt and tools of its own) and return its answer. "
    "Each of this server's prompts is a recipe.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "messages": {
                "type": "array",
                "items": {"type": "object"},
                "description": 'OpenAI chat messages, such as {"role": "user", "content": "hi"}.',
            },
            "recipe": {"type": "string", "description": "The recipe's name."},
            "model": {"type": "string", "description": "woollama/<recipe>, in place of `recipe`."},
            "variables": {"type": "object", "description": "Values for the {{variables}} of its prompt."},
        },
        "required": ["messages"],
        "additionalProperties": False,
    },
    # The marker makes fastmcp's client hand its caller the bare string.
    "outputSchema": {
        "type": "object",
        "properties": {"result": {"type": "string"}},
        "required": ["result"],
        "x-fastmcp-wrap-result": True,
    },
}


class _Arguments(Struct, forbid_unknown_fields=True):
    messages: list[Any]
    recipe: str | None = None
    model: str | None = None
    variables: dict[str, Any] | None = None


async def call(engine: Engine, arguments: Json, on_progress: OnProgress | None) -> Json:
    asked = checked(arguments, _Arguments, "arguments")
    if not (name := asked.recipe or (asked.model or "").removeprefix(RECIPE_PREFIX)):
        raise invalid("recipe", f"is required, and is one of: {', '.join(engine.recipes)}")
    recipe, conversation = engine.recipe(name), decode_messages(asked.messages)
    async with aclosing(
        engine.recipe_events(recipe, conversation, GenParams(stream=False), asked.variables)
    ) as run:
        answer = await collect(_reported(run, on_progress) if on_progress else run)
    texts = [answer.text or answer.refusal]
    if answer.finish in ("length", "content_filter"):
        texts.append(f"[the answer was cut short: {answer.finish}]")
    return {
        "content": [{"type": "text", "text": text} for text in texts],
        "structuredContent": {"result": texts[0]},
    }


async def _reported(run: AsyncIterator[RunEvent], on_progress: OnProgress) -> AsyncIterator[RunEvent]:
    steps = count(1)
    async for event in run:
        if isinstance(event, ToolStarted):
            await on_progress(next(steps), None, f"{event.call.name} started")
        elif isinstance(event, ToolFinished):
            ending = "failed" if event.output.is_error else "finished"
            await on_progress(next(steps), None, f"{event.call.name} {ending}")
        yield event
