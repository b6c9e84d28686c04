"""The transport to a server at a URL: Streamable HTTP, or the older HTTP+SSE.

In Streamable HTTP each message is a POST, whose response holds the answer. In HTTP+SSE, one GET stream
brings all answers, and its first event says where to POST. No POST is ever repeated after it may have
been read.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
from yarl import URL

from ..children import LONGEST_MESSAGE
from ..config import Server
from ..dialects.framing import EVENT_END, Framer, events
from ..errors import InferenceError
from ..mcp_protocol.headers import REVISION_HEADER, SESSION_HEADER
from ..mcp_protocol.messages import Message, RpcError, parse
from ..mcp_protocol.revisions import STATELESS
from ..providers.connections import proxy_for, read_up_to, system_trust
from .connection import Broken, Connection, Undelivered
from .stdio import TOO_LONG

EVENT_STREAM = "text/event-stream"
FORGOTTEN = "it forgot the session"
LONGEST_WAIT = 30
"""Seconds between two attempts to reopen a stream, at most."""

_POSTING = {"content-type": "application/json", "accept": f"application/json, {EVENT_STREAM}"}
_POSITION = re.compile(rb"^(?:id: ?([ -~]*)|retry: ?(\d{1,9}))$", re.MULTILINE)
_NETWORK_ERRORS = (ValueError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


@dataclass
class _Position:
    """Where a stream has got to, and how many seconds to wait before it is taken up again."""

    event_id: str = ""
    wait: float = 0.1


class HttpTransport:
    def __init__(
        self, server: Server, proxy: str | None, client: aiohttp.ClientSession, connection: Connection
    ) -> None:
        self.revision = ""
        self._server, self._proxy, self._client, self._connection = server, proxy, client, connection
        self._url = URL(server.url)
        self._session_id = ""
        self._endpoint: URL | None = None
        """Where to POST, if the server speaks HTTP+SSE."""
        self._posts: dict[int, asyncio.Task[None]] = {}

    def send(self, data: bytes, id: int | None, headers: Mapping[str, str] | None) -> asyncio.Task[None]:
        task = self._connection.spawn(self._post(data, id, headers or {}))
        if id is not None:
            self._posts[id] = task
            task.add_done_callback(lambda _: self._posts.pop(id))
        return task

    def cancel(self, id: int) -> bool:
        if post := self._posts.get(id):
            post.cancel()
        return self.revision == STATELESS and not self._endpoint

    async def _post(self, data: bytes, id: int | None, headers: Mapping[str, str]) -> None:
        try:
            await self._exchange(data, id, {**_POSTING, **headers})
        except (Broken, *_NETWORK_ERRORS) as error:
            failure = self._explained(error)
            if id in self._connection.waiting:
                self._connection.settle(id, failure)

    async def _exchange(self, data: bytes, id: int | None, headers: Mapping[str, str]) -> None:
        position = _Position()
        async with await self._open("POST", headers, data) as response:
            status = response.status
            if status == 404 and self._session_id:
                self._connection.end(FORGOTTEN)
                raise Undelivered(FORGOTTEN)
            if status >= 300:
                body = await _read_body(response)
                refused = _is_rpc_error(body)
                # Request 1 is `initialize`. A server that has only HTTP+SSE refuses it in one of these ways.
                if (
                    id == 1
                    and not self._endpoint
                    and (status == 405 or (status in (400, 404) and not refused))
                ):
                    with suppress(Broken):
                        await self.open_old_stream()
                    if self._endpoint:
                        return await self._exchange(data, id, headers)
                if not refused or id is None:  # The refusal of an answer may have an id of the server's.
                    raise Broken(f"it answered {status}")
                self._connection.receive(body, id)
            elif self._endpoint or id is None:
                return None
            else:
                if not self.revision:
                    self._session_id = response.headers.get(SESSION_HEADER, "")
                await self._read_answer(response, id, position)
        # A server may close the stream before the answer, and then hand out the rest on a GET.
        while id in self._connection.waiting and position.event_id and self.revision != STATELESS:
            await asyncio.sleep(position.wait)
            async with await self._open_stream(position) as response:
                if response.status != 200:
                    break
                await self._read_answer(response, id, position)
        raise Broken("its reply ended without an answer")  # This is ignored if the answer has come.

    async def _read_answer(self, response: aiohttp.ClientResponse, id: int, position: _Position) -> None:
        if response.content_type != EVENT_STREAM:
            self._connection.receive(await _read_body(response), id)
            return
        with suppress(*_NETWORK_ERRORS):
            async for _, data in _read_events(response, position):
                self._connection.receive(data, id)
                if id not in self._connection.waiting:
                    # The body's end is usually just behind the answer, and saves the connection.
                    await asyncio.wait_for(response.content.wait_eof(), 0.05)
                    break

    async def listen(self, on_open: Callable[[], None]) -> None:
        """Keep the stream open on which a Streamable HTTP server sends what belongs to no request."""
        position, failures, has_opened = _Position(), 0, False
        while not self._endpoint:
            began = asyncio.get_running_loop().time()
            try:
                async with await self._open_stream(position) as response:
                    if response.status == 200 and response.content_type == EVENT_STREAM:
                        has_opened = True
                        on_open()
                        async for _, data in _read_events(response, position):
                            self._connection.receive(data)
                    elif position.event_id:
                        position.event_id = ""  # It cannot resume, but may still open a new stream.
                    elif has_opened and response.status in (400, 404):
                        self._connection.end(FORGOTTEN)
                        return
                    elif response.status < 500 and response.status not in (409, 429):
                        return  # It has no such stream.
            except (Broken, *_NETWORK_ERRORS) as error:
                self._explained(error)
            failures = failures + 1 if asyncio.get_running_loop().time() - began < 1 else 0
            await asyncio.sleep(max(position.wait, min(0.05 * 2 ** min(failures, 10), LONGEST_WAIT)))

    async def open_old_stream(self) -> None:
        """Open the stream of HTTP+SSE, and wait until it says where to POST."""
        opened: asyncio.Future[Broken | None] = asyncio.get_running_loop().create_future()
        self._connection.spawn(self._read_old_stream(opened))
        if failure := await asyncio.shield(opened):
            raise failure

    async def _read_old_stream(self, opened: asyncio.Future[Broken | None]) -> None:
        try:
            async with await self._open_stream(_Position()) as response:
                if response.status != 200:
                    raise Broken(f"it answered {response.status}")
                async for name, data in _read_events(response, _Position()):
                    if name != b"endpoint":
                        self._connection.receive(data)
                    elif not opened.done():
                        self._endpoint = self._on_same_origin(response.url, data.decode(errors="replace"))
                        opened.set_result(None)
            failure = Broken("it closed its event stream")
        except (Broken, *_NETWORK_ERRORS) as error:
            failure = self._explained(error)
        if opened.done():  # The stream is the session, so a new session must be started.
            self._connection.end(str(failure))
            self._connection.close()
        else:
            opened.set_result(failure)

    async def end_session(self) -> None:
        if self._session_id:
            with suppress(Broken, *_NETWORK_ERRORS):
                async with asyncio.timeout(0.5):
                    (await self._open("DELETE", {})).release()

    async def _open_stream(self, position: _Position) -> aiohttp.ClientResponse:
        resuming = {"last-event-id": position.event_id} if position.event_id else {}
        return await self._open("GET", {"accept": EVENT_STREAM, **resuming})

    async def _open(
        self, method: str, own: Mapping[str, str], data: bytes | None = None
    ) -> aiohttp.ClientResponse:
        headers = {name.lower(): value for name, value in self._server.headers.items()} | dict(own)
        if self.revision:
            headers[REVISION_HEADER] = self.revision
        if self._session_id:
            headers[SESSION_HEADER] = self._session_id
        url = self._endpoint or self._url
        for _ in range(5):
            response = await self._client.request(
                method, url, data=data, headers=headers, proxy=self._proxy, allow_redirects=False
            )
            if response.status not in (307, 308, 401, 403):
                return response
            response.release()
            if response.status >= 400:
                raise Broken(f"it answered {response.status}; check its `headers` in mcp.json")
            url = self._on_same_origin(url, response.headers.get("location", ""))
        raise Broken("it redirects again and again")

    def _on_same_origin(self, base: URL, reference: str) -> URL:
        """Resolve an address that the server gave. The headers hold keys, so they go to no other host."""
        with suppress(ValueError):
            url = base.join(URL(reference.strip()))
            if (url.scheme, url.host, url.port) == (self._url.scheme, self._url.host, self._url.port):
                return url
        raise Broken("it points to another host; if you trust that one, put its `url` in mcp.json")

    def _explained(self, error: Exception) -> Broken:
        """Word a failure, and end the connection if the server is gone. aiohttp's words quote the URL."""
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            reason = getattr(error, "certificate_error", None) or getattr(error, "os_error", "timed out")
            self._connection.end(cause := f"it cannot be reached at {self._url.origin()} ({reason})")
            return Broken(cause)
        return error if isinstance(error, Broken) else Broken(f"its reply broke off ({type(error).__name__})")


