"""The loop: ask the model, run the tools it calls, and ask again until it answers."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from ..errors import NO_RETRY, InferenceError
from ..lm import (
    Assistant,
    Conversation,
    GenParams,
    LanguageModel,
    LmError,
    Text,
    ToolCall,
    ToolDefinition,
    ToolResult,
    Usage,
    joined,
)
from ..values import without
from .events import Done, RunEvent, ToolFinished, ToolStarted
from .tools import Toolbox

MAX_TURNS = 8
MAX_CHARACTERS = 32_000_000
"""Of one run. Surfaces keep what the model says, and a Responses stream ends with four copies of it."""


async def run(
    model: LanguageModel,
    conversation: Conversation,
    params: GenParams,
    tools: Sequence[ToolDefinition] | Toolbox,
) -> AsyncGenerator[RunEvent]:
    """The calls to a Toolbox are run here. Those to plain definitions end the run, and are the caller's."""
    toolbox, definitions = (tools, await tools.offer()) if isinstance(tools, Toolbox) else (None, tools)
    history = list(conversation)
    usage: Usage | None = None
    said = 0
    for turn in range(1, MAX_TURNS + 1):
        texts: list[Text] = []
        calls: list[ToolCall] = []
        try:
            async with model.generate(history, params, definitions) as stream:
                async for delta in stream:
                    if isinstance(delta, Text) and (said := said + len(delta.text)) > MAX_CHARACTERS:
                        raise LmError("too_long", f"the model said more than {MAX_CHARACTERS:,} characters")
                    if toolbox is None:
                        yield delta
                    elif isinstance(delta, Text):
                        texts.append(delta)
                        yield delta
                    else:
                        calls.append(delta)
        except InferenceError:
            raise
        except LmError as error:
            raise InferenceError("upstream_error", error.message) from error
        outcome = stream.outcome
        if outcome.usage:
            usage = usage + outcome.usage if usage else outcome.usage
        # A turn that was cut short may have meant more than it said, so none of its calls run.
        if toolbox is None or not calls or outcome.finish in ("length", "content_filter"):
            yield Done(outcome.finish, usage)
            return
        if turn == MAX_TURNS:
            break

        made = tuple(map(presentable, calls))
        history.append(Assistant(joined(texts), made, joined(texts, "reasoning"), outcome.extra))
        for call in calls:
            yield ToolStarted(call)
        running = [asyncio.create_task(toolbox.run(call)) for call in calls]
        try:
            for call, task in zip(calls, running, strict=True):
                output = await task
                text = f"[tool error] {output.text}".rstrip() if output.is_error else output.text
                history.append(ToolResult(call.id, call.name, text))
                yield ToolFinished(call, output)
        finally:
            for task in running:
                task.cancel()
        # A forced call has now been made. Forcing it again would never let the model answer.
        params = replace(params, extra=without(params.extra, "tool_choice"))
    message = f"max turns reached: the model was still calling tools after {MAX_TURNS} requests"
    raise InferenceError("server_error", message, headers=NO_RETRY)


def presentable(call: ToolCall) -> ToolCall:
    """Backends refuse a history with broken arguments. The call's result quotes them instead."""
    try:
        call.parse()
    except LmError:
        return replace(call, arguments="{}")
    return call
