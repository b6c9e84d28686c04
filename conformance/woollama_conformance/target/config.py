"""Builds the config files that a woollama-style router is given."""

import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import tomlkit

from woollama_fixtures.provider import Provider

from .fallbacks import Chain

KEY = "sk-canary-5f1e9c7a3b2d"
"""The key of the provider `fake`. It must reach that provider and nobody else."""

BUILT_IN_CLOUDS = ("anthropic", "openai", "groq", "together", "openrouter")

NAMED_DIALECTS = ("responses", "messages")
"""Each has a provider of its own, such as `fake-responses`."""

Table = Mapping[str, Mapping[str, Any]]


def model_id(kind: str, name: str) -> str:
    """Return a woollama-style router's id for a model of the fake provider."""
    if kind == "fallbacks":
        return f"{name}/{name}"
    provider = f"fake-{kind}" if kind in NAMED_DIALECTS else "ollama" if kind == "ollama" else "fake"
    return f"{provider}/{name}"


def recipe(inferencer: str = "fake/m", tools: Sequence[str] = (), **keys: Any) -> dict[str, Any]:
    return {"inferencer": inferencer, "system": "Be brief.", "tools": list(tools), **keys}


@dataclass(frozen=True)
class Config:
    providers: Table = field(default_factory=dict)
    """Merged into `fake` and the built-in providers.

    Each `base_url` defaults to a path on the fake provider.
    """
    recipes: Table = field(default_factory=lambda: {"plain": recipe()})
    servers: Table = field(default_factory=dict)
    store: object = None
    env: Mapping[str, str] = field(default_factory=dict)
    verbatim: Mapping[str, str] = field(default_factory=dict)
    """Files to write exactly as given, by name."""
    models: Sequence[str] = ()
    """More models of the chat provider, beside `m`. `router.model(name=...)` gives their public ids."""
    fallbacks: Sequence[Chain] = ()
    protocols: Table = field(default_factory=dict)
    """The tables of `[management_protocols]`."""

    @property
    def chain_keys(self) -> dict[str, str]:
        """Return the variables that hold the keys of the providers in `fallbacks`."""
        return {each.key_variable: each.key for chain in self.fallbacks for each in chain.upstreams}

    def files(self, provider: Provider, claimed: Set[str] = frozenset()) -> dict[str, str]:
        tables: dict[str, Mapping[str, Any]] = {name: {} for name in BUILT_IN_CLOUDS}
        tables["fake"] = {"api_key_env": "FAKE_API_KEY", "models": list(dict.fromkeys(["m", *self.models]))}
        # A router that does not claim a dialect may not know the key that asks for it.
        for dialect in NAMED_DIALECTS:
            if f"provider.{dialect}" in claimed:
                tables[f"fake-{dialect}"] = {"api_key_env": "FAKE_API_KEY", "dialect": dialect}
        for chain in self.fallbacks:
            tables |= chain.providers()
        for name, keys in self.providers.items():
            tables[name] = {**tables.get(name, {}), **keys}
        inferencers = {name: {"base_url": provider.base_url(name), **keys} for name, keys in tables.items()}
        store = {"conversationStore": self.store} if self.store else {}
        protocols = {"management_protocols": self.protocols} if self.protocols else {}
        return {
            "inferencers.toml": tomlkit.dumps({"inferencers": inferencers, **protocols}),
            "recipes.toml": tomlkit.dumps({"recipes": self.recipes}),
            "mcp.json": json.dumps({"mcpServers": self.servers, **store}, indent=2),
            **self.verbatim,
        }
