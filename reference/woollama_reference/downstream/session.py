"""One session with a server, from its handshake to its end, in whichever revision the server speaks."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING

from ..config import Server, Settings
from ..mcp_protocol import revisions
from ..mcp_protocol.headers import headers_for
from ..mcp_protocol.messages import METHOD_NOT_FOUND, Fields, RpcError, member, meta_of, required
from ..mcp_protocol.revisions import IDENTITY, LISTS, LOG_LEVELS, STATELESS, TOOLS, WITH_TASKS, ListKind
from ..mcp_protocol.shapes import needs_task
from ..values import Json, without
from .connection import Broken, Connection, Undelivered
from .http import LONGEST_WAIT, HttpTransport, over_http
from .lists import ListCopy
from .owners import Caller
from .stdio import over_stdio

if TYPE_CHECKING:
    from .server import ToolServer

# All that some client may be able to do. A request that its own client cannot answer is refused.
CAPABILITIES = {
    "elicitation": {"form": {}, "url": {}},
    "sampling": {"tools": {}},
    "roots": {"listChanged": True},
}
MOST_ROUNDS = 32
"""How often a stateless server may ask for input during one call."""
_STATELESS_META = (revisions.REVISION, revisions.CAPABILITIES, revisions.CLIENT_INFO, revisions.LOG_LEVEL)


class Session:
    def __init__(self, server: "ToolServer", config: Server, settings: Settings) -> None:
        self.name = server.name
        self.is_stateless = False
        self.capabilities: Json = {}
        self.instructions = ""
        self.lists: dict[ListKind, ListCopy] = {}
        self.connection = Connection(self._on_notification, self._on_end)
        self._server, self._config, self._settings = server, config, settings
        self._ended = asyncio.Event()
        self._log_level = len(LOG_LEVELS)
        """The place in LOG_LEVELS of the lowest level that the server has been asked for."""
        self._watches: dict[str, asyncio.Task[None]] = {}
        self._acknowledged: dict[str, asyncio.Event] = {}

    async def run(self) -> None:
        """Connect, and return once the session has ended and its transport is closed."""
        config, settings, connection = self._config, self._settings, self.connection
        try:
            async with (
                over_http(config, settings.environ, connection)
                if config.url
                else over_stdio(config, settings.child_environ, connection)
            ) as connection.transport:
                try:
                    await self._serve()
                finally:
                    connection.close()
        except Exception as error:
            connection.end(str(error) or type(error).__name__)

    async def _serve(self) -> None:
        seconds = self._settings.connect_timeout
        try:
            async with asyncio.timeout(seconds):
                await self._open()
        except TimeoutError:
            self.connection.end(f"no answer within {seconds} s (WOOLLAMA_MCP_CONNECT_TIMEOUT_SECS)")
        except (RpcError, Broken) as error:
            self.connection.end(str(error) or "it refused the handshake")
        else:
            self._server.on_connected(self)
            await self._ended.wait()
            # If the server forgot the session, the other calls are about to hear that they did not run.
            if waiting := self.connection.waiting.values():
                await asyncio.wait(waiting, timeout=1)

    def _on_end(self, cause: str) -> None:
        self._ended.set()
        self._server.on_lost(self, cause)

    def declares(self, *path: str) -> bool:
        """Tell whether the server has a capability, such as `resources`, `subscribe`."""
        value: object = self.capabilities
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        return value is not None and value is not False

    async def _open(self) -> None:
        transport = self.connection.transport
        if isinstance(transport, HttpTransport) and self._config.type == "sse":
            with suppress(Broken):  # Many entries say so although their server has moved on.
                await transport.open_old_stream()
        greeting = await self._greet()
        self.capabilities = member(greeting, "capabilities", dict) or {}
        self.instructions = member(greeting, "instructions", str) or ""
        self.lists = {
            kind: ListCopy(kind, self, lambda: self._server.on_listed(self))
            for kind in LISTS
            if self.declares(kind.capability)
        }
        for kind, copy in self.lists.items():
            if kind is not TOOLS:
                copy.refresh()
        if TOOLS in self.lists:
            await self.lists[TOOLS].fetch()
        if self.is_stateless:
            self.connection.spawn(self._listen({kind.filter: True for kind in self.lists}))
        elif isinstance(transport, HttpTransport):
            self.connection.spawn(transport.listen(on_open=self._refresh_lists))

    async def _greet(self) -> Fields:
        """Try the handshake first: many servers have nothing else, and some exit on an unknown method."""
        hello = {"capabilities": CAPABILITIES, "clientInfo": IDENTITY}
        try:
            greeting = await self.request(
                "initialize", {"protocolVersion": revisions.LATEST_HANDSHAKE} | hello
            )
        except RpcError as refusal:
            self._use_revision(STATELESS)
            try:
                return await self.request("server/discover", {})
            except RpcError:
                raise refusal from None
        revision = member(greeting, "protocolVersion", str)
        if revision not in revisions.HANDSHAKE_REVISIONS:
            raise Broken(f"it speaks MCP revision {revision!r}, which this router does not")
        self._use_revision(revision)
        if isinstance(sending := self.connection.notify("notifications/initialized"), asyncio.Task):
            await asyncio.wait([sending])  # Over HTTP, the next request could overtake it.
        return greeting

    def _use_revision(self, revision: str) -> None:
        self.is_stateless = revision == STATELESS
        if isinstance(self.connection.transport, HttpTransport):
            self.connection.transport.revision = revision

    def request(self, method: str, params: Fields, caller: Caller | None = None) -> Awaitable[Fields]:
        """Send one request, with the `_meta` and the headers that the server's revision wants."""
        headers = None
        if self.is_stateless:
            meta: Json = {revisions.REVISION: STATELESS, revisions.CLIENT_INFO: IDENTITY}
            meta[revisions.CAPABILITIES] = caller.capabilities if caller else {}
            if caller and caller.log_level:
                meta[revisions.LOG_LEVEL] = caller.log_level
            params = params | {"_meta": without(meta_of(params), *_STATELESS_META) | meta}
            if self._config.url:
                tool = self._server.tools.get(required(params, "name")) if method == "tools/call" else None
                headers = headers_for(method, params, tool)
        elif caller and caller.revision == STATELESS:
            meta = without(meta_of(params), *_STATELESS_META)
            params = without(params, "_meta") | ({"_meta": meta} if meta else {})
        seconds = self._settings.tool_timeout if caller else self._settings.connect_timeout
        if method == "subscriptions/listen":
            seconds = None
        return self.connection.request(method, params, caller, seconds, headers)

    async def relay(self, method: str, params: Fields, caller: Caller) -> Fields:
        """Send a client's request, and do for the client what its own revision gives it no way to do."""
        if self.is_stateless:
            params = without(params, "task")
            if caller.revision != STATELESS:
                return await self._supply_input(method, params, caller)
            return await self.request(method, params, caller)
        if caller.log_level:
            await self._lower_log_level(caller.log_level)
        if (holder := self.connection.roots_from) and holder.client is not caller.client:
            self.connection.roots_from = None  # The server must not go on with another client's roots.
            self.connection.notify("notifications/roots/list_changed")
        if method == "tasks/result":
            self.connection.owners.remember(("task result", required(params, "taskId")), caller)
        elif method == "tools/call":
            if "task" in params and (caller.revision != WITH_TASKS or not self.has_tasks):
                params = without(params, "task")
            if caller.revision != WITH_TASKS and needs_task(self._server.tools.get(params["name"], {})):
                return await self._run_as_task(params, caller)
        return await self.request(method, params, caller)

    @property
    def has_tasks(self) -> bool:
        return not self.is_stateless and self.declares("tasks", "requests", "tools", "call")

    async def _supply_input(self, method: str, params: Fields, caller: Caller) -> Fields:
        """Put a stateless server's questions to a client with a session, and send the answers back."""
        extra: Fields = {}
        for round in range(MOST_ROUNDS):
            result = await self.request(method, params | extra, caller)
            if member(result, "resultType", str) != "input_required":
                return result
            extra = {"requestState": result["requestState"]} if "requestState" in result else {}
            questions = member(result, "inputRequests", dict[str, Json]) or {}
            if not questions and not extra:
                raise Broken("it asks for input, but does not say for which")
            for key, question in questions.items():
                asked, details = str(question.get("method")), question.get("params") or {}
                caller.check_can_answer(asked, details)
                extra.setdefault("inputResponses", {})[key] = await caller.ask(asked, details)
            if not questions:
                await asyncio.sleep(0.05 * round)
        raise Broken(f"it asked for input more than {MOST_ROUNDS} times")

    async def _run_as_task(self, params: Fields, caller: Caller) -> Fields:
        """Call a tool that only runs as a task, for a client that has no tasks."""
        created = await self.request("tools/call", params | {"task": {}}, caller)
        if not (task := member(created, "task", dict)):
            return created
        which = {"taskId": task.get("taskId")}
        try:
            result = await self.request("tasks/result", which, caller)
        except Undelivered as error:
            raise Broken(str(error)) from None  # The call itself did arrive.
        except (asyncio.CancelledError, TimeoutError):
            self.tell("tasks/cancel", which)
            raise
        return result | {"_meta": without(meta_of(result), revisions.RELATED_TASK)}

    def tell(self, method: str, params: Fields) -> None:
        """Send a request whose outcome nobody waits for."""

        async def send() -> None:
            with suppress(RpcError, Broken, TimeoutError):
                await self.request(method, params)

        self.connection.spawn(send())

    async def _lower_log_level(self, level: str) -> None:
        """The server logs for the client that wants the most. Each client's own level is applied later."""
        if LOG_LEVELS.index(level) < self._log_level and self.declares("logging"):
            self._log_level = LOG_LEVELS.index(level)
            with suppress(RpcError):
                await self.request("logging/setLevel", {"level": level})

    async def subscribe(self, uri: str, caller: Caller | None = None) -> None:
        if not self.is_stateless:
            await self.request("resources/subscribe", {"uri": uri}, caller)
            return
        if not self.declares("resources", "subscribe"):
            raise RpcError(METHOD_NOT_FOUND, f"the server {self.name!r} has no subscriptions")
        if uri not in self._watches:
            self._acknowledged[uri] = asyncio.Event()
            self._watches[uri] = self.connection.spawn(self._listen({"resourceSubscriptions": [uri]}))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._acknowledged[uri].wait(), 2)

    def unsubscribe(self, uri: str) -> None:
        if watch := self._watches.pop(uri, None):
            watch.cancel()
            del self._acknowledged[uri]
        elif not self.is_stateless:
            self.tell("resources/unsubscribe", {"uri": uri})

    async def _listen(self, wanted: Json) -> None:
        """Keep a stream of notifications from a stateless server open. It may end at any time."""
        clock, wait = asyncio.get_running_loop().time, 0.05
        while not self.connection.cause:
            began = clock()
            try:
                await self.request("subscriptions/listen", {"notifications": wanted})
            except (RpcError, Broken) as error:
                if getattr(error, "code", None) == METHOD_NOT_FOUND:
                    return
            wait = min(wait * 2, LONGEST_WAIT) if clock() - began < 1 else 0.1
            await asyncio.sleep(wait)

    def _refresh_lists(self) -> None:
        """Catch up on the changes that were announced while no stream was open."""
        for copy in self.lists.values():
            copy.refresh()

    def _on_notification(self, method: str, params: Fields) -> None:
        if method == "notifications/resources/updated":
            self._server.on_updated(params)
        elif method == "notifications/subscriptions/acknowledged":
            uris = (member(params, "notifications", dict) or {}).get("resourceSubscriptions")
            if not isinstance(uris, list) or not uris:
                self._refresh_lists()
            elif acknowledged := self._acknowledged.get(str(uris[0])):
                acknowledged.set()
        for kind, copy in self.lists.items():
            if method == kind.changed:
                copy.refresh()
