"""The loop: ask the model, run the tools it calls, and ask again until it answers."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from ..errors import NO_RETRY, InferenceError
from ..lm import (
    ERROR_MARK,
    Assistant,
    CallDelta,
    Conversation,
    Done,
    GenParams,
    LanguageModel,
    LmError,
    Message,
    ModelDelta,
    RunEvent,
    Text,
    ToolCall,
    ToolDefinition,
    ToolFinished,
    ToolOutput,
    ToolResult,
    ToolStarted,
    Usage,
    User,
    content_of,
    parts_of,
    turn_parts,
)
from ..values import without
from .tools import AllowedTools

MAX_TURNS = 8
MAX_CHARACTERS = 32_000_000
"""The most that a model may say in one run. A Responses stream ends with four copies of that text."""
_CALLS = (ToolCall, CallDelta)


async def run(
    model: LanguageModel,
    conversation: Conversation,
    params: GenParams,
    tools: Sequence[ToolDefinition] | AllowedTools,
) -> AsyncGenerator[RunEvent]:
    """Run a model to its answer.

    Calls to AllowedTools are run here. Calls to plain definitions end the run, and the caller runs them.
    """
    toolbox, definitions = (tools, await tools.offer()) if isinstance(tools, AllowedTools) else (None, tools)
    if not params.detailed:
        params = replace(params, detailed=True)
    history = list(conversation)
    usage: Usage | None = None
    said = 0
    for turn in range(1, MAX_TURNS + 1):
        deltas: list[ModelDelta] = []
        try:
            async with model.generate(history, params, definitions) as stream:
                async for delta in stream:
                    if isinstance(delta, Text) and (said := said + len(delta.text)) > MAX_CHARACTERS:
                        raise LmError("too_long", f"the model said more than {MAX_CHARACTERS:,} characters")
                    if toolbox:
                        deltas.append(delta)
                    if not toolbox or not isinstance(delta, _CALLS):
                        yield delta
        except InferenceError as error:
            # Groq checks a call itself, and fails the request where others pass the broken call on.
            if not toolbox or error.details["code"] != "tool_use_failed" or deltas or turn == MAX_TURNS:
                raise
            history.append(User(f"{ERROR_MARK} Your last call was not run: {error.message}"))
            continue
        except LmError as error:
            raise InferenceError("upstream_error", error.message) from error
        outcome = stream.outcome
        if outcome.usage:
            usage = usage + outcome.usage if usage else outcome.usage
        calls = [delta for delta in deltas if isinstance(delta, ToolCall)]
        # A turn that was cut short may have meant more than it said, so none of its calls run.
        if not toolbox or not calls or outcome.finish in ("length", "content_filter"):
            yield Done(outcome.finish, usage, outcome.stop_sequence)
            return
        if turn == MAX_TURNS:
            break
        parts = [part.presentable() if isinstance(part, ToolCall) else part for part in turn_parts(deltas)]
        history.append(Assistant(parts, extra=outcome.extra))
        async with aclosing(_run_calls(toolbox, calls, history)) as events:
            async for event in events:
                yield event
        # A forced call has now been made. Forcing it again would never let the model answer.
        params = replace(params, tool_choice=None, extra=without(params.extra, "tool_choice"))
    message = f"max turns reached: the model was still calling tools after {MAX_TURNS} requests"
    raise InferenceError("server_error", message, headers=NO_RETRY)


async def _run_calls(
    toolbox: AllowedTools, calls: Sequence[ToolCall], history: list[Message]
) -> AsyncGenerator[ToolStarted | ToolFinished]:
    """Run one turn's calls side by side, and add their results to the history in the order of the calls."""
    for call in calls:
        yield ToolStarted(call)
    running = [asyncio.create_task(toolbox.run(call)) for call in calls]
    try:
        for call, task in zip(calls, running, strict=True):
            output = await task
            history.append(_result(call, output))
            yield ToolFinished(call, output)
    finally:
        for task in running:
            task.cancel()


def _result(call: ToolCall, output: ToolOutput) -> ToolResult:
    text = f"{ERROR_MARK} {output.text}".rstrip() if output.is_error else output.text
    content = content_of([*parts_of(text), *output.images])
    return ToolResult(call.id, call.name, content, is_error=output.is_error)
