"""Holds what the clients of one scenario keep between its actions: earlier replies and MCP sessions."""

import re
from array import array
from base64 import b64decode
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from woollama_fixtures import RESET, Pause, refuses
from woollama_fixtures.http import Request, Response, json_response
from woollama_fixtures.provider import Answer, succeeds

from ...client import Reply
from ...client.mcp import McpClient
from ...client.mcp_transports import McpOverHttp, McpOverSse
from ...target import Router
from ...target.holding import held
from ...wire.mcp import BATCHING, HANDSHAKE, STATELESS
from .. import actions
from ..actions import Ask
from ..data import Json, at
from ..scenario import DOWN
from ..scripts import Result, call_key
from ..sdk import documented_names
from ..traces import traces_in
from .events import Event
from .stage import Stage

REFERENCE = re.compile(r"\$([a-z]+\d+)((?:\.-?\w+)+)")
UNKNOWN = "unknown_0"
"""Stands for an id that the router never gave."""
PACED_ONE_IN = 4
"""One answer in this many is sent with a write for each event. The others come in bursts, which is faster."""
MOST_PAUSES = 8
_REVISIONS = {"older": BATCHING, "stateless": STATELESS}


class Session:
    def __init__(self, stage: Stage, router: Router) -> None:
        self.stage, self.router, self.sandbox = stage, router, stage.sandbox
        self.named: dict[str, Event] = {}
        self.performed: list[actions.Action] = []
        self.ids: dict[str, str] = {}
        """Each id of stored state, with a name for it that is the same on every router."""
        self.conversations: set[str] = set()
        self.has_stored = False
        self.under_way: list[Event] = []
        """This step's actions that may call the provider, in the order in which they began."""
        self.steps_played = 0
        self.listeners: dict[str, dict[str, bool]] = {}
        """For each MCP client that has subscribed to resources, whether it is still subscribed to each."""
        self.open_replies: list[Reply] = []
        """Streams that outlast their step."""
        self.cleanup = ExitStack()
        """What has to be undone first when the scenario ends."""
        self._clients: dict[str, McpClient] = {}

    def filled_in(self, value: Any) -> Any:
        """Replace each reference to an earlier reply. A list that is named in a list is spliced into it."""
        if isinstance(value, dict):
            return {key: self.filled_in(member) for key, member in value.items()}
        if isinstance(value, list):
            pairs = [(item, self.filled_in(item)) for item in value]
            spliced = (new if isinstance(old, str) and isinstance(new, list) else [new] for old, new in pairs)
            return [item for items in spliced for item in items]
        if not isinstance(value, str) or "$" not in value:
            return value
        if whole := REFERENCE.fullmatch(value):
            return _as_an_sdk_keeps_it(self._named_by(whole))
        return REFERENCE.sub(lambda match: str(self._named_by(match)), value)

    def _named_by(self, reference: re.Match[str]) -> Any:
        event = self.named.get(reference[1])
        return (event and at(event.document, list(reference[2].split(".")[1:]))) or UNKNOWN

    def remember(self, event: Event) -> None:
        """Keep what later actions may refer to."""
        self.performed.append(event.action)
        self.has_stored |= event.action.area == "conversations"
        if event.action.name:
            self.named[event.action.name] = event
        name = (event.repeats or event).action.name or "a step"
        kind, own = at(event.document, ["object"]), at(event.document, ["id"])
        conversation = own if kind == "conversation" else at(event.document, ["conversation", "id"])
        if isinstance(conversation, str):
            self.conversations.add(conversation)
            self.ids.setdefault(conversation, f"<conversation of {name}>")
        if kind == "response" and isinstance(own, str):
            self.ids.setdefault(own, f"<response of {name}>")
        if kind == "response" and isinstance(event.action, Ask) and event.action.is_linked:
            # A stored item has the same id in every later reply.
            for place, item in enumerate(event.document.get("output") or []):
                if isinstance(id := at(item, ["id"]), str):
                    self.ids.setdefault(id, f"<item {place} of {name}>")

    def model_id(self, model: Any) -> Any:
        """Return the target's own id for a model that a scenario names as woollama does."""
        if not self.sandbox.launch.gateway or not isinstance(model, str):
            return model
        provider, _, name = model.partition("/")
        kind = {"fake": "chat", "ollama": "ollama"}.get(provider) or provider.partition("fake-")[2]
        return self.router.model(kind, name) if kind else model

    def mcp(self, name: str) -> McpClient:
        """Return an MCP client. Those of one kind differ by what follows a space in their name."""
        if name not in self._clients:
            kind = name.partition(" ")[0]
            revision = _REVISIONS.get(kind, HANDSHAKE)
            arguments = revision, self.router, self.sandbox.noticed, self.sandbox.launch.time_to_start
            over_sse = kind == "sse" or "mcp.http" not in self.sandbox.launch.features
            client = McpOverSse(*arguments, self.router.sse_path) if over_sse else McpOverHttp(*arguments)
            self._clients[name] = client
        return self._clients[name]

    def mcp_for(self, name: str, event: Event) -> McpClient:
        """Return the MCP client for an action.

        A held action gets its own, since a client is not thread-safe.
        """
        return self.mcp(f"{name} {event.role}" if event.gate else name)

    def script_result(self, target: str, arguments: Any, result: Result, event: Event) -> None:
        self.stage.results[call_key(target, arguments)] = [*event.gates_at("tool"), *result.steps()]

    def close_clients(self) -> None:
        for client in self._clients.values():
            with suppress(AssertionError):
                client.close()
        for reply in self.open_replies:
            reply.disconnect()
        self._clients, self.listeners, self.open_replies = {}, {}, []

    def answer(self, request: Request) -> Answer:
        """Answer a request as the provider.

        The turn is chosen by the request, so a retry gets the same turn.
        """
        event = self.asker_of(request)
        action, earlier = event.action, [each.body for each in event.requests]
        if isinstance(action, Ask) and action.outage and request.path.startswith(f"/{DOWN}/"):
            return (
                Response(before=[RESET]) if action.outage == "reset" else refuses(int(action.outage), "down")
            )
        if not isinstance(action, Ask):
            event.requests[:] = event.requests or [request]
            if isinstance(action, actions.Request) and action.reply is not None:
                return (
                    action.answer.instead_of(action.reply)
                    if action.answer
                    else json_response(_in_the_asked_encoding(action.reply, request), action.status)
                )
            return succeeds
        script = action.script
        last = script[min(len(earlier), len(script)) - 1]
        has_failed = bool(earlier and last.is_final)
        if request.body not in earlier and not has_failed:
            event.requests.append(request)
        number = min(len(event.requests), len(script)) - 1
        offered = [tool.name for tool in request.prompt.functions] if request.prompt else []
        gates = event.gates_at("provider") if number == 0 else ()
        answer = script[number].among(offered).for_provider(gates)
        response = self.sandbox.provider.render(answer, request)
        if number == 0 and event.gate and event.held_at is not None:
            response = held(response, event.gate, event.held_at)
        # The tokens that an answer reports are random, and the same for every router.
        return _hurried(response, in_bursts=sum(script[number].usage or ()) % PACED_ONE_IN != 0)

    def asker_of(self, request: Request) -> Event:
        """Find the action that caused a provider request: the latest whose user traces are in its body."""
        if len(self.under_way) > 1:
            held = set(traces_in(request.body, "User"))
            for event in reversed(self.under_way):
                if held & set(traces_in(event.action, "User")):
                    return event
        return self.under_way[-1]


