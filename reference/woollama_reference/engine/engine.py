"""Resolves a model id, direct or `woollama/<recipe>`, and starts the loop on it."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any

from ..config import Recipe
from ..errors import InferenceError, invalid
from ..lm import Conversation, GenParams, System, ToolDefinition
from ..providers.claude import model as claude_code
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
            message = f"unknown recipe {name[:200]!r}; recipes.toml has: {', '.join(self.recipes)[:2000]}"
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
        toolbox, params = Toolbox(self.tools, recipe.tools), overlay(decode_params(recipe.params), params)
        if prompt := render(recipe, variables):
            conversation = [System(prompt), *conversation]
        provider, _, name = recipe.inferencer.partition("/")
        if provider == claude_code.PROVIDER:  # It runs the tools itself.
            model = claude_code.ClaudeCode(self.models.settings, name, toolbox if recipe.tools else None)
            return loop.run(model, conversation, params, ())
        params = overlay(self.models.defaults(recipe), params)
        return loop.run(self.models.model(recipe.inferencer), conversation, params, toolbox)
