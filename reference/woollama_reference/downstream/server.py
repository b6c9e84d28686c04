"""One configured server, kept connected for as long as the router runs."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import msgspec

from ..config import Server, Settings
from ..errors import InferenceError
from ..mcp_protocol.messages import Fields, Malformed, RpcError, encode, member, required
from ..mcp_protocol.revisions import LISTS, TOOLS, ListKind
from ..mcp_protocol.shapes import check_tool_result, needs_task
from ..values import Json, without
from .connection import Broken, Undelivered
from .owners import ROUTER, Caller
from .session import Session

Subscriber: TypeAlias = Callable[["ToolServer", Fields], None]

STEADY_SECONDS = 10
"""A server that stayed up for this long, or answered a call, is restarted at once."""
TURN_SECONDS = 5
"""How long a starting server keeps its turn. After that the next one starts, in case this one is stuck."""

log = logging.getLogger(__name__)


class ToolServer:
    def __init__(
        self,
        name: str,
        config: Server,
        settings: Settings,
        turns: asyncio.Semaphore,
        on_change: Callable[[], None],
    ) -> None:
        self.name = name
        self.config = config
        self.health: Literal["connecting", "connected", "retrying", "failed"] = "connecting"
        self.lists: dict[ListKind, dict[str, Json]] = {kind: {} for kind in LISTS}
        """What the server listed last. It is kept until a new session has listed, so no URI changes hands."""
        self.tools = self.lists[TOOLS]
        self.has_resources = False
        self.failures = 0
        self.last_error = "it is still starting"
        self.current: Session | None = None
        """The session, while the server is connected."""
        self._settings, self._turns, self._on_change = settings, turns, on_change
        self._attempt: Session | None = None
        self._running: asyncio.Task[None] | None = None
        self._settled = asyncio.Event()
        """Clear during the attempts that are worth waiting for: the first, and the first after a loss."""
        self._end_turn: Callable[[], object] = lambda: None
        self._steady_at = math.inf
        self._subscribers: dict[str, set[Subscriber]] = {}

    def start(self) -> asyncio.Task[None]:
        """Connect with the present config, and go on reconnecting until the task is cancelled."""
        self.health, self.failures = "connecting", 0
        self._settled.clear()
        self._running = asyncio.create_task(self._run())
        return self._running

    def retire(self) -> None:
        """Send nothing more to the running server, and end it once its calls are answered."""
        running, session = self._running, self.current
        self._running = self._attempt = self.current = None
        self.health, self.last_error = "failed", "it was removed from mcp.json"
        self._end_turn()
        assert running

        async def end_when_idle(session: Session) -> None:
            # This polls, because setting an Event would slow every call.
            while session.calls or session.connection.owners.working_for:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            running.cancel()

        if session:
            session.connection.spawn(end_when_idle(session))
        else:
            running.cancel()

    def remove(self) -> None:
        self.retire()
        self._settled.set()

    async def _run(self) -> None:
        while self._running is asyncio.current_task() and self.health != "failed":
            if self.failures and self._settled.is_set():
                await asyncio.sleep(min(2 ** min(self.failures, 20) / 4, self._settings.retry_max))
            if not self.config.url:
                await self._wait_for_turn()
            self._attempt = Session(self, self.config, self._settings)
            await self._attempt.run()

    async def _wait_for_turn(self) -> None:
        """Programs that all start at once share the CPU, and would all miss their time limit together."""
        await self._turns.acquire()
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        turn.add_done_callback(lambda _: self._turns.release())
        self._end_turn = turn.cancel
        asyncio.get_running_loop().call_later(TURN_SECONDS * min(self.failures + 1, 4), turn.cancel)

    def on_connected(self, session: Session) -> None:
        if session is not self._attempt or session.connection.cause:
            return
        self._end_turn()
        self.current, self.health = session, "connected"
        self.has_resources = session.declares("resources")
        self._steady_at = time.monotonic() + STEADY_SECONDS
        self._settled.set()
        self.on_listed(session)
        log.info("tool server %r is connected, with %d tools", self.name, len(self.tools))
        for uri in self._subscribers:
            session.connection.spawn(self._subscribe_again(session, uri))

    def on_listed(self, session: Session) -> None:
        if session is not self.current:
            return
        for kind in LISTS:
            if (entries := session.lists[kind].entries if kind in session.lists else {}) is not None:
                self.lists[kind] = entries
        self.lists[TOOLS] = {
            name: tool if session.has_tasks else without(tool, "execution")
            for name, tool in self.lists[TOOLS].items()
            if self.config.allows(name) and (session.has_tasks or not needs_task(tool))
        }
        # Routers that list each other would otherwise grow their lists for ever.
        deepest = self._settings.max_nesting or math.inf
        for kind, entries in self.lists.items():
            mark = "mcp__" if kind.key == "name" else "woollama://"
            self.lists[kind] = {key: entry for key, entry in entries.items() if key.count(mark) < deepest}
        self.tools = self.lists[TOOLS]
        self._on_change()

    def on_lost(self, session: Session, cause: str) -> None:
        if session is not self._attempt:
            return
        self._end_turn()
        lost, self.current = self.current, None
        if lost and time.monotonic() >= self._steady_at:
            self.failures = 0
        self.failures += 1
        self.health = "retrying" if self._settings.retry_max else "failed"
        self.last_error = cause
        log.warning("tool server %r is down (%s): %s", self.name, self.health, cause)
        if lost and self.failures == 1 and self.health == "retrying":
            self._settled.clear()
        else:
            self._settled.set()
        self._on_change()

    async def session(self) -> Session:
        """Return the session, once an attempt to connect has ended. Raises InferenceError if it failed."""
        while not self._settled.is_set():
            await self._settled.wait()
        if self.current is None:
            problem = f"the tool server {self.name!r} is down: {self.last_error}"
            raise InferenceError("upstream_error", f"{problem}. GET /v1/tools shows its state")
        return self.current

    async def relay(self, method: str, params: Fields, caller: Caller, resend: bool = True) -> Fields:
        """Send a request for a client. Raises RpcError if the server refuses it, else InferenceError."""
        session = self.current or await self.session()
        # This is checked last, since mcp.json may have been read again while the call waited.
        if (
            method == "tools/call"
            and params["name"] not in self.tools
            and not self.config.allows(params["name"])
        ):
            raise InferenceError(
                "upstream_error", f"{self._label(method, params)} is switched off in mcp.json"
            )
        session.calls += 1
        try:
            result = await session.relay(method, params, caller)
            self._steady_at = 0
            if method == "tools/call" and _is_final(result):
                check_tool_result(result)
        except TimeoutError:
            limit = f"{self._settings.tool_timeout or 0:g} s (WOOLLAMA_TOOL_TIMEOUT)"
            raise InferenceError(
                "timeout", f"{self._label(method, params)} timed out after {limit}"
            ) from None
        except (Broken, Malformed) as error:
            if resend and isinstance(error, Undelivered) and not method.startswith("tasks/"):
                return await self.relay(method, params, caller, resend=False)
            raise InferenceError("upstream_error", f"{self._label(method, params)} failed: {error}") from None
        finally:
            session.calls -= 1
        return result

    def _label(self, method: str, params: Fields) -> str:
        return f"{self.name}.{params['name']}" if method == "tools/call" else f"{method} on {self.name!r}"

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> Json:
        """Call a tool for the router itself, and return its whole result. Raises InferenceError."""
        try:
            result = await self.relay("tools/call", {"name": tool, "arguments": arguments}, ROUTER)
            check_tool_result(result)
            return msgspec.json.decode(encode(result), type=Json)
        except (RpcError, ValueError, RecursionError) as error:
            # The data may hold a URL that the user must open.
            data = f" {error.data!s:.2000}" if isinstance(error, RpcError) and error.data else ""
            raise InferenceError("upstream_error", f"{self.name}.{tool} failed: {error}{data}") from None

    async def subscribe(self, uri: str, subscriber: Subscriber, caller: Caller) -> None:
        """Have `subscriber` told of changes to a resource, also after the server restarts."""
        session = await self.session()
        self._subscribers.setdefault(uri, set()).add(subscriber)
        try:
            await session.subscribe(uri, caller)
        except BaseException as error:
            self.unsubscribe(uri, subscriber)
            if isinstance(error, Broken | TimeoutError):
                message = f"the subscription to {self.name!r} failed: {error!r}"
                raise InferenceError("upstream_error", message) from None
            raise

    def unsubscribe(self, uri: str, subscriber: Subscriber) -> None:
        """The server is told only when the last subscriber leaves."""
        if subscriber in self._subscribers.get(uri, ()):
            self._subscribers[uri].remove(subscriber)
            if not self._subscribers[uri]:
                del self._subscribers[uri]
                if self.current:
                    self.current.unsubscribe(uri)

    async def _subscribe_again(self, session: Session, uri: str) -> None:
        with suppress(RpcError, Broken, TimeoutError):
            await session.subscribe(uri)

    def on_updated(self, params: Fields) -> None:
        """Tell those who subscribed to the resource, or to one that it is a part of."""
        updated = required(params, "uri")
        told: set[Subscriber] = set()
        for uri, subscribers in self._subscribers.items():
            if is_within(updated, uri):
                told |= subscribers
        for subscriber in told:
            subscriber(self, params)


def is_within(uri: str, whole: str) -> bool:
    """Tell whether a resource is `whole` itself, or a part of it."""
    return uri == whole or uri.startswith(f"{whole.removesuffix('/')}/")


def _is_final(result: Fields) -> bool:
    """Tell a tool's own result from a new task, and from a request for input."""
    return "task" not in result and member(result, "resultType", str) in (None, "complete")
