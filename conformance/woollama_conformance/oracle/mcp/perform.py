"""Performs each action of a gateway's session. Each performer returns what only its own step shows."""

from contextlib import suppress
from functools import singledispatch
from typing import Any

from woollama_fixtures.toolbox.session import message

from ...client.mcp import META
from ...client.mcp_transports import McpOverHttp, McpOverSse
from ..data import Json, at, without
from ..traces import traces_in
from . import posting, requesting
from .clients import Clients, Peer
from .data import (
    KEYS,
    MARKED,
    PLAIN_TOOL,
    Configure,
    Connect,
    Finish,
    Leave,
    McpAction,
    Post,
    Relist,
    Restart,
    Script,
    Send,
    Speak,
    Subscribe,
    Update,
    label_of,
)
from .fakes import Actor, Work

UPDATED, ACKNOWLEDGED = "notifications/resources/updated", "notifications/subscriptions/acknowledged"


class NotNow(Exception):
    """The action makes no sense at this point, as happens when earlier steps were shrunk away."""


@singledispatch
def perform(action: McpAction, clients: Clients) -> Json:
    raise NotImplementedError(type(action))


def _known(table: dict[str, Any], name: str) -> Any:
    if name not in table:
        raise NotNow
    return table[name]


def _actor(clients: Clients, server: str) -> Actor:
    actor: Actor = _known(clients.fakes.actors, server)
    if not actor.greetings:
        raise NotNow
    return actor


@perform.register
def _connect(action: Connect, clients: Clients) -> Json:
    greeting = clients.connect(action).mcp.open().result
    kept = without(greeting, "serverInfo", "_meta", "instructions")
    return {"greeting": kept, "instructions": traces_in(greeting.get("instructions") or "")}


@perform.register
def _send(action: Send, clients: Clients) -> Json:
    peer: Peer = _known(clients.peers, action.client)
    if action.of:
        _known(clients.runs, action.of)
    return requesting.send(action, peer, clients)


@perform.register
def _finish(action: Finish, clients: Clients) -> Json:
    return requesting.finish(_known(clients.runs, action.of), action.how, clients)


@perform.register
def _leave(action: Leave, clients: Clients) -> Json:
    peer: Peer = _known(clients.peers, action.client)
    runs = [run for run in clients.runs.values() if run.peer is peer and run.work.is_open]
    clients.disconnect(peer)
    del clients.peers[action.client]
    seen: Json = {"cancelled": [requesting.after_cancelling(run, clients) for run in runs]}
    if peer.process:
        seen["status"] = peer.process.wait()
    elif isinstance(peer.mcp, McpOverHttp) and peer.mcp.session:
        seen["status"] = peer.mcp.http("POST", message(id=1, method="ping")).status
    return seen


@perform.register
def _speak(action: Speak, clients: Clients) -> Json:
    actor = _actor(clients, action.server)
    work: Work | None = _known(clients.runs, action.of).work if action.of else None
    if not actor.has_own_stream or (work and work.session is not actor.session):
        raise NotNow
    requesting.prepare_answers(action.cues, clients)
    if work:
        clients.owners |= dict.fromkeys(traces_in([cue.params for cue in action.cues]), work.action.client)
    absent: list[Any] = [peer.mcp for peer in clients.peers.values() if action.unheard and peer.can_resume]
    for mcp in absent:
        mcp.stream.disconnect()
    for cue in action.cues:
        said, question = actor.voice(cue, actor.session, work)
        actor.session.send(said)
        if "id" in said:
            clients.wait_for("an answer", question.answered.is_set)
    if absent:
        clients.happens(actor.ping(actor.session).answered.is_set)
    for mcp in absent:
        mcp.stream = mcp.resume(mcp.stream)
    clients.flush(actor)
    return {"callers": min(len(clients.callers.get(actor.session, ())), 2)}


