"""Servers of each transport and revision that offer the same things, and that cases may restart or edit."""

import json
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any

from woollama_fixtures import END
from woollama_fixtures.toolbox import Computed, Resource, Toolbox

from ...client.mcp import Json, McpClient
from ...target import Config, Router, Sandbox, recipe
from ...wire.mcp import STATELESS
from .. import configured, each, needs
from ..mcp.servers import serve_everything
from . import health_of

SERVERS: dict[str, Json] = {
    "near": {"transport": "stdio"},
    "far": {"transport": "http"},
    "modern": {"transport": "stdio", "revision": STATELESS},
    "remote": {"transport": "http", "revision": STATELESS},
    "older": {"transport": "sse"},
}
FOLDER = Resource("folder", "note://box/")


def lookalikes(sandbox: Sandbox) -> Config:
    toolbox, servers = sandbox.fake(Toolbox), {}
    for name, options in SERVERS.items():
        servers[name] = serve_everything(sandbox, name, expendable=True, **options)
        toolbox.servers[name].resources = [*toolbox.servers[name].resources, FOLDER]
    # A case scripts what these two methods do as `edited.on/initialize` and `edited.on/ping`.
    on = {method: repeat(_scripted(toolbox, f"on/{method}")) for method in ("initialize", "ping")}
    servers["edited"] = serve_everything(sandbox, "edited", expendable=True, on=on)
    recipes = {"secretive": recipe(tools=["edited.secret"]), "shifting": recipe(tools=["near.shifting"])}
    return Config(servers=servers, recipes=recipes)


def _scripted(toolbox: Toolbox, name: str) -> Computed:
    def outcome(_: Json) -> Any:
        script = toolbox.servers["edited"].scripts[name]
        steps = script.popleft() if script else ()
        toolbox.journal.wake()  # A case may be waiting for the script to be taken.
        return steps

    return Computed(outcome)


MARKS = [
    configured(lookalikes),
    needs("extras.mcp", "mcp.http", "mcp.clients", "mcp.aggregate", "mcp.translation", "mcp.changes"),
    needs("mcp.prompts", "mcp.resources", "mcp.upstream.http", "mcp.upstream.sse", "mcp.upstream.stateless"),
]
each_server = each("name", stdio="near", http="far", stateless_stdio="modern", stateless_http="remote")
each_server_with_a_session = each("name", stdio="near", http="far")


def end_the_older_stream(toolbox: Toolbox) -> None:
    """End the session of `older`. It is forgotten first, since the router may open the next one at once."""
    server = toolbox.http["older"]
    ended, server.sessions = server.sessions, {}
    for _, outbox in ended.values():
        outbox.put(END)


def restart(mcp: McpClient, toolbox: Toolbox, name: str) -> None:
    """End a server or its session, and wait until it answers again."""
    mcp.call(f"{name}.ping")
    launches = len(toolbox.launches(name))
    if name == "older":
        end_the_older_stream(toolbox)
        mcp.wait_for("a new session", lambda: toolbox.http[name].sessions)
    else:
        toolbox.kill(name)
    if launches:
        mcp.wait_for("a new process", lambda: len(toolbox.launches(name)) > launches)
    mcp.until("the server to answer again", lambda: not mcp.call(f"{name}.ping").failed)


def edit_servers(sandbox: Sandbox, router: Router, edit: Callable[[Json], Json]) -> Json:
    """Have the router read an mcp.json with other entries, and return those that it had before."""
    before: Json = json.loads((sandbox.config_dir / "mcp.json").read_text())["mcpServers"]
    sandbox.write("mcp.json", json.dumps({"mcpServers": edit(before)}))
    assert router.process
    router.process.popen.send_signal(signal.SIGHUP)
    return before


@contextmanager
def servers_edited(
    sandbox: Sandbox, router: Router, mcp: McpClient, edit: Callable[[Json], Json]
) -> Iterator[Json]:
    """Reload with other entries, and afterwards with the old ones, which it gives meanwhile."""
    for name in "near", "modern", "edited":
        mcp.tool(f"{name}.ping")
    before = edit_servers(sandbox, router, edit)
    try:
        yield before
    finally:
        # An entry that comes and goes shows when each reload is over.
        edit_servers(sandbox, router, lambda _: before | {"marker": {"command": "false"}})
        mcp.until("the reload", lambda: health_of(router, "marker"))
        edit_servers(sandbox, router, lambda _: before)
        mcp.until("the reload", lambda: not health_of(router, "marker"))
        mcp.until("the old entry to be in use", lambda: mcp.find("edited.secret"))


def changing(name: str, **keys: object) -> Callable[[Json], Json]:
    return lambda servers: servers | {name: servers[name] | keys}
