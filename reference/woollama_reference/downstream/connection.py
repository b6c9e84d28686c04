"""JSON-RPC with one server: sends requests under ids of its own, and routes all that comes back."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, Protocol, TypeVar

from msgspec import UNSET

from ..mcp_protocol import messages
from ..mcp_protocol.messages import Fields, Malformed, Message, RequestId, RpcError, member, meta_of
from ..mcp_protocol.revisions import RELATED_TASK
from ..values import without
from .owners import ROUTER, UNKNOWN, Caller, Owners
from .question_tasks import QuestionTasks

T = TypeVar("T")
log = logging.getLogger(__name__)

ROOTS_SECONDS = 5
"""How long a client has to give the roots that replace another's. All calls to the server wait for that."""


class Broken(Exception):
    """A request got no usable response. It may have run, so it is never sent again."""


class Undelivered(Broken):
    """The session ended before the server took the request, so it did not run."""


class Transport(Protocol):
    def send(self, data: bytes, id: int | None, headers: Mapping[str, str] | None) -> object:
        """Start to send a message. `id` is given for a request."""

    def cancel(self, id: int) -> bool:
        """Stop reading the response to a request. Returns whether that alone tells the server."""


async def delivered(sending: object) -> None:
    """Wait until the server has a message that was sent. Over HTTP, the next one could overtake it."""
    if isinstance(sending, asyncio.Task):
        await asyncio.wait([sending])