def _in_the_asked_encoding(reply: Json, request: Request) -> Json:
    """Give floats to a gateway that did not pass on the client's wish for base64, as a provider would."""
    is_encoded = isinstance(at(reply, ["data", 0, "embedding"]), str)
    if not is_encoded or at(request.json, ["encoding_format"]) == "base64":
        return reply
    data = [each | {"embedding": array("f", b64decode(each["embedding"])).tolist()} for each in reply["data"]]
    return reply | {"data": data}


def _hurried(response: Response, in_bursts: bool) -> Response:
    """Keep only a few of a response's pauses, to save time. Which ones are kept varies between answers."""
    if isinstance(response.body, bytes):
        return response
    steps = list(response.body)
    pauses = [place for place, step in enumerate(steps) if isinstance(step, Pause)]
    every = len(pauses) // MOST_PAUSES + 1
    dropped = {*pauses} - {*pauses[len(steps) % every :: every]}
    kept = [step for place, step in enumerate(steps) if place not in dropped]
    return replace(response, body=kept, in_bursts=in_bursts)


def _as_an_sdk_keeps_it(value: Any) -> Any:
    """Drop the router's own fields from a part of its reply that the client sends back."""
    if isinstance(value, list):
        return [_as_an_sdk_keeps_it(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        # A call's `input` is the model's own data.
        key: member if key == "input" else _as_an_sdk_keeps_it(member)
        for key, member in value.items()
        if key in documented_names() or key == "reasoning_details" or traces_in([member])
        if (key, member) != ("content", "") and not (key == "index" and "function" in value)
    }
