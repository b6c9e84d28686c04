"""One MCP client and its requests, whatever its transport."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

from msgspec import UNSET

from ...downstream import Caller
from ...mcp_protocol import messages, revisions
from ...mcp_protocol.messages import Fields, Malformed, Message, RequestId, RpcError, member, meta_of
from ...mcp_protocol.revisions import LOG_LEVELS, STATELESS
from ...mcp_protocol.shapes import result_for
from ...values import Json, new_id
from ..http.replies import explained
from .listeners import Listener
from .tasks import with_task_id

if TYPE_CHECKING:
    from .gateway import Gateway

Send: TypeAlias = Callable[[bytes], None]
Respond: TypeAlias = Callable[[Json | list[Json] | None], None]
"""Called once for each message: with its response, or with None if it gets none."""

ANSWER_SECONDS = 600
"""How long a client has to answer a server's question."""
MOST_REQUESTS = 10_000
"""How many requests one client may have running."""


class Client:
    """A session, or the sender of one stateless request over HTTP."""

    def __init__(self, gateway: "Gateway") -> None:
        self.gateway = gateway
        self.revision = ""
        """The revision that its handshake agreed on, or "" if there was no handshake."""
        self.capabilities: Json = {}
        self.log_level = ""
        self.stream: Send | None = None
        """Takes the messages that belong to no open request."""
        self.listener = Listener(self._send_unasked)
        self.requests: dict[RequestId, Request] = {}
        self._questions: dict[str, asyncio.Future[Fields | RpcError]] = {}

    def _send_unasked(self, data: bytes) -> None:
        if self.stream:
            self.stream(data)

    def receive(self, message: Message | list[Message], send: Send | None, respond: Respond) -> None:
        """Take a message or a batch. What the work on it has to say before its response goes to `send`."""
        if isinstance(message, list):
            return self._receive_batch(message, send, respond)
        id = None if message.id is UNSET else message.id
        try:
            if message.jsonrpc != "2.0" or (message.method and message.id is None):
                raise RpcError(messages.INVALID_REQUEST, "the message is not JSON-RPC 2.0, or its id is null")
            if message.method and id is not None:
                return self._begin(Request(self, id, message, send, respond))
            if message.method:
                self._on_notification(message.method, message.params or {})
            elif message.result is None and message.error is None:
                raise RpcError(messages.INVALID_REQUEST, "the message has no method, result or error")
            elif (question := self._questions.get(str(id))) and not question.done():
                question.set_result(message.outcome())
        except RpcError as error:
            return respond(error.response(id))
        return respond(None)

    def _receive_batch(self, batch: list[Message], send: Send | None, respond: Respond) -> None:
        if not 0 < len(batch) <= MOST_REQUESTS or not "" < self.revision <= revisions.WITH_BATCHES:
            problem = f"a batch needs 1 to {MOST_REQUESTS:,} messages and revision {revisions.WITH_BATCHES}"
            respond(RpcError(messages.INVALID_REQUEST, problem).response(None))
            return
        responses: list[Json | list[Json] | None] = []

        def collect(response: Json | list[Json] | None) -> None:
            responses.append(response)
            if len(responses) == len(batch):
                respond([each for each in responses if isinstance(each, dict)] or None)

        for message in batch:
            self.receive(message, send, collect)

    def _begin(self, request: "Request") -> None:
        if request.id in self.requests:
            raise RpcError(messages.INVALID_REQUEST, "a request with this id is still running")
        if len(self.requests) >= MOST_REQUESTS:
            raise RpcError(messages.INTERNAL_ERROR, f"{MOST_REQUESTS:,} requests are already running")
        if request.method == "initialize" and request.revision != STATELESS:
            self._shake_hands(request)
        elif not request.revision and request.method != "ping":
            raise Malformed(f"send `initialize` first, or give {revisions.REVISION} in `_meta`")
        self.requests[request.id] = request
        request.work = asyncio.create_task(request.run())

    def _shake_hands(self, request: "Request") -> None:
        asked = messages.required(request.params, "protocolVersion")
        declared = member(request.params, "capabilities", dict) or {}
        known = asked in revisions.HANDSHAKE_REVISIONS
        self.revision = request.revision = asked if known else revisions.LATEST_HANDSHAKE
        # Only what the router acts on is kept, so that a session is small whatever its client sends.
        self.capabilities = {
            name: {
                feature: {} for feature in ("form", "url", "tools", "context") if feature in declared[name]
            }
            for name in ("elicitation", "sampling", "roots")
            if isinstance(declared.get(name), dict)
        }

    def _on_notification(self, method: str, params: Fields) -> None:
        if method == "notifications/initialized":
            self.gateway.listeners.add(self.listener)
        elif method == "notifications/roots/list_changed":
            self.gateway.on_roots_changed(self)
        elif method == "notifications/cancelled":
            with suppress(Malformed):
                if request := self.requests.get(member(params, "requestId", RequestId)):
                    request.cancel()

    async def ask(self, method: str, params: Fields, send: Send) -> Fields:
        """Send the client a request, and return its answer. Only this client's response is accepted."""
        id = new_id("ask_")
        answer: asyncio.Future[Fields | RpcError] = asyncio.Future()
        self._questions[id] = answer
        send(messages.request(id, method, params))
        try:
            outcome = await asyncio.wait_for(answer, ANSWER_SECONDS)
        except TimeoutError:
            outcome = RpcError(messages.INTERNAL_ERROR, f"the client gave no answer in {ANSWER_SECONDS} s")
        finally:
            del self._questions[id]
            if answer.cancelled():
                send(messages.notification("notifications/cancelled", {"requestId": id}))
        if isinstance(outcome, RpcError):
            raise outcome
        return outcome

    def close(self, why: str = "the session has ended") -> None:
        """End all that runs for this client."""
        error = RpcError(messages.INTERNAL_ERROR, why)
        for request in list(self.requests.values()):
            request.cancel(error)
        for question in self._questions.values():
            if not question.done():
                question.set_result(error)
        self.stream = None
        self.gateway.listeners.discard(self.listener)
        self.listener.close()


