"""Writes down all that a gateway's clients and servers have seen, without what the router makes up.

That is its ids, its names for tools and prompts, and its wording. URIs are kept, since the manual of a
router with these features says which of them stay as they are.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from ...client.mcp import META
from ..data import Json, as_json, at, without
from ..traces import TRACE, traces_in
from .clients import Clients, Peer, Run
from .data import KEYS, label_of
from .fakes import FENCE
from .requesting import task_id

_IN_STEPS_OF_THEIR_OWN = ("/list_changed", "/updated", "/acknowledged", "/cancelled", "ping")
_ROUTINE_HEADERS = ("host", "content-length", "user-agent", "accept-encoding", "mcp-session-id", "connection")
_CHOSEN_IN_A_TASK = ("createdAt", "lastUpdatedAt", "ttl", "statusMessage")
_SHELL_VARIABLES = ("_", "PWD", "OLDPWD", "SHLVL")


@dataclass
class Report:
    """What the model is given of one step."""

    seen: Json
    runs: list[Run] = field(default_factory=list)
    """The requests that have ended since the last report."""
    owners: dict[str, str] = field(default_factory=dict)
    lists: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
    """Those of each server that the step's client can reach."""
    is_idle: bool = False
    """Whether no request was open during the step."""


def report(own: Json, client: str, clients: Clients) -> Report:
    """Return what a step showed by itself and, if no request is open, all that was heard since last time."""
    mask, fakes = _Masker(clients), clients.fakes
    seen = {key: _listing(value) if key in KEYS else value for key, value in own.items()}
    place = clients.peers[client].place if client in clients.peers else "main"
    made = Report({}, [], clients.owners, {actor.name: actor.lists for actor in fakes.running(place)})
    if not any(work.is_open for work in fakes.works):
        made.runs, made.is_idle = clients.unreported, not clients.unreported
        heard = {name: mask(_heard(peer)) for name, peer in clients.peers.items()}
        if clients.has_overlapped:  # The messages may have come on several streams.
            heard = {name: sorted(messages, key=as_json) for name, messages in heard.items()}
        # How often a task is polled is free, and two answers may overtake each other.
        arrived = [mask(_arrival(each)) for each in fakes.arrived]
        polls = {as_json(each): each for each in arrived if each.get("method") == "tasks/get"}
        arrived = [each for each in arrived if each.get("method") != "tasks/get"] + list(polls.values())
        seen["requests"] = [_run(run) for run in made.runs]
        seen["heard"] = [{"client": name, "message": each} for name in heard for each in heard[name]]
        seen["arrived"] = sorted(arrived, key=as_json)
        clients.unreported, clients.has_overlapped, fakes.arrived = [], False, []
    made.seen = mask(seen)
    return made


def _listing(entries: list[Json]) -> Json:
    """Key a list by its labels. Of the router's own entries, only the arguments and the traces count."""
    found: Json = {}
    for entry in entries:
        if label := label_of(entry):
            found[f"{label} again" if label in found else label] = without(entry, "name")
        elif entry["name"] == "chat":
            found["chat"] = sorted(entry["inputSchema"].get("properties", ()))
        elif not str(entry.get("description")).startswith(FENCE):
            arguments = [[each["name"], each.get("required", False)] for each in entry.get("arguments") or []]
            found[entry["name"]] = {"arguments": arguments, "quotes": traces_in(entry)}
    names = [entry.get("uri") or entry.get("uriTemplate") or entry["name"] for entry in entries]
    return {"data": found, "names used twice": len(names) - len(set(names))}


def _run(run: Run) -> Json:
    return {"client": run.work.action.client, "response": run.response, **run.seen}


def _heard(peer: Peer) -> list[Json]:
    peer.mcp.pull()
    fresh, peer.reported = peer.mcp.inbox[peer.reported :], len(peer.mcp.inbox)
    kept = [each for each in fresh if not each.get("method", "ping").endswith(_IN_STEPS_OF_THEIR_OWN)]
    asked, peer.asked_in_results = peer.asked_in_results, []
    return [without(each, "id", "jsonrpc") for each in [*kept, *asked]]


def _arrival(arrival: Json) -> Json:
    """Mask the ids and tokens that differ from one run to the next on the servers' side."""
    if "method" not in arrival:
        return without(arrival, "id", "jsonrpc")
    params, headers = dict(arrival["params"]), arrival["headers"]
    if "_meta" in params:
        meta = without(params["_meta"], META + "clientInfo")
        params["_meta"] = meta | ({"progressToken": "<a token>"} if "progressToken" in meta else {})
    if "taskId" in params and headers.get("mcp-name") == params["taskId"]:
        headers = headers | {"mcp-name": "<the task>"}
    return arrival | {"params": params, "headers": without(headers, "reload")}


class _Masker:
    def __init__(self, clients: Clients) -> None:
        self._folder = str(clients.sandbox.folder)
        self._tasks = {task_id(run): name for name, run in reversed(clients.runs.items()) if task_id(run)}

    def __call__(self, value: Any, key: str = "") -> Any:
        if isinstance(value, list):
            return [self(item, key) for item in value]
        if isinstance(value, dict):
            members = _without_own_meta(self._object(value, key))
            return {name: self(members[name], name) for name in sorted(members)}
        if not isinstance(value, str) or value.startswith("<"):
            return value
        if key == "taskId":
            # The servers count their tasks. A client may be given that number, or an id of the router's.
            return "<a server's own id>" if value.isdigit() else f"<task of {self._tasks.get(value)}>"
        if key == "elicitationId" and not TRACE.search(value):
            return "<made by the router>"
        return re.sub(r"(?<=127\.0\.0\.1):\d+", "", value.replace(self._folder, "<sandbox>"))

    def _is_made_by_the_router(self, task: object) -> bool:
        """Tell the task of a server's question from those of clients, which the servers have made."""
        return isinstance(task, str) and not (task.isdigit() or task.startswith("<") or task in self._tasks)

    def _object(self, value: Json, key: str) -> Json:
        if key == "error" and "message" in value:
            kind = {"type": str(value["type"]).lower()} if "type" in value else {}
            return without(value, "message") | kind | {"quotes": traces_in(value["message"])}
        if key == "result" and value.get("isError") is True and _is_in_own_words(value):
            return value | {"content": traces_in(value["content"])}
        if (
            "status" in value
            and key in ("task", "result")
            and self._is_made_by_the_router(value.get("taskId"))
        ):
            # The router keeps this task for a server, and chooses its times and its words.
            chosen = {name: f"<{type(value[name]).__name__}>" for name in _CHOSEN_IN_A_TASK if name in value}
            return without(value, "pollInterval") | chosen
        if key == "headers":
            return without(value, *_ROUTINE_HEADERS)
        if key == "env":
            return without(value, *_SHELL_VARIABLES)
        if "progress" in value and value.get("message") and not traces_in(value["message"]):
            return value | {"message": "<the router's words>"}
        return value


def _without_own_meta(value: Json) -> Json:
    """Keep of `_meta` what the scenario or the protocol has put there, but not the router's name."""
    if not isinstance(meta := value.get("_meta"), dict):
        return value
    kept = {
        key: each
        for key, each in meta.items()
        if key.startswith((META, "progressToken")) or traces_in([each])
        if key != META + "serverInfo" or at(each, ["name"]) == "own"
    }
    return without(value, "_meta") | ({"_meta": kept} if kept else {})


def _is_in_own_words(failure: Json) -> bool:
    return not traces_in(failure, "Result") and at(failure, ["content", 0, "type"]) == "text"
