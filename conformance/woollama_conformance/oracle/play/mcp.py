"""Performs an MCP client's requests, and a server's announcements."""

from contextlib import suppress
from functools import partial

from woollama_fixtures import STALL
from woollama_fixtures.journal import Overdue

from ...client.mcp import LIST_METHODS, META, McpClient
from ...wire.mcp import STATELESS
from ..actions import Mcp
from ..compare import CHOICES
from ..data import Json
from ..mcp import observe, perform
from ..mcp.announcements import watching
from ..mcp.clients import Clients
from ..mcp.data import Configure, McpAction, Restart, Send
from ..scripts import call_key
from .events import ANSWER, FAILURE, LEFT, SKIPPED, Event
from .session import Session
from .stage import note_of

UPDATED = "notifications/resources/updated"
_KINDS = {method: kind for kind, method in LIST_METHODS.items()}
_FIRST_ID = 1_000_000
"""Far above the ids that a client gives to its other requests."""


def play_on_a_gateway(action: McpAction, event: Event, session: Session) -> None:
    """Perform an action of a gateway's world, which has its own clients and its own observation."""
    fakes, event.ending, event.seen = session.stage.servers.upstreams, SKIPPED, {"outcome": SKIPPED}
    if not fakes:
        return
    if not fakes.clients:
        fakes.clients = Clients(fakes, session.sandbox, session.router)
        session.cleanup.callback(perform.tidy, fakes.clients)
    with suppress(perform.NotNow):
        step = partial(perform.perform, action, fakes.clients)
        own = watching(step, fakes.clients) if isinstance(action, Restart | Configure) else step()
        event.document = observe.report(own, getattr(action, "client", ""), fakes.clients)
        event.ending, event.seen = ANSWER, event.document.seen
        if isinstance(action, Send) and action.script.stays_open:
            # Nothing is held for a router that takes turns, since every later call would wait behind it.
            event.seen[CHOICES] = ["one call at a time" if fakes.takes_turns else "calls that overlap"]
    fakes.work = None


def request(action: Mcp, event: Event, session: Session) -> None:
    client = session.mcp_for(action.client, event)
    if kind := _KINDS.get(action.method):
        event.document = {kind: client.listed(kind)}
    elif action.method == "resources/subscribe":
        _subscribe(action, client, event, session)
    elif action.method == "resources/unsubscribe":
        _unsubscribe(action, client, event, session)
    elif action.cancels:
        _call_and_cancel(action, client, event, session)
    else:
        _ask_a_server(action, client, event, session)


def _ask_a_server(action: Mcp, client: McpClient, event: Event, session: Session) -> None:
    params = dict(action.params)
    session.script_result(action.target, params.get("arguments") or {}, action.result, event)
    if action.result.logs and client.revision == STATELESS:
        params["_meta"] = params.get("_meta", {}) | {META + "logLevel": "info"}
    elif action.result.logs:
        client.request("logging/setLevel", {"level": "info"})
    # The two clients of an overlap use the same id, which a gateway has to keep apart.
    id = _FIRST_ID + session.steps_played
    exchange = event.exchange = client.request(
        action.method, _addressed(action, params, event, client), id=id
    )
    event.ending = FAILURE if exchange.failed else ANSWER
    event.document = exchange.response.get("result")


def _addressed(action: Mcp, params: Json, event: Event, client: McpClient) -> Json:
    """Add the gateway's own name for the target. One that no server has keeps the scenario's name."""
    target = action.target
    if not target:
        return params
    if action.method == "tools/call":
        return {"name": client.tool(target)["name"] if target in event.world.tools() else target, **params}
    if action.method == "resources/read" and "day" in params:
        return {"uri": client.entry(target, "resourceTemplates")["uriTemplate"].format(**params)}
    if action.method == "resources/read":
        return {"uri": client.uri(target), **params}
    name = client.entry(target, "prompts")["name"] if "." in target else target
    is_completion = action.method == "completion/complete"
    return {**({"ref": {"type": "ref/prompt", "name": name}} if is_completion else {"name": name}), **params}


def _call_and_cancel(action: Mcp, client: McpClient, event: Event, session: Session) -> None:
    """Call a tool that never answers, and cancel the call once the server has it."""
    toolbox, arguments = session.stage.toolbox, action.params.get("arguments") or {}
    if not toolbox or action.target not in event.world.tools():
        event.ending = SKIPPED
        return
    session.stage.results[call_key(action.target, arguments)] = [STALL]
    params = _addressed(action, action.params, event, client)
    exchange = client.request("tools/call", params, wait=False, id=_FIRST_ID + session.steps_played)
    call = session.sandbox.journal.wait_for(
        "the call", lambda: next((each for each in toolbox.log if each.arguments == arguments), None)
    )
    client.cancel(exchange)
    event.ending, event.document = LEFT, {"cancelled": False}
    with suppress(Overdue):
        toolbox.wait_for_cancellation(call)
        event.document = {"cancelled": True}
    session.open_replies += filter(None, [exchange.http])


def _subscribe(action: Mcp, client: McpClient, event: Event, session: Session) -> None:
    uri, is_listening = client.uri(action.target), action.client in session.listeners
    if client.revision == STATELESS or not is_listening:
        client.listen({"resourceSubscriptions": [uri]})
        session.open_replies += [reply for reply in session.sandbox.replies if not reply.ended]
    if client.revision != STATELESS and client.request(action.method, {"uri": uri}).failed:
        event.ending = FAILURE
    session.listeners.setdefault(action.client, {})[action.target] = event.ending == ANSWER


def _unsubscribe(action: Mcp, client: McpClient, event: Event, session: Session) -> None:
    if client.revision == STATELESS or not session.listeners.get(action.client, {}).get(action.target):
        event.ending = SKIPPED
        return
    session.listeners[action.client][action.target] = False
    event.ending = (
        FAILURE if client.request(action.method, {"uri": client.uri(action.target)}).failed else ANSWER
    )


def announce_an_update(server: str, event: Event, session: Session) -> None:
    """Let a server say that its note has changed, and see which clients are told."""
    target, toolbox = f"{server}.note", session.stage.toolbox
    assert toolbox
    clients = {name: session.mcp(name) for name in session.listeners}
    since = {name: len(client.inbox) for name, client in clients.items()}
    subscribers = [name for name, resources in session.listeners.items() if resources.get(target)]

    def is_told(name: str) -> bool:
        updates = clients[name].received(UPDATED, since[name])
        return bool(updates) and clients[name].uri(target) in [each.get("uri") for each in updates]

    def all_are_told() -> bool:
        # A gateway may subscribe at the server only after it has answered its client, so this is repeated.
        missing = [name for name in subscribers if not is_told(name)]
        if missing:
            toolbox.servers[server].announce_update(note_of(server))
        return not missing

    if subscribers:
        with suppress(Overdue):
            clients[subscribers[0]].until("an update", all_are_told)
    # A client that was once subscribed may still get an earlier update, and is not judged.
    strangers = [name for name, resources in session.listeners.items() if target not in resources]
    event.document = {
        "missed": [name for name in subscribers if not is_told(name)],
        "strangers": [name for name in strangers if is_told(name)],
    }