class Request(Caller):
    """A client's request, and the way back to that client for what a server says while it works on it."""

    client: Client
    work: asyncio.Task[None]
    task_id = ""
    """The public id of the task that this request has started, or asks about."""
    _progress = -math.inf

    def __init__(
        self, client: Client, id: RequestId, message: Message, send: Send | None, respond: Respond
    ) -> None:
        self.client, self.id, self.method = client, id, message.method
        self.params: Fields = message.params or {}
        self.send = send
        self._respond: Respond | None = respond
        meta = meta_of(self.params)
        self.progress_token = meta.get("progressToken")
        if revisions.REVISION in meta:
            check_stateless(meta)
            self.revision, self.capabilities = STATELESS, meta[revisions.CAPABILITIES]
            self.log_level = meta.get(revisions.LOG_LEVEL) or ""
        else:
            self.revision, self.capabilities = client.revision, client.capabilities
            self.log_level = client.log_level

    async def run(self) -> None:
        try:
            result = await self.client.gateway.answer(self)
            response = messages.response(self.id, result_for(self.revision, self.method, result))
        except RpcError as error:
            if error.code == messages.RESOURCE_NOT_FOUND and self.revision == STATELESS:
                error.code = messages.INVALID_PARAMS
            response = error.response(self.id)
        except Exception as error:
            response = RpcError(messages.INTERNAL_ERROR, explained(error).message).response(self.id)
        self._finish(response)

    def cancel(self, error: RpcError | None = None) -> None:
        self._finish(error.response(self.id) if error else None)
        self.work.cancel()

    def _finish(self, response: Json | None) -> None:
        if respond := self._respond:
            # A task keeps its request for a long time, so the request lets go of all that is large.
            self._respond, self.send, self.params = None, None, {}
            del self.client.requests[self.id]
            respond(response)

    def _way_back(self) -> Send | None:
        """A stateless client hears nothing once it has its response. A session may have its own stream."""
        return self.send or (None if self.revision == STATELESS else self.client.stream)

    def notify(self, method: str, params: Fields) -> None:
        if method == "notifications/progress":
            progress = messages.required(params, "progress", float)
            if self.progress_token is None or progress <= self._progress:
                return
            if self._respond and not self.send:
                return  # On the session's stream it could arrive after the response, which MCP forbids.
            self._progress = progress
            params = params | {"progressToken": self.progress_token}
        elif method == "notifications/message" and not self._wants_log(member(params, "level", str)):
            return
        elif method == "notifications/tasks/status" and self.revision != revisions.WITH_TASKS:
            return  # The router runs this task for a client that has none.
        if send := self._way_back():
            send(messages.notification(method, with_task_id(params, self)))

    def _wants_log(self, level: str | None) -> bool:
        """Without a level of its own, a session gets all messages and a stateless request gets none."""
        least = self.log_level if self.revision == STATELESS else self.client.log_level or LOG_LEVELS[0]
        return bool(least) and level in LOG_LEVELS[LOG_LEVELS.index(least) :]

    async def ask(self, method: str, params: Fields) -> Fields:
        if self.revision == STATELESS or not (send := self._way_back()):
            raise RpcError(messages.INTERNAL_ERROR, f"the client has no open stream to take {method}")
        if member(params, "mode", str) == "url":
            params = {"elicitationId": new_id("elicitation_")} | params  # A stateless server gives none.
        answer = await self.client.ask(method, with_task_id(params, self), send)
        if revisions.RELATED_TASK in (meta := meta_of(answer)):
            answer["_meta"] = meta | {revisions.RELATED_TASK: meta_of(params).get(revisions.RELATED_TASK)}
        return answer


def check_stateless(meta: Json) -> None:
    """Raise RpcError unless `_meta` has what each stateless request must have, in a known revision."""
    revision = meta.get(revisions.REVISION)
    if isinstance(revision, str) and revision != STATELESS:
        data = {"supported": [STATELESS], "requested": revision}
        raise RpcError(messages.UNSUPPORTED_REVISION, "this revision is not served without a handshake", data)
    if revision != STATELESS or not isinstance(meta.get(revisions.CAPABILITIES), dict):
        raise Malformed(f"`_meta` must hold {revisions.REVISION} and {revisions.CAPABILITIES}")
    if meta.get(revisions.LOG_LEVEL) not in (None, *LOG_LEVELS):
        raise Malformed(f"{revisions.LOG_LEVEL} must be one of: {', '.join(LOG_LEVELS)}")
