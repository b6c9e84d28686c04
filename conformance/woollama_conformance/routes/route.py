"""The ways through a gateway: a client's dialect, perhaps a recipe, and a provider's dialect."""

import tomllib
from collections.abc import Set
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from woollama_fixtures.dialects import ENDPOINTS

from ..dialects import CLIENT_DIALECTS

_LIMITS = tomllib.loads(Path(__file__).with_name("limits.toml").read_text(encoding="utf-8"))


@cache
def _lacks(name: str) -> frozenset[str]:
    return frozenset(_LIMITS["lacks"].get(name, ()))


@dataclass(frozen=True)
class Route:
    client: str
    provider: str
    recipe: bool = False

    def __str__(self) -> str:
        return ">".join([self.client, *(["recipe"] if self.recipe else []), self.provider])

    @property
    def may_relay(self) -> bool:
        """Tell whether a gateway can pass the provider's bytes on without reading them."""
        return self.client == self.provider and not self.recipe

    @property
    def features(self) -> set[str]:
        """Return what a target must claim for a case to run on this route."""
        return {f"client.{self.client}", f"provider.{self.provider}"} | (
            {"recipes"} if self.recipe else set()
        )

    def extra_features(self, traits: Set[str]) -> set[str]:
        """Return what a target with woollama's config must claim as well, for a case with these traits."""
        features = self.features
        rows = [row for feature, row in _LIMITS["beyond_woollama"].items() if feature in features]
        return {row["extra"] for row in rows if traits & set(row["traits"])}

    def can_ask(self, traits: Set[str]) -> bool:
        """Say whether the client's dialect can express a prompt with these traits."""
        return not traits & _lacks(self.client)

    def can_deliver(self, traits: Set[str]) -> bool:
        """Say whether the provider's dialect can express a prompt with these traits."""
        return not traits & _lacks(self.provider)

    def can_answer(self, traits: Set[str]) -> bool:
        """Say whether a turn with these traits can come from the provider and reach the client."""
        meaning = traits - {"event_framing", "chat_quirks"}
        unreachable = _lacks(self.client) | (_lacks("recipe") if self.recipe else set())
        return not (traits & _lacks(self.provider) or meaning & unreachable)


_PAIRS = [
    Route(client, provider)
    for client in CLIENT_DIALECTS
    for provider, endpoint in ENDPOINTS.items()
    if endpoint.service is None
]
# A recipe turns each side into its own form, so it does not need every pair.
ROUTES = _PAIRS + [Route(r.client, r.provider, True) for r in _PAIRS if "chat" in (r.client, r.provider)]
