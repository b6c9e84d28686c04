"""The `chat` tool, which runs a recipe for an MCP client."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from itertools import count
from typing import Any

from msgspec import Struct

from ... import effects
from ...dialects.chat import decode_messages
from ...engine import RECIPE_PREFIX, Engine
from ...errors import InferenceError, checked, invalid
from ...lm import Answer, GenParams, RunEvent, ToolFinished, ToolStarted, collect
from ...mcp_protocol.messages import Fields, member
from ..http.replies import explained
from .client import Request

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


async def call(engine: Engine, request: Request) -> Fields:
    """Run a recipe. A failure is a result too, so that the model that called `chat` can read it."""
    tools_run: list[str] = []
    effects.watch_unless_watched()
    try:
        answer = await _run(engine, request, tools_run)
    except Exception as error:
        problem = (error if isinstance(error, InferenceError) else explained(error)).message
        if effects.has_happened():
            names = ", ".join(dict.fromkeys(tools_run)) or "its tools"  # Claude Code reports none.
            problem += f"\nDo not call `chat` again: it would run {names} again."
        return failure(problem)
    text = "\n\n".join(filter(None, (answer.text, answer.refusal)))
    if answer.finish in ("length", "content_filter"):
        # A client reads either the text or the structured content, so both must say it.
        text += f"\n\n[the answer was cut short: {answer.finish}]"
    return {"content": [{"type": "text", "text": text}], "structuredContent": {"result": text}}


def failure(problem: str) -> Fields:
    return {"content": [{"type": "text", "text": problem}], "isError": True}


async def _run(engine: Engine, request: Request, tools_run: list[str]) -> Answer:
    asked = checked(member(request.params, "arguments", dict) or {}, _Arguments, "arguments")
    if not (name := asked.recipe or (asked.model or "").removeprefix(RECIPE_PREFIX)):
        raise invalid("recipe", f"is required, and is one of: {', '.join(engine.recipes)}")
    recipe, conversation = engine.recipe(name), decode_messages(asked.messages)
    async with aclosing(
        engine.recipe_events(recipe, conversation, GenParams(stream=False), asked.variables)
    ) as run:
        return await collect(_reported(run, request, tools_run))


async def _reported(
    run: AsyncIterator[RunEvent], request: Request, tools_run: list[str]
) -> AsyncIterator[RunEvent]:
    """Pass a run's events on, and report each tool call as progress."""
    steps = count(1)
    async for event in run:
        if isinstance(event, ToolStarted | ToolFinished):
            if isinstance(event, ToolStarted):
                tools_run.append(event.call.name)
                stage = "started"
            else:
                stage = "failed" if event.output.is_error else "finished"
            progress = {"progress": next(steps), "message": f"{event.call.name} {stage}"}
            request.notify("notifications/progress", progress)
        yield event
