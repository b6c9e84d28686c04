"""Resolves a model id, direct or `woollama/<recipe>`, and starts the loop on it."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any

from ..config import Recipe
from ..errors import InferenceError, invalid
from ..lm import Conversation, GenParams, System, ToolDefinition
from ..providers.registry import ModelRegistry
from ..wire.chat import decode_params
from . import loop
from .events import RunEvent
from .recipes import overlay, render
from .tools import Toolbox, ToolProvider

RECIPE_PREFIX = "woollama/"


class Engine:
    def __init__(self, models: ModelRegistry, tools: ToolProvider) -> None:
        self.models = models
        self.tools = tools
        self.recipes = models.config.recipes

    def recipe(self, name: str) -> Recipe:
        if name not in self.recipes:
            message = f"unknown recipe {name[:200]!r}; GET /v1/models lists those in recipes.toml"
            raise InferenceError("not_found", message, param="model")
        return self.recipes[name]

    def check(self, model_id: str) -> None:
        """Raise now whatever InferenceError the id alone would cause later. No backend is called."""
        self.events(model_id, (), GenParams())

    def events(
        self,
        model_id: str,
        conversation: Conversation,
        params: GenParams,
        tools: Sequence[ToolDefinition] = (),
    ) -> AsyncGenerator[RunEvent]:
        """Nothing starts until the first event is asked for. Closing the generator stops the work."""
        if not model_id.startswith(RECIPE_PREFIX):
            return loop.run(self.models.model(model_id), conversation, params, tools)
        recipe = self.recipe(model_id.removeprefix(RECIPE_PREFIX))
        if tools:
            raise invalid("tools", "cannot be added to a recipe, which runs its own; name a provider's model")
        return self.recipe_events(recipe, conversation, params)

    def recipe_events(
        self,
        recipe: Recipe,
        conversation: Conversation,
        params: GenParams,
        variables: Mapping[str, Any] | None = None,
    ) -> AsyncGenerator[RunEvent]:
        model, tools, defaults = self.models.executor(recipe, Toolbox(self.tools, recipe.tools))
        params = overlay(overlay(defaults, decode_params(recipe.params)), params)
        if prompt := render(recipe, variables):
            conversation = [System(prompt), *conversation]
        return loop.run(model, conversation, params, Toolbox(self.tools, tools))