@perform.register
def _subscribe(action: Subscribe, clients: Clients) -> Json:
    peer: Peer = _known(clients.peers, action.client)
    uris = {target: clients.name_of(target, "resources", peer) for target in action.targets}
    for target in uris if not action.ends else ():
        actor = _actor(clients, target.partition("/")[0])
        clients.callers.setdefault(actor.session, set()).add(peer.identity)
    if action.error:
        refusal = Send(client=action.client, method="resources/subscribe", script=Script(error=action.error))
        clients.fakes.work = Work(refusal)
    if peer.is_stateless:
        return _listen(action, peer, uris, clients)
    responses = []
    for target, uri in uris.items():
        if peer.subscriptions.get(target, uri) != uri:
            continue  # A list has changed since it subscribed, and that URI is now another server's.
        peer.subscriptions = {label: each for label, each in peer.subscriptions.items() if each != uri}
        method = "resources/unsubscribe" if action.ends else "resources/subscribe"
        responses.append(response := without(peer.mcp.request(method, {"uri": uri}).response, "id"))
        if "result" in response and not action.ends:
            peer.subscriptions[target] = uri
    return {"responses": responses}


def _listen(action: Subscribe, peer: Peer, uris: dict[str, str], clients: Clients) -> Json:
    """Replace a stateless client's listening request. The new one comes first, so nothing is missed."""
    earlier, peer.listening, peer.subscriptions = peer.listening, None, {}
    seen: Json = {}
    if not action.ends:
        since = len(peer.mcp.inbox)
        wanted = action.lists | {"resourceSubscriptions": list(uris.values())}
        listening = peer.mcp.send("subscriptions/listen", {"notifications": wanted})
        clients.wait_for(ACKNOWLEDGED, lambda: peer.mcp.received(ACKNOWLEDGED, since) or listening.answered)
        if listening.answered:
            seen["responses"] = [without(listening.response, "id")]
        else:
            acknowledged = peer.mcp.received(ACKNOWLEDGED, since)[0]
            agreed = seen["agreed"] = acknowledged["notifications"]
            seen["names its request"] = at(acknowledged, ["_meta", META + "subscriptionId"]) == listening.id
            kept = agreed.get("resourceSubscriptions", [])
            peer.listening = listening
            peer.subscriptions = {target: uri for target, uri in uris.items() if uri in kept}
    if earlier:
        peer.mcp.cancel(earlier)
        peer.mcp.request("server/discover")  # The gateway has noticed the cancellation by its answer.
    return seen


def _covers(subscribed: str, updated: str) -> bool:
    return updated == subscribed or updated.startswith(subscribed.removesuffix("/") + "/")


@perform.register
def _update(action: Update, clients: Clients) -> Json:
    actor, uri = _actor(clients, action.server), action.params["uri"]
    own = {
        name: {
            target.partition("/")[2] for target in peer.subscriptions if target.startswith(f"{actor.name}/")
        }
        for name, peer in clients.peers.items()
    }
    wanted = set[str]().union(*own.values())
    # The gateway subscribes again after a restart, and unsubscribes when its last subscriber has gone.
    clients.happens(lambda: _watched(actor) == wanted)
    seen: Json = {"watched": sorted(_watched(actor)), "wanted": sorted(wanted)}
    since = {name: len(peer.mcp.inbox) for name, peer in clients.peers.items()}

    def told(name: str) -> list[Json]:
        updates = clients.peers[name].mcp.received(UPDATED, since[name])
        return [each for each in updates if traces_in(each) == traces_in(action.params)]

    for stream in actor.subscriptions:
        if any(_covers(each, uri) for each in stream.wanted.get("resourceSubscriptions", [])):
            stream.send(UPDATED, action.params)
    if not actor.is_stateless:
        actor.session.send(message(method=UPDATED, params=action.params))
    subscribers = [name for name, uris in own.items() if any(_covers(each, uri) for each in uris)]
    seen["subscribers"] = [name for name in subscribers if clients.peers[name].has_a_stream]
    clients.happens(lambda: all(map(told, seen["subscribers"])))
    clients.flush(actor)
    # A stateless server tells the gateway once on each stream, so the number is free there.
    most = 1 if actor.is_stateless else None
    updates = {
        name: [_of_its_own_request(each, clients.peers[name]) for each in told(name)] for name in since
    }
    for name in subscribers:
        known = clients.peers[name].subscriptions
        public = [each for label, each in known.items() if label.startswith(f"{actor.name}/")]
        named = [str(each.get("uri")) for each in updates[name]]
        if wrong := [each for each in named if not any(_covers(mine, each) for mine in public)]:
            seen["misnamed"] = wrong
    return seen | {"told": [{"client": name, "of": found[:most]} for name, found in updates.items() if found]}


