"""Resolves a model id, direct or `woollama/<recipe>`, and starts the loop on it."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..config import Config, Recipe
from ..dialects.chat import decode_params, encode_settings, typed
from ..errors import InferenceError, invalid
from ..lm import Conversation, GenParams, RunEvent, System, ToolDefinition
from ..providers.claude import model as claude_code
from ..providers.fallbacks import first_to_answer
from ..providers.registry import ModelRegistry
from . import loop
from .recipes import overlay, render
from .tools import AllowedTools, ToolProvider

RECIPE_PREFIX = "woollama/"
_DEFAULTS = GenParams()


class Engine:
    def __init__(self, models: ModelRegistry, tools: ToolProvider) -> None:
        self.models = models
        self.tools = tools

    @property
    def recipes(self) -> Mapping[str, Recipe]:
        return self.models.config.recipes

    def reload(self, config: Config) -> None:
        """Use other recipes and providers from now on. Running requests keep those that they have."""
        self.models.reload(config)

    def recipe(self, name: str) -> Recipe:
        if name not in self.recipes:
            message = f"unknown recipe {name[:200]!r}; recipes.toml has: {', '.join(self.recipes)[:2000]}"
            raise InferenceError("not_found", message, param="model")
        return self.recipes[name]

    def has_own_tools(self, model_id: str) -> bool:
        """Tell whether the id names a recipe that runs tools."""
        name = model_id.removeprefix(RECIPE_PREFIX)
        return name != model_id and name in self.recipes and bool(self.recipes[name].tools)

    def check(self, model_id: str) -> None:
        """Raise now whatever InferenceError the id alone would cause later. No provider is called."""
        self.events(model_id, (), _DEFAULTS)

    def events(
        self,
        model_id: str,
        conversation: Conversation,
        params: GenParams,
        tools: Sequence[ToolDefinition] = (),
    ) -> AsyncGenerator[RunEvent]:
        """Run a model or a recipe. It starts when the first event is asked for, and stops when closed.

        A model's fallbacks are for the caller to try, since any of them may be relayed instead.
        """
        if not model_id.startswith(RECIPE_PREFIX):
            return loop.run(self.models.model(model_id), conversation, params, tools)
        recipe = self.recipe(model_id.removeprefix(RECIPE_PREFIX))
        return self.recipe_events(recipe, conversation, params, tools=tools)

    def recipe_events(
        self,
        recipe: Recipe,
        conversation: Conversation,
        params: GenParams,
        variables: Mapping[str, Any] | None = None,
        tools: Sequence[ToolDefinition] = (),
    ) -> AsyncGenerator[RunEvent]:
        """Run a recipe. One that has no tools of its own accepts the client's, whose calls end the run."""
        if tools and recipe.tools:
            raise invalid("tools", "cannot be added to a recipe that runs tools of its own")
        params = overlay(decode_params(recipe.params), typed(params))
        if prompt := render(recipe, variables):
            conversation = [System(prompt), *conversation]
        first, *others = self.models.candidates(recipe.inferencer)
        return first_to_answer(
            [first, *(others if recipe.fallbacks is None else recipe.fallbacks)],
            lambda model_id: self._run_on(model_id, conversation, params, tools, recipe.tools),
        )

    def _run_on(
        self,
        model_id: str,
        conversation: Conversation,
        params: GenParams,
        tools: Sequence[ToolDefinition],
        allowed: Sequence[str],
    ) -> AsyncGenerator[RunEvent]:
        """Run a recipe's loop on one model, with the default settings of that model's provider."""
        toolbox = AllowedTools(self.tools, allowed)
        prefix, _, name = model_id.partition("/")
        if prefix == claude_code.PROVIDER:  # It runs the recipe's tools itself.
            model = claude_code.ClaudeCode(self.models.settings, name, toolbox if allowed else None)
            return loop.run(model, conversation, params, tools)
        if prefix in self.models.added:
            # The library's manual promises a user's own model these settings in `extra`.
            params = replace(params, extra={**params.extra, **encode_settings(params)})
        elif provider := self.models.providers.get(prefix):
            params = overlay(decode_params(provider.inferencer.extra_body), params)
        else:
            message = f"the recipe's provider {prefix!r} is unknown; add it to inferencers.toml"
            raise InferenceError("not_implemented", message)
        return loop.run(self.models.model(model_id), conversation, params, tools or toolbox)
