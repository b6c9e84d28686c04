"""Plays a revision: edits the files, reloads, and looks at what clients and servers then get.

Nothing marks a reload's end, since a mark would be a second change. The player waits for the view that the
model calls for or, after an edit that must be refused, for the cause in the log. An edit that changes nothing
in the view gives no such sign, so it goes with the next reload.
"""

import json
import re
import signal
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import tomli_w

from woollama_fixtures import says
from woollama_fixtures.journal import Overdue

from ..actions import Revision
from ..data import Json
from ..mcp.announcements import RULE, Lists
from ..mcp.data import KEYS
from ..model.faults import LISTS, Fault, Faults, unless_equal
from ..model.revisions import APPLIED, REFUSED, faults_of_view
from ..revisions import (
    AS_STARTED,
    EDITED_SERVERS,
    PROBES,
    STEADY_MODEL,
    STORE,
    Edit,
    cause_of_refusal,
    edited,
    files_of,
    first_config,
)
from . import staging, trials
from .events import SKIPPED, Event
from .session import Session
from .stage import RELOAD_MARK

_PARTS = (*PROBES, *KEYS, "servers", "processes")
_EVERY_LIST = {f"{kind}ListChanged": True for kind in ("tools", "prompts", "resources")}


def perform(action: Revision, event: Event, session: Session) -> None:
    if not session.stage.world.servers.keys() >= {*EDITED_SERVERS}:
        event.ending, event.seen = SKIPPED, {"outcome": SKIPPED}
        return
    session.cleanup.callback(session.stage.take_back, session.router)
    editor = _Editor(session, action.listeners)
    event.document = list(editor.begin())
    for edits in action.reloads:
        if any(fault.clause != LISTS for fault in event.document):
            break  # Nobody knows which config the router has now.
        event.document += [
            fault._replace(expected={"after": [each.parts for each in edits], "calls for": fault.expected})
            for fault in editor.reload(edits)
        ]
    editor.end()
    views = [{part: _comparable(part, seen) for part, seen in view.items()} for view in editor.views]
    # An edit may change nothing for one router only, because that router's default is the new value.
    event.seen = {"views": [view for view, _ in groupby(views)]}


