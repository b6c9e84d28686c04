"""Works out what a router must show with each config of a revision, as if it had been started with it.

A *view* is all that the player reads after a reload. It has several *parts*, which are judged one by one.
"""

from collections.abc import Mapping
from typing import Any

from ..data import Json, at
from ..play.events import Event
from ..revisions import EDITED_SERVERS, PROBES, files_of
from .configs import faults_of_probe
from .faults import Fault, Faults, unless_equal
from .state import State

APPLIED, REFUSED = "HARD-42", "HARD-43"
_CATALOG = {"prompts": "greet", "resources": "note", "resourceTemplates": "day"}


def check(event: Event, state: State) -> Faults:
    """Report what the player found. It has already judged each view, since it had to wait for that view."""
    yield from event.document


def faults_of_view(view: Json, config: Json, env: Mapping[str, str]) -> dict[str, Fault]:
    """Return the first fault of each part that does not show this config."""
    return {part: fault for part in view for fault in list(_faults(part, view[part], config, env))[:1]}


def _faults(part: str, seen: Any, config: Json, env: Mapping[str, str]) -> Faults:
    if not (probe := PROBES.get(part)):
        yield from unless_equal(APPLIED, f"the {part} are those of the files", _of_mcp(config)[part], seen)
        return
    files = files_of(config)
    yield from faults_of_probe(probe, seen, files, env)
    if (recipe := files.recipe(probe.recipe or "")) and seen["attempts"]:
        offered = at(seen, ["attempts", 0, "body", "tools"])
        yield from unless_equal(APPLIED, "a recipe offers its tools", len(recipe.get("tools", [])), offered)


def _of_mcp(config: Json) -> Json:
    entries = {name: config["servers"].get(name) for name in EDITED_SERVERS}
    running = {name: each for name, each in entries.items() if each is not None and not each.get("disabled")}
    lists = {kind: [f"{name}.{own}" for name in running] for kind, own in _CATALOG.items()}
    lists["prompts"] += [*config["recipes"], *config["prompts"]]
    lists["tools"] = [
        f"{name}.{tool}"
        for name, entry in running.items()
        for tool in entry.get("allowedTools", ["ping", "other"])
        if tool not in entry.get("disabledTools", [])
    ]
    settings = ("args", "env", "cwd", "url", "headers")
    return {kind: sorted(names) for kind, names in lists.items()} | {
        "servers": {
            name: {key: each[key] for key in settings if key in each} for name, each in running.items()
        },
        "processes": int("near" in running),
    }
