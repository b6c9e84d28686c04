"""Models that a gateway is to retry, or to replace by others when they fail."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Upstream:
    """Describes one model on a provider of its own. The provider has the same name as the model."""

    name: str
    base_url: str
    kind: str = "chat"
    timeout: float | None = None
    """Seconds after which the gateway is to give up on it."""

    @property
    def key(self) -> str:
        return f"sk-canary-{self.name}-0e4b7d"

    @property
    def key_variable(self) -> str:
        return f"{self.name}_API_KEY".upper().replace("-", "_")


@dataclass(frozen=True)
class Chain:
    """Describes a public model. `router.model("fallbacks", name)` gives its id."""

    upstreams: Sequence[Upstream]
    """They are tried in this order."""
    retries: int = 0
    """How many more times the first is tried. A chain has either retries or further upstreams."""

    @property
    def name(self) -> str:
        return self.upstreams[0].name

    def providers(self) -> dict[str, dict[str, Any]]:
        """Return the chain as tables of inferencers.toml."""
        tables: dict[str, dict[str, Any]] = {}
        for each in self.upstreams:
            table = tables[each.name] = {"base_url": each.base_url, "api_key_env": each.key_variable}
            table |= {"dialect": each.kind} | ({"timeout": each.timeout} if each.timeout else {})
        first, *others = [f"{each.name}/{each.name}" for each in self.upstreams]
        tables[self.name]["fallbacks"] = {self.name: [first] * self.retries + others}
        return tables

    def for_templates(self, id: str) -> dict[str, Any]:
        """Return the chain as the templates of a gateway file see it."""
        upstreams = [
            vars(each) | {"key": each.key, "key_env": each.key_variable, "root": each.base_url[: -len("/v1")]}
            for each in self.upstreams
        ]
        return {"id": id, "retries": self.retries, "upstreams": upstreams}