def _of_its_own_request(update: Json, peer: Peer) -> Json:
    meta = update.get("_meta") or {}
    if peer.listening and meta.get(key := META + "subscriptionId") == peer.listening.id:
        return update | {"_meta": meta | {key: "<its own>"}}
    return update


def _watched(actor: Actor) -> set[str]:
    """Return the URIs to which the gateway has subscribed, without those of a process that it is ending."""
    links = [each for each in actor.subscriptions if not each.link.disconnected]
    is_stdio = actor.upstream.transport == "stdio"
    streams = [each.wanted for each in links if not is_stdio or each.session is actor.session]
    return actor.session.subscribed.union(*(each.get("resourceSubscriptions", ()) for each in streams))


@perform.register
def _relist(action: Relist, clients: Clients) -> Json:
    actor = _actor(clients, action.server)
    capability = "resources" if action.kind == "resourceTemplates" else action.kind
    if action.entries == actor.lists.get(action.kind) or capability not in actor.capabilities:
        raise NotNow
    peers = {name: peer for name, peer in clients.peers.items() if peer.place == actor.upstream.place}
    since = {name: len(peer.mcp.inbox) for name, peer in peers.items()}
    method = f"notifications/{capability}/list_changed"
    actor.failing_list = action.kind if action.fails_first else ""
    _change_list(actor, action.kind, action.entries, clients)

    def missed() -> list[str]:
        listeners = [name for name, peer in peers.items() if peer.hears_of(capability)]
        return [name for name in listeners if not peers[name].mcp.received(method, since[name])]

    clients.happens(lambda: not missed())
    filtered = {
        name: peer for name, peer in peers.items() if peer.listening and not peer.hears_of(capability)
    }
    strangers = [name for name, peer in filtered.items() if peer.mcp.received(method, since[name])]
    return {"missed": missed(), "strangers": strangers}


def _change_list(actor: Actor, kind: str, entries: list[Any], clients: Clients) -> None:
    """Change a list, and wait until the gateway shows its last entry, which is always a sound one."""
    actor.lists[kind] = entries
    if actor.capabilities["resources" if kind == "resourceTemplates" else kind].get("listChanged"):
        actor.announce(kind)
    peer = next((each for each in clients.peers.values() if each.process), None)
    mcp, before = (peer.mcp if peer else clients.watcher), clients.fakes.names[actor.upstream.place]
    last = entries[-1]["description"]
    mcp.until("the new list", lambda: last in [each.get("description") for each in mcp.listed(kind)])
    before |= {label_of(entry): entry for entry in mcp.listings[kind]}
    if KEYS[kind] != "name":
        clients.learn_names(peer)  # Another server's URI may now be shown in another way.


