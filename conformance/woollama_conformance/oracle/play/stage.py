"""Turns a world into a sandbox's config, and changes it while the router runs."""

import signal
from dataclasses import replace

import tomli_w

from woollama_fixtures.agents import ManagedAgents
from woollama_fixtures.claude import Claude
from woollama_fixtures.device import CUSTOM_PROTOCOL
from woollama_fixtures.store import Store

from ...target import Config, Router, Sandbox, recipe
from ...target.devices import add_device
from ..configs import Files
from ..data import Json
from ..scenario import DEVICE_MODELS, DOWN, World
from . import staging
from .servers import STORE_SERVER as STORE_SERVER
from .servers import Servers
from .servers import note_of as note_of

RELOAD_MARK = "reloaded-"
"""A reload adds a recipe whose name has this prefix. Once the router lists it, the reload is done."""

_stages: dict[Sandbox, "Stage"] = {}


def set_up(world: World, sandbox: Sandbox) -> Config:
    """Prepare a sandbox's fakes for a world. With the world bound, this is a set-up like any other."""
    return stage_of(sandbox, world).config()


def stage_of(sandbox: Sandbox, world: World | None = None) -> "Stage":
    """Return a sandbox's stage. One that was set up without a world has the plain config."""
    if sandbox not in _stages:
        _stages[sandbox] = Stage(world or World(), sandbox)
        sandbox.cleanup.callback(_stages.pop, sandbox)
    return _stages[sandbox]


class Stage:
    """The fakes of one world. It lives as long as the sandbox, through restarts of the router."""

    def __init__(self, world: World, sandbox: Sandbox) -> None:
        self.first_world = self.world = world
        self.sandbox = sandbox
        self.store = sandbox.fake(Store) if world.store else None
        self.servers = Servers(world, sandbox, self.store)
        self.toolbox, self.results = self.servers.toolbox, self.servers.results
        self.claude = sandbox.fake(Claude) if world.executors else None
        self.agents = sandbox.fake(ManagedAgents) if world.executors else None
        self.is_warm = False
        """Whether the router has had the time to connect to its servers."""
        self._reloads = 0
        self._is_lent = False
        self._device_name = ""
        self._variables = staging.prepare(sandbox) if "extras.hardening" in sandbox.launch.claimed else {}
        self._pooled = {
            name: add_device(sandbox, name, **traits) | {"models": list(DEVICE_MODELS)}
            for name, traits in world.devices.items()
        }
        sandbox.provider.catalogues |= world.catalogues
        for name, text in world.patterns.items():
            (sandbox.mkdir(f"patterns/{name}") / "system.md").write_bytes(text.encode())

    def config(self, **more_recipes: Json) -> Config:
        world, env = self.world, self._variables | self.world.env | self.servers.env
        if self.sandbox.launch.gateway:
            return Config(servers=self.servers.entries)
        if self.claude and self.agents:
            env |= {"WOOLLAMA_CLAUDE_BIN": str(self.claude.program), "ANTHROPIC_BASE_URL": self.agents.url}
        store = {"type": "http", "url": self.store.url} if self.store and world.store == "rest" else None
        providers = world.providers | self._pooled
        # A reload may have removed a provider, and a fallback on it would be a mistake in the config.
        gone = self.first_world.providers.keys() - providers.keys()
        if fallbacks := {id: [id] for id in world.fallbacks if id.partition("/")[0] not in gone}:
            providers[DOWN] = {"fallbacks": fallbacks}
        protocols = {"custom": CUSTOM_PROTOCOL} if self._pooled else {}
        config = Config(providers, servers=self.servers.entries, env=env, protocols=protocols)
        recipes: Json = {"recipes": world.recipes | more_recipes or {"plain": recipe()}}
        if world.patterns:
            recipes["patterns"] = {"dir": str(self.sandbox.mkdir("patterns")), "default_inferencer": "fake/m"}
        return replace(
            config,
            store=STORE_SERVER if world.store == "mcp" else store,
            verbatim={"recipes.toml": tomli_w.dumps(recipes), **self.servers.files()},
        )

    def change_tools(self, world: World) -> None:
        """Let each server whose tools differ in this world offer them, and announce that."""
        self.servers.change_tools(self.world, world)
        self.world = world

    def reload(self, world: World, router: Router, server: str = "") -> None:
        """Write this world's config and have the router read it. `server` gets a new entry in mcp.json."""
        self.world, self._is_lent, mark = world, False, self._next_mark()
        self.servers.before_reload(world, server, mark)
        self.sandbox.configure(self.config(**{mark: recipe()}))
        self._signal_a_reload(router, mark)

    def lend(self, files: Files, router: Router) -> None:
        """Give the router an action's own providers and recipes, until `take_back`."""
        self._is_lent, mark = True, self._next_mark()
        inferencers, recipes = staging.documents(files, self.sandbox)
        recipes["recipes"] = recipes["recipes"] | {mark: recipe("ollama/m")}
        self.sandbox.write("inferencers.toml", tomli_w.dumps(inferencers))
        self.sandbox.write("recipes.toml", tomli_w.dumps(recipes))
        self._signal_a_reload(router, mark)

    def take_back(self, router: Router) -> None:
        """Give the router the world's config again, if it has an action's."""
        if self._is_lent:
            self.reload(self.world, router)

    def new_device_name(self) -> str:
        """Remove the last contest's device, and return a name that the router has never seen."""
        self.sandbox.provider.devices.pop(self._device_name, None)
        self._device_name = f"contested-{self._reloads}"
        return self._device_name

    def _next_mark(self) -> str:
        self._reloads += 1
        return f"{RELOAD_MARK}{self._reloads}"

    def _signal_a_reload(self, router: Router, mark: str) -> None:
        self.sandbox.processes[-1].send_signal(signal.SIGHUP)
        self.sandbox.poll("the reload", lambda: mark.encode() in router.get("/w1/patterns").body)

    def restart(self, router: Router, how: signal.Signals) -> None:
        """Stop the router and start it at the same address, so that its clients stay usable."""
        self.sandbox.processes[-1].stop(how)
        process = self.sandbox.spawn(env={"WOOLLAMA_ADDRESS": router.address})
        self.sandbox.connect(process, router.address)
        self.is_warm = False