class _Editor:
    def __init__(self, session: Session, listeners: Iterable[str]) -> None:
        self._session, self._stage, self._sandbox = session, session.stage, session.sandbox
        assert session.stage.toolbox
        self._toolbox = session.stage.toolbox
        self._reader = session.mcp("first watching")
        self._listeners = {name: session.mcp(f"{name} revising {session.steps_played}") for name in listeners}
        self._loaded = self._config = first_config(session.stage.world.store)
        """The config that the router has, and the same with the edits that wait for the next reload."""
        self._written: dict[str, str] = {}
        self._conversation = ""
        self._said: list[str] = []
        self._view: Json = {}
        self._lists: Lists
        self.views: list[Json] = []
        """The view at the start, and after each reload."""

    def begin(self) -> Faults:
        self._write(self._config)
        self._stage.lend(files_of(self._config), self._session.router)
        for client in self._listeners.values():
            client.listen(_EVERY_LIST)
        yield from self._settle(_PARTS)
        self.views.append(self._view)
        made = self._session.router.post("/v1/conversations", {"model": STEADY_MODEL})
        self._conversation = made.json["id"]
        yield from self._take_a_turn()

    def end(self) -> None:
        self._session.router.delete(f"/v1/conversations/{self._conversation}")

    def reload(self, edits: list[Edit]) -> Faults:
        wanted, before = edited(self._config, edits), self._loaded
        lists, view, starts = self._lists, self._view, self._starts()
        if cause := cause_of_refusal(before, wanted):
            yield from self._be_refused(wanted, cause)
        else:
            self._config = wanted
            if not (stale := self._wrong(view, wanted)):
                return
            self._signal(wanted)
            self._loaded = wanted
            yield from self._settle(stale)
        self.views.append(self._view)

        kept = [
            name for name, entry in self._loaded["servers"].items() if entry == before["servers"].get(name)
        ]
        restarted = [name for name in kept if self._starts()[name] > starts[name]]
        clause = REFUSED if cause else APPLIED
        yield from unless_equal(clause, "a server whose entry stays the same keeps running", [], restarted)
        yield from self._take_a_turn(clause)
        if missing := lists.unannounced(self._lists):
            self._listeners.clear()  # Each further miss would cost another wait.
            self._look()
            yield Fault(LISTS, RULE, [], missing)

    def _settle(self, stale: Iterable[str]) -> Faults:
        """Wait until these parts show the loaded config, and then judge all parts."""

        def has_arrived() -> bool:
            return not self._wrong({part: self._read(part) for part in stale}, self._loaded)

        with suppress(Overdue):
            self._reader.until("the reload", has_arrived)
            self._reader.until("all of the reload", lambda: not self._wrong(self._look(), self._loaded))
            return
        for fault in self._wrong(self._look(), self._loaded).values():
            yield fault._replace(clause=APPLIED, words=f"after a reload, {fault.words}")

    def _be_refused(self, wanted: Json, cause: str) -> Faults:
        process = self._sandbox.processes[-1]

        def is_logged() -> bool:
            return cause in "".join(process.written_in_case())

        process.begin_case()
        self._signal(wanted)
        with suppress(Overdue):
            self._sandbox.journal.wait_for("the cause in the log", is_logged)
        if wrong := list(self._wrong(self._look(), self._loaded).values()):
            yield wrong[0]._replace(clause=REFUSED, words="a reload that has to be refused changes nothing")
        elif not is_logged():
            yield Fault(REFUSED, "the log says why a reload was refused", cause)

    def _wrong(self, view: Json, config: Json) -> dict[str, Fault]:
        return faults_of_view(view, config, self._stage.world.env)

    def _take_a_turn(self, clause: str = APPLIED) -> Faults:
        provider, earlier = self._sandbox.provider, len(self._sandbox.provider.requests)
        provider.always(says("ok"))
        self._said.append(f"turn {len(self._said)}")
        self._session.router.respond(STEADY_MODEL, self._said[-1], conversation=self._conversation).wait()
        prompts = [request.prompt for request in provider.requests[earlier:] if request.prompt]
        shown = [text for prompt in prompts[-1:] for role, text in prompt.texts if role == "user"]
        yield from unless_equal(clause, "a conversation goes on through a reload", list(self._said), shown)

    # Writing the files

    def _signal(self, config: Json) -> None:
        self._write(config)
        self._sandbox.processes[-1].send_signal(signal.SIGHUP)

    def _write(self, config: Json) -> None:
        """Write the files that differ, so that the others keep their dates."""
        inferencers, recipes = staging.documents(files_of(config), self._sandbox)
        document: Json = {
            "mcpServers": {name: self._entry(name, own) for name, own in config["servers"].items()}
        }
        if store := config.get(STORE):
            document[STORE] = self._stage.config().store if store == AS_STARTED else store
        texts = {
            "inferencers.toml": tomli_w.dumps(inferencers),
            "recipes.toml": tomli_w.dumps(recipes),
            "mcp.json": json.dumps(document),
        }
        for name, text in texts.items() - self._written.items():
            self._sandbox.write(name, text)
        self._written = texts

    def _entry(self, name: str, own: Json) -> Json:
        """Add a config's table to the entry that starts the fake. `command` spells the same program."""
        usual = self._stage.servers.entries[name]
        entry = usual | own | {key: usual[key] + own[key] for key in own.keys() & {"args", "url"}}
        if "command" in own:
            folder, _, program = usual["command"].rpartition("/")
            entry["command"] = f"{folder}/{own['command']}{program}"
        return entry

    # Reading the view

    def _look(self) -> Json:
        self._lists = Lists(self._reader, self._listeners)
        listed = {kind: _labels(kind, entries) for kind, entries in self._lists.entries.items()}
        self._view = {part: listed[part] if part in listed else self._read(part) for part in _PARTS}
        return self._view

    def _read(self, part: str) -> Any:
        if part in PROBES:
            return trials.send(PROBES[part], self._session)
        if part in KEYS:
            return _labels(part, self._reader.listed(part))
        if part == "processes":
            return sum(not launch.disconnected for launch in self._toolbox.launches("near"))
        tools = self._read("tools")
        return {name: self._settings_of(name) for name in EDITED_SERVERS if f"{name}.ping" in tools}

    def _settings_of(self, server: str) -> Json | None:
        """Call a server, and return what the call shows of its entry."""
        if self._reader.call(f"{server}.ping").failed:
            return None
        link: Any = self._toolbox.log[-1].link
        if server in self._toolbox.http:
            found = {
                "url": "".join(f"?key={value}" for value in link.query.get("key", [])),
                "headers": {name: value for name, value in link.headers.items() if name == "edited"},
            }
        else:
            found = {
                "args": link.arguments,
                "env": {name: value for name, value in link.env.items() if name == "EDITED"},
                "cwd": "~" if Path(link.cwd).samefile(self._sandbox.home) else "",
            }
        return {key: value for key, value in found.items() if value}

    def _starts(self) -> dict[str, int]:
        return {name: len(server.requests("initialize")) for name, server in self._toolbox.servers.items()}


def _labels(kind: str, entries: list[Json]) -> list[str]:
    """Name the edited servers' entries as `server.name`, and the prompts that are recipes by their names."""
    labels = []
    for entry in entries:
        if found := re.search(r"The scripted \w+ (\w+)\.(\w+)", entry.get("description") or ""):
            labels += [f"{found[1]}.{found[2]}"] * (found[1] in EDITED_SERVERS)
        elif kind == "prompts" and RELOAD_MARK not in entry["name"]:
            labels.append(entry["name"])
    return sorted(labels)


def _comparable(part: str, seen: Any) -> Any:
    return trials.comparable(seen) if part in PROBES else seen
