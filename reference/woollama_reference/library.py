"""The router as a library: the same loop, with no server."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from dataclasses import replace
from typing import Any

from . import effects
from .config import Recipe
from .dialects.chat import typed
from .engine import Engine, loop
from .engine.tools import ToolProvider
from .errors import InferenceError
from .lm import (
    Answer,
    CallDelta,
    Conversation,
    Done,
    GenParams,
    Reasoning,
    RunEvent,
    Text,
    ToolDefinition,
    User,
    collect,
    distinct_tools,
)
from .providers.registry import ModelRegistry

_DEFAULTS = GenParams()


async def complete(
    model_id: str,
    prompt: str | Conversation,
    *,
    params: GenParams = _DEFAULTS,
    tools: Sequence[ToolDefinition] = (),
    registry: ModelRegistry | None = None,
) -> Answer:
    """Run one turn of `provider/model`. Calls to `tools` come back in the answer, for you to run."""
    async with _opened(registry) as models:
        whole = replace(params, stream=False)
        return await collect(
            loop.run(models.model(model_id), _conversation(prompt), whole, distinct_tools(tools))
        )


async def complete_stream(
    model_id: str,
    prompt: str | Conversation,
    *,
    params: GenParams = _DEFAULTS,
    registry: ModelRegistry | None = None,
) -> AsyncGenerator[str]:
    """Yield the text of one turn as it arrives. Raise if it is cut short by any limit but your own."""
    async with (
        _opened(registry) as models,
        aclosing(loop.run(models.model(model_id), _conversation(prompt), params, ())) as events,
    ):
        async for event in events:
            if isinstance(event, Text) and event.kind != "reasoning":
                yield event.text
            elif isinstance(event, Done) and _is_cut_unasked(event, params):
                raise InferenceError("upstream_error", f"the answer was cut short: {event.finish}")


async def orchestrate(
    recipe: str | Recipe,
    prompt: str | Conversation,
    tools: ToolProvider,
    *,
    params: GenParams = _DEFAULTS,
    variables: Mapping[str, Any] | None = None,
    registry: ModelRegistry | None = None,
) -> Answer:
    """Run a recipe, or the one of that name in recipes.toml, to its answer."""
    whole = replace(params, stream=False, detailed=True)
    return await collect(
        orchestrate_events(recipe, prompt, tools, params=whole, variables=variables, registry=registry)
    )


async def orchestrate_events(
    recipe: str | Recipe,
    prompt: str | Conversation,
    tools: ToolProvider,
    *,
    params: GenParams = _DEFAULTS,
    variables: Mapping[str, Any] | None = None,
    registry: ModelRegistry | None = None,
) -> AsyncGenerator[RunEvent]:
    """Run a recipe as `orchestrate` does, and yield its text and tool calls as they happen."""
    async with _opened(registry) as models:
        effects.watch()  # So that no fallback runs a tool again.
        engine = Engine(models, tools)
        recipe = engine.recipe(recipe) if isinstance(recipe, str) else recipe
        async with aclosing(engine.recipe_events(recipe, _conversation(prompt), params, variables)) as events:
            async for event in events:
                if params.detailed or not isinstance(event, CallDelta | Reasoning):
                    yield event


def _is_cut_unasked(done: Done, params: GenParams) -> bool:
    return done.finish == "content_filter" or (done.finish == "length" and typed(params).max_tokens is None)


def _opened(registry: ModelRegistry | None) -> AbstractAsyncContextManager[ModelRegistry]:
    return nullcontext(registry) if registry else ModelRegistry()


def _conversation(prompt: str | Conversation) -> Conversation:
    return [User(prompt)] if isinstance(prompt, str) else prompt
