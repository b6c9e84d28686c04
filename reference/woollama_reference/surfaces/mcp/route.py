"""MCP over HTTP: Streamable HTTP at /mcp, and the older HTTP+SSE at /sse and /messages."""

from collections import OrderedDict
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress

from msgspec import UNSET
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ...downstream import ToolServers
from ...engine import Engine
from ...errors import busy
from ...mcp_protocol import messages, revisions
from ...mcp_protocol.headers import REVISION_HEADER, SESSION_HEADER, check_headers
from ...mcp_protocol.messages import INVALID_REQUEST, Message, RpcError, member, meta_of
from ...values import new_id
from ..http.bodies import check_limits
from ..http.endpoint import note_model, route
from ..http.replies import json_reply
from .client import Client, check_stateless
from .gateway import Gateway
from .outbox import Outbox
from .resuming import OWN_STREAM, ResumableOutbox, Streams

MOST_SESSIONS = 10_000
"""Past this number, a new session replaces the idle one that was used longest ago."""

_ABORTED = RpcError(messages.INTERNAL_ERROR, "the connection was closed, or the router is shutting down")


class _Refusal(RpcError):
    """Refuses an HTTP request before its message is looked at."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(INVALID_REQUEST, message)
        self.status = status


class McpRoute(AbstractAsyncContextManager["McpRoute"]):
    def __init__(self, engine: Engine, servers: ToolServers) -> None:
        self.gateway = Gateway(engine, servers)
        self._sessions: OrderedDict[str, Client] = OrderedDict()
        self._streams: dict[Client, Outbox] = {}
        self._resumable = Streams()
        self.routes = [
            route("GET", "/sse", self._open_old_session),
            route("POST", "/messages", self._post_old),
        ]
        for path in ("/mcp", "/mcp/"):
            endpoint = route("POST", path, self._handle).endpoint
            self.routes.append(Route(path, endpoint, methods=["POST", "GET", "DELETE"]))

    async def __aexit__(self, *_: object) -> None:
        for id in list(self._sessions):
            self._end_session(id)

    async def _handle(self, request: Request, body: bytes) -> ASGIApp:
        headers = {name.decode(): value.decode("latin-1") for name, value in request.scope["headers"]}
        try:
            if request.method == "POST":
                return await self._post(request, headers, body)
            if SESSION_HEADER not in headers or request.method == "HEAD":
                return Response(status_code=405, headers={"allow": "POST"})
            client = self._session_of(headers)
            if request.method == "GET":
                return self._get(client, headers.get("last-event-id", ""))
            self._end_session(headers[SESSION_HEADER])
            return Response()
        except RpcError as error:
            return _refused(error, body)

    def _get(self, client: Client, last_event: str) -> ASGIApp:
        """Resume a stream, or open the session's own. That one begins anew if it cannot be resumed."""
        if rest := self._resumable.resume(client, last_event):
            return rest
        if last_event and not last_event.startswith(OWN_STREAM):
            raise _Refusal(400, "the stream of this Last-Event-ID is unknown, or has expired")
        return self._open_stream(client)

    async def _post(self, request: Request, headers: Mapping[str, str], body: bytes) -> ASGIApp:
        if not headers.get("content-type", "").lower().startswith("application/json"):
            raise _Refusal(415, "the Content-Type must be application/json")
        check_limits(body)
        parsed = messages.parse(body)
        batch = parsed if isinstance(parsed, list) else [parsed]
        ids = [message.id for message in batch if message.method and message.id not in (UNSET, None)]
        is_stateless = isinstance(parsed, Message) and _is_stateless(parsed, headers)
        new_session = ""
        if is_stateless:
            if ids:
                await self._check_stateless(batch[0], headers)
            client = Client(self.gateway)
        elif isinstance(parsed, Message) and parsed.method == "initialize":
            new_session, client = self._add_session()
        else:
            client = self._session_of(headers)

        def abort() -> None:
            """Nobody can read the responses any more, so the work on them stops."""
            for id in ids:
                if running := client.requests.get(id):
                    running.cancel(_ABORTED)

        accept = headers.get("accept", "*/*")
        can_stream = "text/event-stream" in accept or "*/*" in accept
        if can_stream and not (is_stateless or new_session):
            outbox: Outbox = ResumableOutbox(abort, self._resumable, client)
        else:
            outbox = Outbox(abort, can_stream=can_stream)
            outbox.is_stateless = is_stateless
        client.receive(parsed, outbox.send if can_stream else None, outbox.respond)
        if outbox.is_done:  # It holds no request, or was refused at once.
            if new_session:
                self._end_session(new_session)
            return Response(status_code=202) if outbox.response is None else json_reply(outbox.response, 400)
        if new_session:
            outbox.headers.append((SESSION_HEADER.encode(), new_session.encode()))
        if batch[0].method == "tools/call":
            _note_tool(request, batch[0])
        return outbox

    async def _check_stateless(self, message: Message, headers: Mapping[str, str]) -> None:
        params = message.params or {}
        meta = meta_of(params)
        if revisions.REVISION in meta and meta[revisions.REVISION] != headers.get(REVISION_HEADER):
            problem = f"the header {REVISION_HEADER} does not match the request's body"
            raise RpcError(messages.HEADER_MISMATCH, problem)
        check_stateless(meta)
        tool = None
        if message.method == "tools/call" and (name := member(params, "name", str)) != "chat":
            servers = self.gateway.servers
            await servers.started(until=lambda: name in servers.named[revisions.TOOLS])
            if entry := servers.named[revisions.TOOLS].get(name):
                tool = entry[0].tools[entry[1]]
        check_headers(headers, message.method, params, tool)

    def _add_session(self) -> tuple[str, Client]:
        if len(self._sessions) >= MOST_SESSIONS:
            idle = (id for id, client in self._sessions.items() if not client.requests and not client.stream)
            if not (oldest := next(idle, None)):
                raise busy(f"all {MOST_SESSIONS:,} MCP sessions are in use", 1)
            self._end_session(oldest)
        id = new_id("")
        self._sessions[id] = Client(self.gateway)
        return id, self._sessions[id]

    def _session_of(self, headers: Mapping[str, str]) -> Client:
        if headers.get(REVISION_HEADER) not in (None, *revisions.HANDSHAKE_REVISIONS):
            raise _Refusal(400, f"a session's revision is one of: {', '.join(revisions.HANDSHAKE_REVISIONS)}")
        if not (id := headers.get(SESSION_HEADER)):
            raise _Refusal(400, "send `initialize` first, and then the Mcp-Session-Id header that it returns")
        if id not in self._sessions:
            raise _Refusal(404, "this session has ended; send `initialize` to start a new one")
        self._sessions.move_to_end(id)
        return self._sessions[id]

    def _end_session(self, id: str) -> None:
        if client := self._sessions.pop(id, None):
            client.close()
            self._close_stream(client)

    def _open_stream(self, client: Client, ends_session: str = "") -> Outbox:
        """Open a session's own stream. It replaces an earlier one, whose connection may be dead."""
        self._close_stream(client)

        def abort() -> None:
            self._close_stream(client)
            self._end_session(ends_session)

        # The older transport's session ends with its stream, so there is nothing to resume.
        outbox = (
            Outbox(abort) if ends_session else ResumableOutbox(abort, self._resumable, client, OWN_STREAM)
        )
        self._streams[client] = outbox
        client.stream = outbox.send
        outbox.ping()  # This sends the headers at once.
        return outbox

    def _close_stream(self, client: Client) -> None:
        if outbox := self._streams.pop(client, None):
            client.stream = None
            outbox.respond(None)

    async def _open_old_session(self, request: Request, body: bytes) -> ASGIApp:
        id, client = self._add_session()
        outbox = self._open_stream(client, ends_session=id)
        outbox.add(f"/messages?session_id={id}".encode(), b"endpoint")
        return outbox

    async def _post_old(self, request: Request, body: bytes) -> ASGIApp:
        try:
            client = self._session_of({SESSION_HEADER: request.query_params.get("session_id", "")})
            check_limits(body)
            parsed = messages.parse(body)
        except RpcError as error:
            return _refused(error, body)
        outbox = self._streams.get(client)
        if outbox and outbox.is_full:
            raise busy("this session has not read its earlier responses", 1)

        def respond(response: object) -> None:
            if response is not None and outbox:
                outbox.add(messages.encode(response))

        client.receive(parsed, client.stream, respond)
        return Response(status_code=202)


def _is_stateless(message: Message, headers: Mapping[str, str]) -> bool:
    if headers.get(REVISION_HEADER) == revisions.STATELESS:
        return True
    return revisions.REVISION in meta_of(message.params or {})


def _refused(error: RpcError, body: bytes) -> Response:
    status = error.status if isinstance(error, _Refusal) else 400
    return json_reply(error.response(messages.guess_id(body)), status)


def _note_tool(request: Request, call: Message) -> None:
    """Name the tool, or the recipe that `chat` runs, in the request's log line."""
    params = call.params or {}
    with suppress(RpcError):
        name = member(params, "name", str) or ""
        if name == "chat":
            recipe = member(member(params, "arguments", messages.UNREAD_OBJECT) or {}, "recipe", str)
            name = f"woollama/{recipe}" if recipe else name
        note_model(request, name)
