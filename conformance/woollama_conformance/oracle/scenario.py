"""A scenario: a router's config, the actions to play on it, and what a saved one expects."""

from typing import Any, Literal, Self, TypeAlias

import msgspec
from msgspec import field
from msgspec.structs import replace

from ..contract import CLAUSES
from . import version1
from .actions import Change, Step
from .data import Data, Json, as_json
from .mcp.data import Upstream
from .servers import Server

StoreKind: TypeAlias = Literal["", "rest", "mcp"]

DEVICE_MODELS = ("a:1b", "b:1b", "org/c:1b")
DOWN = "down"
"""The name of a provider that always fails. The model `down/fake/m` falls back on `fake/m`, and so on."""


class World(Data):
    """A config, without the addresses of the fakes. The provider `fake` is always there."""

    providers: dict[str, Json] = field(default_factory=dict)
    recipes: dict[str, Json] = field(default_factory=dict)
    patterns: dict[str, str] = field(default_factory=dict)
    """The prompts in the folder of patterns, by name. They run on `fake/m`."""
    servers: dict[str, Server] = field(default_factory=dict)
    upstreams: dict[str, Upstream] = field(default_factory=dict)
    """The MCP servers of a world that tests a whole MCP gateway. Such a world has no `servers`."""
    store: StoreKind = ""
    catalogues: dict[str, list[str]] = field(default_factory=dict)
    """The models that each provider lists when it is asked."""
    env: dict[str, str] = field(default_factory=dict)
    executors: bool = False
    devices: dict[str, Json] = field(default_factory=dict)
    """Pooled chat providers, each with the `protocol`, `parallel` and `pool_max` of its device."""
    fallbacks: list[str] = field(default_factory=list)
    """The models that are fallbacks for a model of the provider `DOWN`."""

    def recipe(self, name: str | None) -> Json | None:
        if name in self.patterns and name not in self.recipes:
            return {"inferencer": "fake/m", "system": self.patterns[name]}
        return self.recipes.get(name or "")

    def tools(self) -> dict[str, Json]:
        """Return the listing of each tool, by `server.tool`."""
        servers = self.servers.items()
        return {f"{name}.{tool}": each for name, server in servers for tool, each in server.tools.items()}

    def dialect_of(self, model: str) -> str:
        """Name the dialect in which a router usually calls this model's provider."""
        provider = model.partition("/")[0]
        usual = "ollama" if provider == "ollama" else provider.partition("fake-")[2] or "chat"
        dialect = self.providers.get(provider, {}).get("dialect", usual)
        return str(dialect[0] if isinstance(dialect, list) else dialect)

    def after(self, change: Change) -> Self:
        servers = dict(self.servers)
        if change.what == "tool" and change.server in servers:
            tools = _changed(servers[change.server].tools, {change.tool: change.listing})
            servers[change.server] = replace(servers[change.server], tools=tools)
        if change.what != "reload":
            return replace(self, servers=servers)
        recipes = _changed(self.recipes, change.recipes)
        return replace(self, recipes=recipes, providers=_changed(self.providers, change.providers))


def _changed(tables: dict[str, Json], changes: dict[str, Json | None]) -> dict[str, Json]:
    return {name: table for name, table in {**tables, **changes}.items() if table is not None}


class Expectation(Data):
    """One thing that `replay` judges: a value in a step's observation, or a clause of the model."""

    step: int
    path: list[str | int] = field(default_factory=list)
    value: Any = None
    keeps: str = ""
    """The clause that the step must not break. `fault` narrows it to one of the model's faults."""
    fault: str = ""


class Scenario(Data, kw_only=True):
    version: Literal[2]
    clause: str
    needs: list[str] = field(default_factory=list)
    """The features that a target must claim for `replay` to play it."""
    world: World = field(default_factory=World)
    steps: list[Step]
    expected: list[Expectation] = field(default_factory=list)
    """With none, every step must satisfy the model."""

    def __post_init__(self) -> None:
        if self.clause not in CLAUSES:
            raise ValueError(f"there is no clause {self.clause!r}")
        if not self.steps or not all(0 <= each.step < len(self.steps) for each in self.expected):
            raise ValueError("it needs steps, and each expectation must name one of them, from 0")

    @classmethod
    def migrate(cls, content: Json) -> Self:
        return msgspec.convert(version1.scenario(content), cls)

    def __str__(self) -> str:
        """Write JSON with a line for each step, and the long config last."""
        lists: Json = {"steps": self.steps, "expected": self.expected}
        lines = [f'"{key}": {as_json(getattr(self, key))}' for key in ("version", "clause", "needs")]
        for key, rows in lists.items():
            lines.append(f'"{key}": [' + ",".join(f"\n    {as_json(row)}" for row in rows) + "\n  ]")
        return "{\n  " + ",\n  ".join([*lines, f'"world": {as_json(self.world)}']) + "\n}\n"