def _is_rpc_error(body: bytes) -> bool:
    with suppress(RpcError):
        return isinstance(message := parse(body), Message) and message.error is not None
    return False


async def _read_body(response: aiohttp.ClientResponse) -> bytes:
    if (body := await read_up_to(LONGEST_MESSAGE, response)) is None:
        raise Broken(TOO_LONG)
    return body


async def _read_events(
    response: aiohttp.ClientResponse, position: _Position
) -> AsyncIterator[tuple[bytes, bytes]]:
    framer = Framer(EVENT_END)
    while piece := await response.content.readany():
        try:
            block = framer.feed(piece)
        except InferenceError:
            raise Broken(TOO_LONG) from None
        for event_id, milliseconds in _POSITION.findall(block):
            if milliseconds:
                position.wait = min(int(milliseconds) / 1000, LONGEST_WAIT)
            else:
                position.event_id = event_id.decode()
        for event in events(block):
            yield event


@asynccontextmanager
async def over_http(
    server: Server, environ: Mapping[str, str], connection: Connection
) -> AsyncIterator[HttpTransport]:
    proxy = proxy_for(URL(server.url), environ)
    if proxy and not proxy.startswith(("http://", "https://")):
        raise Broken("it cannot be reached: only an HTTP proxy works; set HTTPS_PROXY or NO_PROXY")
    async with aiohttp.ClientSession(
        # Servers close an idle connection after 5 s. A call that met such a close could not be repeated.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2, ssl=system_trust()),
        timeout=aiohttp.ClientTimeout(sock_connect=10),
        cookie_jar=aiohttp.CookieJar(unsafe=True),
    ) as client:
        transport = HttpTransport(server, proxy, client, connection)
        try:
            yield transport
        finally:
            await transport.end_session()
