"""Sets up a world's MCP servers on the fake toolbox, and writes their entries of mcp.json."""

from collections.abc import Callable
from functools import partial
from typing import Any

from woollama_fixtures.store import Store
from woollama_fixtures.toolbox import Prompt, Resource, Tool, Toolbox
from woollama_fixtures.toolbox.script import as_json

from ...target import Sandbox
from ..data import Json
from ..mcp.fakes import Fakes
from ..revisions import STORE_SERVER as STORE_SERVER
from ..scenario import World
from ..scripts import call_key
from ..servers import Server

CAPABILITIES: Json = {"tools": {"listChanged": True}}
CATALOG_CAPABILITIES: Json = {
    "prompts": {},
    "resources": {"subscribe": True},
    "completions": {},
    "logging": {},
}
GREET: list[Json] = [{"name": "who", "description": "Whom to greet.", "required": True}, {"name": "tone"}]


def note_of(server: str) -> str:
    """Return the URI that a server gives to its resource `note`."""
    return f"note://{server}/note"


class Servers:
    def __init__(self, world: World, sandbox: Sandbox, store: Store | None) -> None:
        self.results: dict[str, list[Any]] = {}
        """What the tools and prompts do, by `call_key`. Arguments are unique, so order does not matter."""
        self.toolbox = sandbox.fake(Toolbox) if world.servers or world.store == "mcp" else None
        self.env: dict[str, str] = {}
        """The variables that the entries need in the router's environment."""
        self.entries = {name: self._serve(name, server) for name, server in world.servers.items()}
        self.upstreams = Fakes(world.upstreams, sandbox) if world.upstreams else None
        self.entries |= self.upstreams.entries() if self.upstreams else {}
        if self.toolbox and store and world.store == "mcp":
            self.entries[STORE_SERVER] = self.toolbox.serve(STORE_SERVER, store.tools)

    def files(self) -> dict[str, str]:
        """Return the files that are written to the config folder exactly as given, by name."""
        return {}

    def before_reload(self, world: World, server: str, mark: str) -> None:
        """Prepare the entries for this world. The entry of `server` changes, so that it is started again."""
        if entry := self.entries.get(server):
            entry["headers" if "url" in entry else "env"] = {"RELOAD": mark}

    def change_tools(self, before: World, after: World) -> None:
        """Let each server whose tools differ between two worlds offer the new ones, and announce that."""
        for name, server in after.servers.items():
            if self.toolbox and server != before.servers[name]:
                self.toolbox.change_tools(name, self._tools(name, server))

    def _serve(self, name: str, server: Server) -> Json:
        assert self.toolbox
        options: Json = {"capabilities": CAPABILITIES}
        if server.catalog:
            greet = Prompt("greet", GREET, partial(self._result, f"{name}.greet", _greeting))
            resources = [Resource("note", note_of(name)), Resource("day", f"day://{name}/{{day}}")]
            options = {"prompts": [greet], "resources": resources}
            options["capabilities"] = CAPABILITIES | CATALOG_CAPABILITIES
        if server.sessionless:
            declared = options["capabilities"].keys() - {"logging"}
            options |= {"sessionless": True, "capabilities": {kind: {} for kind in sorted(declared)}}
        options |= {"revision": server.revision, "page_size": server.page_size, "expendable": True}
        return self.toolbox.serve(name, self._tools(name, server), server.transport, **options)

    def _tools(self, name: str, server: Server) -> list[Tool]:
        return [
            Tool(tool, handler=partial(self._result, f"{name}.{tool}", as_json), fields=listing)
            for tool, listing in server.tools.items()
        ]

    def _result(self, target: str, usual: Callable[[Json], Any], arguments: Json) -> Any:
        return (*self.results.get(call_key(target, arguments), ()), usual(arguments))


def _greeting(arguments: Json) -> Json:
    return {"messages": [{"role": "user", "content": {"type": "text", "text": as_json(arguments)}}]}
