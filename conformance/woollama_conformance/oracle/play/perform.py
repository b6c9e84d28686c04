"""Performs each kind of action on a router."""

import signal
from dataclasses import replace as replace_fields
from functools import singledispatch
from typing import Any

from msgspec.structs import replace

from woollama_fixtures.journal import Overdue
from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.turns import name_among

from ...client import ChatReply, Reply
from ...dialects import CLIENT_DIALECTS
from ..actions import Action, Again, Ask, Change, Contest, Mcp, Request, Revision, Trial, is_valid, prompt_of
from ..data import Json, at, without
from ..mcp.data import McpAction
from ..scenario import DOWN
from ..traces import traces_in
from . import backends, contests, mcp, revisions, streams, trials
from .events import ANSWER, FAILURE, HANG, LEFT, REFUSAL, SKIPPED, UNREADABLE, Event
from .session import Session
from .stage import STORE_SERVER


def perform(event: Event, session: Session) -> Event:
    """Perform the event's action, and fill the event in. Whatever the router does, this returns."""
    try:
        if not isinstance(event.action, Trial | Contest | Revision):
            session.stage.take_back(session.router)
        _perform(event.action, event, session)
    except Overdue:
        event.ending = HANG
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError):
        event.ending = UNREADABLE
    if event.reply and event.reply.abandoned:
        event.ending, event.outcome, event.document = LEFT, None, None
    session.remember(event)
    return event


@singledispatch
def _perform(action: Action, event: Event, session: Session) -> None:
    raise NotImplementedError(type(action))


performer = _perform.register
"""Registers the function that performs the kind of action which its first parameter names."""


_perform.register(Trial, trials.perform)
_perform.register(Contest, contests.perform)
_perform.register(Revision, revisions.perform)


@_perform.register
def _ask(action: Ask, event: Event, session: Session) -> None:
    action = event.action = replace(action, body=session.filled_in(action.body))
    _script_the_fakes(action, event, session)
    if action.through == "mcp":
        _ask_through_mcp(action, event, session)
        return
    dialect, stream = CLIENT_DIALECTS[action.dialect], {"stream": True} if action.stream else {}
    # A router may load a large SDK for its first turn with a managed agent.
    seconds = session.sandbox.launch.time_to_start if str(action.model).startswith("claude-agent") else None
    # A reply that nobody has to see before its end needs no thread.
    wait = not (event.gate or seconds)
    if action.through == "pattern":
        options = without(action.body, "messages", "stream_options")
        optional = {"variables": action.variables, "options": options, "model": action.inferencer}
        body = {"input": action.body.get("messages"), **{key: each for key, each in optional.items() if each}}
        kind, path = ChatReply, f"/w1/patterns/{action.recipe}/run"
        reply: Any = session.router.send(kind, "POST", path, body | stream, wait=wait)
    else:
        model = f"{DOWN}/{action.model}" if action.outage else session.model_id(action.model)
        body = {"model": model, **action.body, **stream}
        body = body if action.stream else without(body, "stream_options")
        headers = {**dialect.headers, **action.headers}
        reply = session.router.send(dialect.reply, "POST", dialect.path, body, headers=headers, wait=wait)
    event.reply = reply
    event.outcome = outcome = reply.wait(seconds).result
    if outcome.failed:
        event.ending = _failure(reply, event, session)
    elif not outcome.finishes:
        event.ending = "neither an error nor an ending"
    event.document = streams.document(reply)


def _failure(reply: Reply, event: Event, session: Session) -> str:
    stage = session.stage
    others = (stage.claude and stage.claude.asked) or (stage.agents and stage.agents.requests)
    # A fallback's refusal may come under the status of the outage.
    may_refuse = reply.status in range(400, 500) or (isinstance(event.action, Ask) and event.action.outage)
    return REFUSAL if may_refuse and not (event.requests or others) else FAILURE


def _script_the_fakes(action: Ask, event: Event, session: Session) -> None:
    session.under_way.append(event)
    for call in action.calls:
        session.script_result(call.tool, call.parsed, call.result, event)
    backends.prepare(action, event, session.stage)


