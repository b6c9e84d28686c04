"""Answers each MCP method: from the router's own recipes and lists, or through the server that it is for."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from msgspec import Raw

from ... import effects
from ...downstream import ToolServer, ToolServers
from ...engine import Engine
from ...errors import InferenceError
from ...mcp_protocol import messages, revisions
from ...mcp_protocol.messages import Fields, Malformed, RpcError, member, required
from ...mcp_protocol.revisions import (
    LISTS,
    LOG_LEVELS,
    PROMPTS,
    RESOURCES,
    STATELESS,
    TEMPLATES,
    TOOLS,
    ListKind,
)
from ...mcp_protocol.shapes import tool_for
from ...values import Json
from . import chat, recipes
from .client import Client, Request
from .listeners import Listener
from .paused import PausedCalls
from .tasks import Tasks, with_task_id

INSTRUCTIONS_SECONDS = 3
"""For this long after the router's start, a handshake waits for the servers' instructions."""

# A server may connect at any time, so the router declares all that one could bring.
CAPABILITIES: Json = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
TASK_CAPABILITIES: Json = {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}
TASKS_EXTENSION: Json = {"extensions": {revisions.TASKS_EXTENSION: {}}}


class Gateway:
    def __init__(self, engine: Engine, servers: ToolServers) -> None:
        self.engine, self.servers = engine, servers
        self.listeners: set[Listener] = set()
        self._tasks, self._paused = Tasks(), PausedCalls()
        self._tool_lists: dict[str, Raw] = {}
        """The list of tools for each revision, already encoded."""
        servers.watchers.append(self._on_list_changed)
        always: dict[str, Callable[[Request], Awaitable[Fields]]] = {
            **{kind.method: partial(self._list, kind) for kind in LISTS},
            "tools/call": self._call_tool,
            "prompts/get": self._get_prompt,
            "resources/read": self._read_resource,
            "completion/complete": self._complete,
            "tasks/get": self._ask_about_task,
            "tasks/cancel": self._ask_about_task,
        }
        self._stateless_methods = always | {
            "server/discover": self._discover,
            "subscriptions/listen": self._listen,
            "tasks/update": self._ask_about_task,
        }
        self._session_methods = always | {
            "initialize": self._initialize,
            "ping": self._ping,
            "logging/setLevel": self._set_log_level,
            "resources/subscribe": self._subscribe,
            "resources/unsubscribe": self._unsubscribe,
            "tasks/result": self._ask_about_task,
            "tasks/list": self._tasks.list,
        }

    def answer(self, request: Request) -> Awaitable[Fields]:
        methods = self._stateless_methods if request.revision == STATELESS else self._session_methods
        if request.method not in methods:
            raise RpcError(messages.METHOD_NOT_FOUND, f"unknown method {request.method[:200]!r}")
        return methods[request.method](request)

    def _on_list_changed(self, kind: ListKind) -> None:
        self._tool_lists.clear()
        for listener in self.listeners:
            listener.on_list_changed(kind)

    def on_roots_changed(self, client: Client) -> None:
        """Tell the servers that hold this client's roots."""
        for server in self.servers.servers.values():
            connection = server.current.connection if server.current else None
            if connection and connection.roots_from and connection.roots_from.client is client:
                connection.notify("notifications/roots/list_changed")

    async def _initialize(self, request: Request) -> Fields:
        tasks = {"tasks": TASK_CAPABILITIES} if request.revision == revisions.WITH_TASKS else {}
        return {
            "protocolVersion": request.revision,
            "capabilities": CAPABILITIES | tasks,
            "serverInfo": revisions.IDENTITY,
            **await self._instructions(),
        }

    async def _discover(self, request: Request) -> Fields:
        return {
            "supportedVersions": [STATELESS],
            "capabilities": CAPABILITIES | TASKS_EXTENSION,
            "_meta": {revisions.SERVER_INFO: revisions.IDENTITY},
            **await self._instructions(),
        }

    async def _instructions(self) -> Fields:
        await self.servers.started(INSTRUCTIONS_SECONDS)
        sections = [
            f"# The server {name} (its tools and prompts are named mcp__{name}__...)\n\n{text}"
            for name, server in self.servers.servers.items()
            if server.current and (text := server.current.instructions)
        ]
        return {"instructions": "\n\n".join(sections)} if sections else {}

    async def _ping(self, request: Request) -> Fields:
        return {}

    async def _set_log_level(self, request: Request) -> Fields:
        if (level := required(request.params, "level")) not in LOG_LEVELS:
            raise Malformed(f"`level` must be one of: {', '.join(LOG_LEVELS)}")
        request.client.log_level = level
        return {}

    async def _list(self, kind: ListKind, request: Request) -> Fields:
        if member(request.params, "cursor", str):
            raise Malformed("unknown cursor: the router's lists have only one page")
        await self.servers.refreshed(kind)
        entries, revision = self.servers.listings[kind], request.revision
        if kind is PROMPTS:
            entries = [recipes.listing(*entry) for entry in self.engine.recipes.items()] + entries
        if kind is not TOOLS:
            return {kind.member: entries}
        if revision not in self._tool_lists:
            tools = [chat.LISTING, *(tool_for(revision, tool) for tool in entries)]
            self._tool_lists[revision] = Raw(messages.encode(tools))
        return {kind.member: self._tool_lists[revision]}

    async def _find(self, kind: ListKind, name: str) -> tuple[ToolServer, str]:
        """Find a tool or a prompt. A client may remember one whose server is still starting."""
        await self.servers.refreshed(kind, until=lambda: name in self.servers.named[kind])
        if name not in self.servers.named[kind]:
            raise RpcError(messages.INVALID_PARAMS, f"unknown {kind.member[:-1]} {name[:200]!r}")
        return self.servers.named[kind][name]

    async def _find_resource(self, public: str) -> tuple[ToolServer, str]:
        uris = self.servers.uris
        await self.servers.started()
        await self.servers.refreshed(RESOURCES, TEMPLATES, until=lambda: bool(uris.resolve(public)[0]))
        server, uri = uris.resolve(public)
        if server is None:
            raise RpcError(messages.RESOURCE_NOT_FOUND, "no server has this resource", {"uri": public})
        return server, uri

    async def _relay(self, request: Request, server: ToolServer, params: Fields) -> Fields:
        """Send a tool call, or a request for a prompt or a resource, to its server."""
        if request.revision == STATELESS and not (await server.session()).is_stateless:
            result = await self._paused.relay(request, server, params)
        else:
            result = await server.relay(request.method, params, request)
        if ("task" in params and "task" in result) or member(result, "resultType", str) == "task":
            return self._tasks.adopt(request, server, result)
        return self.servers.uris.publish(server, result) if server.has_resources else result

    async def _call_tool(self, request: Request) -> Fields:
        params = request.params
        name = required(params, "name")
        member(params, "arguments", messages.UNREAD_OBJECT)
        if name == "chat":
            return await chat.call(self.engine, request)
        server, tool = self.servers.named[TOOLS].get(name) or await self._find(TOOLS, name)
        effects.record()  # Otherwise a shutdown would answer this with a 503, which invites a retry.
        try:
            return await self._relay(request, server, params | {"name": tool})
        except InferenceError as error:
            if "task" in params:
                raise  # This client expects a task, and could not read a tool's result.
            return chat.failure(error.message)

    async def _get_prompt(self, request: Request) -> Fields:
        name = required(request.params, "name")
        if recipe := self.engine.recipes.get(name):
            return recipes.prompt(recipe, request.params)
        server, prompt = await self._find(PROMPTS, name)
        return await self._relay(request, server, request.params | {"name": prompt})

    async def _read_resource(self, request: Request) -> Fields:
        server, uri = await self._find_resource(required(request.params, "uri"))
        return await self._relay(request, server, request.params | {"uri": uri})

    async def _complete(self, request: Request) -> Fields:
        match reference := required(request.params, "ref", dict):
            case {"type": "ref/prompt", "name": str(name)}:
                if recipe := self.engine.recipes.get(name):
                    return {"completion": {"values": recipes.completions(recipe, request.params)}}
                server, reference["name"] = await self._find(PROMPTS, name)
            case {"type": "ref/resource", "uri": str(uri)}:
                server, reference["uri"] = await self._find_resource(uri)
            case _:
                raise Malformed("`ref` must name a prompt or a resource template")
        try:
            return await server.relay(request.method, request.params | {"ref": reference}, request)
        except RpcError as error:
            if error.code != messages.METHOD_NOT_FOUND:
                raise
            # The router has declared completions, although this server has none.
            return {"completion": {"values": []}}

    async def _subscribe(self, request: Request) -> Fields:
        public = required(request.params, "uri")
        await request.client.listener.subscribe(public, *await self._find_resource(public), request)
        return {}

    async def _unsubscribe(self, request: Request) -> Fields:
        request.client.listener.unsubscribe(required(request.params, "uri"))
        return {}

    async def _listen(self, request: Request) -> Fields:
        """Serve `subscriptions/listen`, which runs until its client cancels it."""
        wanted = required(request.params, "notifications", dict)
        uris = wanted.get("resourceSubscriptions") or []
        if not request.send or not isinstance(uris, list):
            raise Malformed("listening needs an event stream, and `resourceSubscriptions` must be a list")
        send, is_acknowledged = request.send, False
        kinds = [kind for kind in LISTS if wanted.get(kind.filter) is True]
        agreed: Json = {kind.filter: True for kind in kinds}
        # Nothing may come before the acknowledgement.
        listener = Listener(lambda data: send(data) if is_acknowledged else None, kinds, request.id)
        try:
            for uri in map(str, uris):
                with suppress(RpcError, InferenceError):  # The acknowledgement then leaves it out.
                    await listener.subscribe(uri, *await self._find_resource(uri), request)
                    agreed.setdefault("resourceSubscriptions", []).append(uri)
            is_acknowledged = True
            listener.notify("notifications/subscriptions/acknowledged", {"notifications": agreed})
            self.listeners.add(listener)
            never: asyncio.Future[Fields] = asyncio.Future()
            return await never
        finally:
            self.listeners.discard(listener)
            listener.close()

    async def _ask_about_task(self, request: Request) -> Fields:
        extensions = request.capabilities.get("extensions")
        if request.revision == STATELESS and revisions.TASKS_EXTENSION not in (extensions or ()):
            data = {"requiredCapabilities": TASKS_EXTENSION}
            raise RpcError(
                messages.MISSING_CAPABILITY, "the client has not declared the tasks extension", data
            )
        server, params = self._tasks.find(request)
        result = with_task_id(await server.relay(request.method, params, request), request)
        return self.servers.uris.publish(server, result) if server.has_resources else result