class Connection:
    def __init__(self, on_notification: Callable[[str, Fields], None], on_end: Callable[[str], None]) -> None:
        self.transport: Transport
        self.owners = Owners()
        self.waiting: dict[int, asyncio.Future[Fields | Exception]] = {}
        """For each request that has no response yet, where its result or its error will go."""
        self.cause = ""
        """Why the connection has ended, once it has."""
        self.roots_from: Caller | None = None
        """The client whose roots the server was given last. It is ROUTER once they have been dropped."""
        self._replacing_roots = asyncio.Lock()
        self._on_notification, self._on_end = on_notification, on_end
        self._loop = asyncio.get_running_loop()
        self._ids = count(1)
        self._questions: dict[RequestId, tuple[Caller | None, asyncio.Task[None]]] = {}
        self._question_tasks = QuestionTasks()
        self._answering_roots: asyncio.Task[None] | None = None
        self._last_answer: object = None
        self._background: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run something that ends with the connection."""
        task = self._loop.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    def end(self, cause: str) -> None:
        """Report that the connection is of no more use. The first cause counts."""
        if not self.cause:
            self.cause = cause
            self._on_end(cause)

    def close(self) -> None:
        """Fail the requests that still wait, and stop all other work."""
        self.cause = self.cause or "the router has closed its connection"
        for id in list(self.waiting):
            self.settle(id, Broken(self.cause))
        for task in self._background:
            task.cancel()

    def notify(self, method: str, params: Fields | None = None) -> object:
        return self.transport.send(messages.notification(method, params), None, None)

    async def request(
        self,
        method: str,
        params: Fields,
        caller: Caller | None = None,
        seconds: float | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Fields:
        """Send a request once, and return its result. Raises RpcError, Broken or TimeoutError."""
        if self.cause:
            raise Broken(self.cause)
        id = next(self._ids)
        if "_meta" in params and "progressToken" in (meta := meta_of(params)):
            params = params | {"_meta": meta | {"progressToken": id}}  # Two clients may use one token.
        self.transport.send(messages.request(id, method, params), id, headers)
        self.waiting[id] = waiting = self._loop.create_future()
        if caller:
            self.owners.begin(id, caller)
        timer = self._loop.call_later(seconds, self._time_out, id, seconds) if seconds else None
        try:
            outcome: Fields | Exception = await waiting
        finally:
            if timer:
                timer.cancel()
            if self.waiting.pop(id, None):
                self._abandon(id, method)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def settle(self, id: int, outcome: Fields | Exception) -> None:
        """End a request with its result or its error."""
        if isinstance(outcome, Broken) and not isinstance(outcome, Undelivered):
            self.owners.abandon(id)
        else:
            self.owners.finish(id)
        if (waiting := self.waiting.pop(id, None)) and not waiting.done():
            waiting.set_result(outcome)

    def _time_out(self, id: int, seconds: float) -> None:
        caller = self.owners.working_for.get(id)
        is_asked = any(asked is caller for asked, _ in self._questions.values())
        if caller and (is_asked or self._question_tasks.open_for(caller)):
            # The server is waiting for the user, and the question has a time limit of its own.
            self._loop.call_later(seconds, self._time_out, id, seconds)
        elif (waiting := self.waiting.get(id)) and not waiting.done():
            waiting.set_result(TimeoutError())

    def _abandon(self, id: int, method: str) -> None:
        caller = self.owners.working_for.get(id)
        self.owners.abandon(id)
        if not self.transport.cancel(id) and method != "initialize" and not self.cause:
            self.notify("notifications/cancelled", {"requestId": id})
        # A task goes on without the request for its result.
        if caller and method != "tasks/result":
            self._withdraw_questions(caller)

    def _withdraw_questions(self, caller: Caller) -> None:
        """Refuse the open questions of a call that has ended, so that a late answer changes nothing."""
        for asking in self._question_tasks.open_for(caller):
            asking.cancel()
        for question, (asked, answering) in list(self._questions.items()):
            if asked is caller:
                answering.cancel()
                del self._questions[question]
                error = RpcError(messages.INTERNAL_ERROR, "the call was cancelled")
                self.transport.send(messages.encode(error.response(question)), None, None)

    def may_hold_other_roots(self, caller: Caller) -> bool:
        return self._replacing_roots.locked() or self._holds_other_roots(caller)

    def _holds_other_roots(self, caller: Caller) -> bool:
        if self.roots_from is ROUTER:
            return "roots" in caller.capabilities
        return self.roots_from is not None and self.roots_from.client is not caller.client

    async def replace_roots(self, caller: Caller, seconds: float | None) -> None:
        """Have the server drop another client's roots before it works for this one.

        A server that keeps roots asks again when it is told of a change. It has done so by the time that
        it answers the ping, so the router knows whether there is an answer to wait for.
        """
        async with self._replacing_roots:
            if not self._holds_other_roots(caller):
                return  # An earlier call has replaced them.
            self.roots_from = self._answering_roots = None
            # The question may come before the ping has gone, so the client counts as a caller from now.
            self.owners.begin(replacement := next(self._ids), caller)
            try:
                await delivered(self.notify("notifications/roots/list_changed"))
                with suppress(RpcError):
                    await self.request("ping", {}, caller, seconds)
                await delivered(self._answering_roots)
                await delivered(self._last_answer)
            except BaseException:
                self._withdraw_questions(caller)
                self.roots_from = UNKNOWN  # The next call must try again, whoever makes it.
                raise
            finally:
                self.owners.finish(replacement)

    def receive(self, data: bytes, stream_of: int | None = None) -> None:
        """Take one message from the server. `stream_of` is the request whose HTTP response held it."""
        try:
            parsed = messages.parse(data)
        except RpcError as error:
            id = messages.guess_id(data)
            if isinstance(id, int) and b'"method"' not in data[: messages.EDGE]:
                self.settle(id, Broken(error.message))
            elif data.strip():
                log.warning("a tool server sent something that is not JSON-RPC: %.200r", data)
            return
        for message in parsed if isinstance(parsed, list) else (parsed,):
            try:
                self._route(message, stream_of)
            except Malformed as error:
                log.warning("a tool server sent a malformed %.80s: %s", message.method or "response", error)

    def _route(self, message: Message, stream_of: int | None) -> None:
        method, params = message.method, message.params or {}
        if not method:
            # A server that refuses an HTTP request before it has read it gives no id.
            if isinstance(id := message.id or (message.error and stream_of), int):
                outcome = message.outcome()
                with suppress(Malformed):
                    self._remember_names(id, outcome)
                self.settle(id, outcome)
        elif message.id is not UNSET and message.id is not None:
            owner = None
            with suppress(Malformed):
                owner = self._owner(method, params, stream_of)
            answering = self.spawn(self._answer(message.id, method, params, owner))
            self._questions[message.id] = owner, answering
            if method == "roots/list":
                self._answering_roots = answering
        elif method == "notifications/cancelled":
            if question := self._questions.pop(member(params, "requestId", RequestId), None):
                question[1].cancel()
        elif method.endswith(("/list_changed", "/resources/updated", "/subscriptions/acknowledged")):
            self._on_notification(method, params)
        elif owner := self._owner(method, params, stream_of):
            owner.notify(method, params)

    def _owner(self, method: str, params: Fields, stream_of: int | None) -> Caller | None:
        """Apply the rules that `owners` explains."""
        owners = self.owners
        match method, meta_of(params).get(RELATED_TASK):
            case "tasks/get" | "tasks/result" | "tasks/cancel", _:
                return None  # The router answers these by itself.
            case "notifications/progress", _:
                token = member(params, "progressToken", RequestId)
                return owners.working_for.get(token) or owners.named(("progress", token))
            case "notifications/elicitation/complete", _:
                return owners.named(("elicitation", member(params, "elicitationId", str)))
            case "notifications/tasks/status", _:
                return owners.named(("task", member(params, "taskId", str)))
            case _, {"taskId": str(task)} if stream_of is None:
                # The request that awaits the task's result is preferred, since it has an open stream.
                return owners.named(("task result", task)) or owners.named(("task", task))
        if stream_of is not None:
            return owners.working_for.get(stream_of)
        return owners.infer(if_idle=self.roots_from if method == "roots/list" else None)

    def _remember_names(self, id: int, outcome: Fields | RpcError) -> None:
        """Note who owns a new task, or the elicitations that an error asks for."""
        if not (caller := self.owners.working_for.get(id)):
            return
        match outcome:
            case RpcError(code=messages.URL_ELICITATION_REQUIRED, data={"elicitations": list(wanted)}):
                for elicitation in wanted:
                    if isinstance(elicitation, dict):
                        self.owners.remember(("elicitation", str(elicitation.get("elicitationId"))), caller)
            case dict() if "task" in outcome:
                task = member(outcome, "task", dict) or {}
                self.owners.remember(("task", str(task.get("taskId"))), caller)
                self.owners.remember(("progress", id), caller)

    async def _answer(self, id: RequestId, method: str, params: Fields, owner: Caller | None) -> None:
        must_drop_roots = method == "roots/list" and self._replacing_roots.locked()
        try:
            reply = messages.response(id, await self._ask(owner, method, params))
        except RpcError as error:
            reply = error.response(id)
            if must_drop_roots:  # After a refusal, the server would keep another client's roots.
                reply, self.roots_from = messages.response(id, {"roots": []}), ROUTER
        finally:
            self._questions.pop(id, None)
        self._last_answer = self.transport.send(messages.encode(reply), None, None)

    async def _ask(self, owner: Caller | None, method: str, params: Fields) -> Fields:
        if method == "ping":
            return {}
        if method.startswith("tasks/"):
            return await self._question_tasks.answer(method, params)
        if owner is None:
            message = f"the router cannot tell which of its clients this {method} is for"
            raise RpcError(messages.INTERNAL_ERROR, message)
        owner.check_can_answer(method, params)
        if elicitation := member(params, "elicitationId", str):
            self.owners.remember(("elicitation", elicitation), owner)
        if method == "roots/list":
            return await self._ask_for_roots(owner, params)
        if member(params, "task", dict) is not None:
            return self._question_tasks.start(owner, self.spawn(owner.ask(method, without(params, "task"))))
        return await owner.ask(method, params)

    async def _ask_for_roots(self, owner: Caller, params: Fields) -> Fields:
        self.roots_from = owner
        try:
            async with asyncio.timeout(ROOTS_SECONDS if self._replacing_roots.locked() else None):
                roots = await owner.ask("roots/list", params)
        except TimeoutError:
            raise RpcError(messages.INTERNAL_ERROR, "the client did not give its roots in time") from None
        self.roots_from = owner  # Another client's call may have replaced them while this one was asked.
        return roots
