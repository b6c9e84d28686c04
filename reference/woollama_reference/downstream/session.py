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
from . import bridges, question_tasks
from .connection import Broken, Connection, Undelivered, delivered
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
    "tasks": question_tasks.CAPABILITY,
}
_STATELESS_META = (revisions.REVISION, revisions.CAPABILITIES, revisions.CLIENT_INFO, revisions.LOG_LEVEL)


class Session:
    def __init__(self, server: "ToolServer", config: Server, settings: Settings) -> None:
        self.name = server.name
        self.is_stateless = False
        self.capabilities: Json = {}
        self.instructions = ""
        self.tool_timeout = settings.tool_timeout
        self.lists: dict[ListKind, ListCopy] = {}
        self.calls = 0
        """How many calls are under way. One may have no open request while it waits for its client."""
        self.connection = Connection(self._on_notification, self._on_end)
        self._server, self._config, self._settings = server, config, settings
        self._ended = asyncio.Event()
        self._logs_all = False
        self._watches: dict[str, asyncio.Task[None]] = {}
        self._acknowledged: dict[str, asyncio.Event] = {}
        self._unsubscribing: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Connect, and return once the session has ended and its transport is closed."""
        config, settings, connection = self._config, self._settings, self.connection
        try:
            async with (
                over_http(config, settings.environ, connection)
                if config.url
                else over_stdio(self.name, config, settings.child_environ, connection)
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
        await delivered(self.connection.notify("notifications/initialized"))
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
            given = meta_of(params)
            own = caller.capabilities if caller else {}
            meta[revisions.CAPABILITIES] = own | given.get(revisions.CAPABILITIES, {})
            if caller and caller.log_level:
                meta[revisions.LOG_LEVEL] = caller.log_level
            params = params | {"_meta": without(given, *_STATELESS_META) | meta}
            if self._config.url:
                tool = self._server.tools.get(required(params, "name")) if method == "tools/call" else None
                headers = headers_for(method, params, tool)
        elif caller and caller.revision == STATELESS:
            meta = without(meta_of(params), *_STATELESS_META)
            params = without(params, "_meta") | ({"_meta": meta} if meta else {})
        seconds = self.tool_timeout if caller else self._settings.connect_timeout
        if method == "subscriptions/listen":
            seconds = None
        return self.connection.request(method, params, caller, seconds, headers)

    async def relay(self, method: str, params: Fields, caller: Caller) -> Fields:
        """Send a client's request, in the way that this pair of revisions needs."""
        if self.is_stateless:
            params = without(params, "task")
            if caller.revision != STATELESS:
                return await bridges.call_stateless(self, method, params, caller)
            return await self.request(method, params, caller)
        if caller.log_level and not self._logs_all and self.declares("logging"):
            await self._ask_for_all_logs()
        if self.connection.may_hold_other_roots(caller):
            await self._replace_roots(caller)
        if method == "tasks/result":
            self.connection.owners.remember(("task result", required(params, "taskId")), caller)
        elif method == "tools/call":
            if "task" in params and (caller.revision != WITH_TASKS or not self.has_tasks):
                params = without(params, "task")
            if caller.revision != WITH_TASKS and needs_task(self._server.tools.get(params["name"], {})):
                return await bridges.run_as_task(self, params, caller)
        return await self.request(method, params, caller)

    async def _replace_roots(self, caller: Caller) -> None:
        """If the session ends meanwhile, the call itself has not been sent, and may go to the next one."""
        try:
            await self.connection.replace_roots(caller, self._settings.connect_timeout)
        except Broken:
            if not self.connection.cause:
                raise
        if self.connection.cause:
            raise Undelivered(self.connection.cause)

    @property
    def has_tasks(self) -> bool:
        return not self.is_stateless and self.declares("tasks", "requests", "tools", "call")

    def tell(self, method: str, params: Fields) -> asyncio.Task[None]:
        """Send a request whose outcome nobody waits for."""

        async def send() -> None:
            with suppress(RpcError, Broken, TimeoutError):
                await self.request(method, params)

        return self.connection.spawn(send())

    async def _ask_for_all_logs(self) -> None:
        """The server has one level for all clients, so the router applies each client's own level."""
        self._logs_all = True
        with suppress(RpcError):
            await self.request("logging/setLevel", {"level": LOG_LEVELS[0]})

    async def subscribe(self, uri: str, caller: Caller | None = None) -> None:
        if not self.is_stateless:
            # If this overtook the end of an earlier subscription, the server would end them both.
            await delivered(self._unsubscribing.get(uri))
            if caller and self.connection.may_hold_other_roots(caller):
                await self._replace_roots(caller)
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
        elif not self.is_stateless and uri not in self._unsubscribing:
            self._unsubscribing[uri] = self.tell("resources/unsubscribe", {"uri": uri})
            self._unsubscribing[uri].add_done_callback(lambda _: self._unsubscribing.pop(uri))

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