@perform.register
def _restart(action: Restart, clients: Clients) -> Json:
    actor = _actor(clients, action.server)
    if actor.is_down:
        return {"is back": _bring_back(actor, clients)}
    is_over_http = actor.upstream.transport == "http"
    is_busy = any(work.server is actor and work.request for work in clients.fakes.works if work.is_open)
    if actor.upstream.place != "main" or (is_over_http and (is_busy or not actor.has_own_stream)):
        raise NotNow
    if action.by_reload:
        others = {
            name: len(each.greetings) for name, each in clients.fakes.actors.items() if each is not actor
        }
        old, actors = actor.session, clients.fakes.actors
        seen: Json = {"is back": clients.reload(actor)}
        if is_over_http:
            sessions = clients.fakes.toolbox.http[actor.name].sessions
            seen["old session ended"] = clients.happens(lambda: old not in dict(list(sessions.values())))
        return seen | {"others": [n for n in others if len(actors[n].greetings) > others[n]]}
    clients.let_it_work(actor)
    greetings, toolbox = len(actor.greetings), clients.fakes.toolbox
    actor.is_down = action.stays_down
    if actor.upstream.transport == "sse":
        toolbox.http[actor.name].end_streams()
    else:
        toolbox.kill(actor.name)
    if is_over_http:
        actor.announce("tools")  # The gateway asks for the list, and so learns that its session is gone.
    if actor.is_down:
        watcher, label = clients.watcher, f"{actor.name}/{PLAIN_TOOL}"
        watcher.until(
            "a list without the server", lambda: label not in map(label_of, watcher.listed("tools"))
        )
        return {}
    return {"is back": clients.wait_for_a_new_session(actor, greetings)}


def _bring_back(actor: Actor, clients: Clients) -> bool:
    greetings, actor.is_down = len(actor.greetings), False
    return clients.wait_for_a_new_session(actor, greetings)


@perform.register
def _post(action: Post, clients: Clients) -> Json:
    peer: Peer = _known(clients.peers, action.client)
    if not isinstance(peer.mcp, McpOverHttp) or isinstance(peer.mcp, McpOverSse):
        raise NotNow

    return posting.post(action, peer.mcp, peer, clients)


@perform.register
def _configure(action: Configure, clients: Clients) -> Json:
    fakes, sandbox = clients.fakes, clients.sandbox
    for path, text in action.files.items():
        sandbox.mkdir(path.rpartition("/")[0])
        (sandbox.folder / path).write_bytes(text.encode())
    spares = {name: fakes.actors[name] for name in fakes.entries("spare")}
    before = {name: len(actor.greetings) for name, actor in fakes.actors.items()}
    if not clients.reload(fakes.actors[MARKED], action.text, action.path):
        return {"servers": "the file was not taken"}

    def started() -> set[str]:
        return {name for name, actor in fakes.actors.items() if len(actor.greetings) > before[name]}

    clients.happens(lambda: action.meaning.keys() - action.kept <= started())
    tools = clients.watcher.listed("tools")
    fakes.names["main"] |= {label_of(entry): entry for entry in tools}
    labels = [label_of(entry).partition("/") for entry in tools]
    servers = {}
    for name, actor in spares.items():
        offered = sorted(tool for server, _, tool in labels if server == name)
        if offered or name in started() or name in action.kept:
            servers[name] = {"tools": offered, **_what_it_got(actor, clients)}
    return {"servers": servers, "others": sorted(started() & {*action.kept, *fakes.entries()} - {MARKED})}


def _what_it_got(actor: Actor, clients: Clients) -> Json:
    link: Any = actor.greetings[-1][1]
    if actor.upstream.transport == "stdio":
        folder = "" if link.cwd == str(clients.sandbox.launch.cwd) else link.cwd
        return {"arguments": link.arguments, "env": link.env, "cwd": folder}
    return {"headers": link.headers, "query": link.query.get("key", [])}


def tidy(clients: Clients) -> None:
    """Leave the router and the fakes as the scenario found them."""
    fakes = clients.fakes
    for run in clients.runs.values():
        with suppress(AssertionError):
            requesting.finish(run, "release", clients)
    for peer in clients.peers.values():
        clients.disconnect(peer)
        if peer.process:
            peer.process.wait()
    clients.peers.clear()
    for actor in fakes.actors.values():
        if actor.is_down:
            _bring_back(actor, clients)
        for kind, entries in actor.upstream.lists.items():
            if actor.upstream.place != "main":
                actor.lists[kind] = entries
            elif actor.lists[kind] != entries:
                _change_list(actor, kind, entries, clients)
        actor.received.clear()
    clients.take_roots_away()
    if clients.has_other_file:
        clients.reload(fakes.actors[MARKED])
    clients.watcher.close()
    fakes.clients, fakes.work, fakes.works, fakes.arrived = None, None, [], []
