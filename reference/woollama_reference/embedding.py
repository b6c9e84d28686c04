"""The router as a library: the same loop, with no server."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from dataclasses import replace
from typing import Any

from .config import Recipe
from .engine import Engine, loop
from .engine.events import Answer, RunEvent, collect
from .engine.tools import ToolProvider
from .lm import Conversation, GenParams, Text, ToolDefinition, User, distinct_tools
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
    """One turn of `provider/model`. Calls to `tools` come back in the answer, for you to run."""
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
    """The text of one turn, as it arrives."""
    async with (
        _opened(registry) as models,
        aclosing(loop.run(models.model(model_id), _conversation(prompt), params, ())) as events,
    ):
        async for event in events:
            if isinstance(event, Text) and event.kind != "reasoning":
                yield event.text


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
    whole = replace(params, stream=False)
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
    """Like `orchestrate`, reporting text and tool calls as they happen."""
    async with _opened(registry) as models:
        engine = Engine(models, tools)
        recipe = engine.recipe(recipe) if isinstance(recipe, str) else recipe
        async with aclosing(engine.recipe_events(recipe, _conversation(prompt), params, variables)) as events:
            async for event in events:
                yield event


def _opened(registry: ModelRegistry | None) -> AbstractAsyncContextManager[ModelRegistry]:
    return nullcontext(registry) if registry else ModelRegistry()


def _conversation(prompt: str | Conversation) -> Conversation:
    return [User(prompt)] if isinstance(prompt, str) else prompt