def _ask_through_mcp(action: Ask, event: Event, session: Session) -> None:
    arguments = {"recipe": action.recipe, **action.body}
    arguments |= {"variables": action.variables} if action.variables else {}
    token = "progress" if action.stream else None
    exchange = event.exchange = session.mcp_for(action.client, event).call("chat", arguments, token=token)
    event.document = exchange.response.get("result")
    if exchange.failed:
        event.ending, event.outcome = FAILURE, Outcome(200, exchange.text)
    else:
        event.outcome = Outcome(200, text=exchange.result["content"][0]["text"])


@_perform.register
def _request(action: Request, event: Event, session: Session) -> None:
    body = session.filled_in(action.body)
    action = event.action = replace(action, path=session.filled_in(action.path), body=body)
    session.under_way.append(event)
    backends.prepare(action, event, session.stage)
    if session.sandbox.launch.gateway and action.area in ("embeddings", "images") and at(body, ["model"]):
        body = body | {"model": session.router.model(action.area)}
    reply = event.reply = session.router.send(Reply, action.method, action.path, body, headers=action.headers)
    event.ending = ANSWER if reply.status < 400 else _failure(reply, event, session)
    event.document = streams.document(reply)


@_perform.register
def _mcp(action: Mcp, event: Event, session: Session) -> None:
    mcp.request(action, event, session)


_perform.register(McpAction, mcp.play_on_a_gateway)


@_perform.register
def _change(action: Change, event: Event, session: Session) -> None:
    stage, world = session.stage, session.stage.world.after(action)
    if action.what == "resource":
        mcp.announce_an_update(action.server, event, session)
        return
    if action.what in ("restart", "kill"):
        session.close_clients()
        stage.restart(session.router, signal.SIGKILL if action.what == "kill" else signal.SIGTERM)
    elif action.what == "reload":
        stage.reload(world, session.router, action.server)
    elif action.what == "tool":
        stage.change_tools(world)
    elif stage.toolbox and action.server in world.servers:
        toolbox, earlier = stage.toolbox, len(stage.toolbox.launches(action.server))
        toolbox.kill(action.server)
        if earlier:
            session.sandbox.poll("a new server", lambda: len(toolbox.launches(action.server)) > earlier)
    wait_for_the_tools(session)


def wait_for_the_tools(session: Session) -> None:
    """Wait until the router lists the tools as they are now. A right router may need a moment for that."""
    wanted = session.stage.world.tools()
    first = session.stage.first_world.tools()
    if not first or "mcp.clients" not in session.sandbox.launch.features:
        return
    client = session.mcp("first watching")

    def is_current() -> bool:
        listed = {each["name"]: each for each in client.listed("tools")}
        texts = {name: each.get("description") for name, each in listed.items()}
        if (
            session.stage.world.store == "mcp"
            and name_among(f"{STORE_SERVER}.get_thread", texts) not in texts
        ):
            return False
        names = {tool: name_among(tool, texts) for tool in first | wanted}
        shown = {tool: listed[name] for tool, name in names.items() if texts.get(name) is not None}
        return shown.keys() == wanted.keys() and all(_is_as(shown[tool], wanted[tool]) for tool in wanted)

    client.until("the tools as they are now", is_current)
    session.stage.is_warm = True


def _is_as(shown: Json, listing: Json) -> bool:
    """Say whether a router shows this listing's description, and nothing of an earlier listing's schema."""
    is_stale = not {*traces_in(shown.get("inputSchema"))} <= {*traces_in(listing)}
    return traces_in(shown["description"]) == traces_in(listing.get("description", "")) and not is_stale


@_perform.register
def _again(action: Again, event: Event, session: Session) -> None:
    earlier = event.repeats = session.named.get(action.of)
    repeated = _in_another_way(earlier.action, action.way) if earlier else None
    if repeated is None:
        event.ending, event.repeats = SKIPPED, None
        return
    event.action, event.way = replace(repeated, name=""), action.way
    _perform(event.action, event, session)


def _in_another_way(action: Action, way: str) -> Action | None:
    if not way or not isinstance(action, Ask):
        return action
    if way == "stream":
        return replace(action, stream=not action.stream)
    if action.through or not (prompt := prompt_of(action.dialect, action.body)):
        return None
    body = CLIENT_DIALECTS[way].write(replace_fields(prompt, stream=action.stream, native={}))
    unusual = action.unusual or not is_valid(way, body)
    return replace(action, dialect=way, body=without(body, "model", "stream"), unusual=unusual)
