"""An MCP client in raw JSON-RPC, pinned to one revision. All it gets goes through the wire checks."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self, TypeAlias

from woollama_fixtures.journal import Journal, Overdue
from woollama_fixtures.turns import offered_name

from ..wire import Violation, sse
from ..wire.mcp import ENVELOPE, STATELESS, Dialogue
from .reply import Hung, Reply
from .transcript import Transcript

Json: TypeAlias = dict[str, Any]

IDENTITY = {"name": "woollama-conformance", "version": "1"}
META = "io.modelcontextprotocol/"
MOST_PAGES = 2000


class Exchange:
    """One request. Each property waits for the response."""

    def __init__(self, client: "McpClient", message: Json) -> None:
        self.id, self.method = message["id"], message["method"]
        self.http: Reply | None = None
        self._client = client
        self._start = len(client.inbox)

    def __repr__(self) -> str:
        return "reply"

    def _position(self) -> int | None:
        inbox = self._client.inbox
        answers = (at for at in range(self._start, len(inbox)) if "method" not in inbox[at])
        return next((at for at in answers if inbox[at].get("id") == self.id), None)

    @property
    def answered(self) -> bool:
        """So far. It does not wait."""
        self._client.pull()
        return self._position() is not None

    def wait(self, seconds: float | None = None) -> Self:
        # Asked in this order, so that the last message before an end is still read.
        what = f"a response to {self.method}"
        self._client.wait_for(what, lambda: self._client.ended(self) | self.answered, seconds)
        return self

    @property
    def response(self) -> Json:
        if (at := self.wait()._position()) is None:
            raise AssertionError(
                f"no response to {self.method}: {self.http.summary if self.http else 'stdout ended'}"
            )
        return self._client.inbox[at]

    @property
    def result(self) -> Json:
        if not isinstance(result := self.response.get("result"), dict):
            raise AssertionError(f"expected a result of {self.method}, received {self.response.get('error')}")
        return result

    @property
    def error_code(self) -> object:
        """None for a result."""
        return (self.response.get("error") or {}).get("code")

    @property
    def failed(self) -> bool:
        """In either of MCP's two ways."""
        return "error" in self.response or self.result.get("isError") is True

    @property
    def ending(self) -> str:
        return "failure" if self.failed else "success"

    @property
    def text(self) -> str:
        """The text blocks of a tool's result, or the message of an error."""
        if "error" in self.response:
            return str(self.response["error"].get("message"))
        return "\n".join(block["text"] for block in self.result["content"] if block.get("type") == "text")

    def notifications(self, method: str) -> list[Json]:
        """The parameters of those that came between the request and its response."""
        between = self._client.inbox[self._start : self.wait()._position()]
        return [message.get("params", {}) for message in between if message.get("method") == method]

    @property
    def transcript(self) -> Transcript:
        """Of a tool's result."""
        transcript = Transcript()
        for block in self.result["content"]:
            transcript.add("content", {key: value for key, value in block.items() if key != "_meta"})
        if "structuredContent" in self.result:
            transcript.add("structured", self.result["structuredContent"])
        transcript.add("tool error" if self.failed else "success")
        return transcript


class McpClient(ABC):
    def __init__(
        self, revision: str, journal: Journal, noticed: set[Violation], time_to_start: float
    ) -> None:
        self.revision = revision
        self.inbox: list[Json] = []
        self.strays: list[str] = []
        """What came in place of a message."""
        self._journal, self._noticed = journal, noticed
        self.dialogue = Dialogue(revision)
        self._ids = itertools.count(1000)
        self._opening: Exchange | None = None
        self._listed: list[Json] = []
        self._started_by = time.monotonic() + time_to_start

    def __repr__(self) -> str:
        return "mcp"

    @property
    def _patience(self) -> float:
        """For what may have to wait until the router, and then its servers, have started."""
        return max(self._journal.patience, self._started_by - time.monotonic())

    @abstractmethod
    def _transmit(self, message: Json, **options: Any) -> Reply | None: ...

    @abstractmethod
    def _arrivals(self) -> Iterator[str]:
        """The text of each message that came since the last call."""

    @abstractmethod
    def ended(self, exchange: Exchange) -> bool:
        """Whether the way by which its response would come has closed."""

    def pull(self) -> None:
        for text in self._arrivals():
            try:
                message = sse.strict_json(text)
            except ValueError:
                message = None
            if isinstance(message, dict):
                self._noticed.update(self.dialogue.received(message))
                self.inbox.append(message)
            else:
                self._noticed.add(Violation(ENVELOPE, "a message is not a JSON object"))
                self.strays.append(text[:200])

    def wait_for(self, what: str, condition: Callable[[], object], seconds: float | None = None) -> None:
        def holds() -> object:
            self.pull()
            return condition()

        try:
            self._journal.wait_for(what, holds, seconds)
        except Overdue as overdue:
            raise Hung(*overdue.args) from None

    def wait_for_notification(self, method: str, since: int) -> Json:
        """`since` is an earlier length of the inbox."""
        self.wait_for(method, lambda: any(m.get("method") == method for m in self.inbox[since:]))
        return next(m for m in self.inbox[since:] if m.get("method") == method)

    def send(
        self, method: str, params: Mapping[str, Any] | None = None, id: object = None, **options: Any
    ) -> Exchange:
        """A request, whether or not the session is open. It comes back at once."""
        message: Json = {"jsonrpc": "2.0", "id": next(self._ids) if id is None else id, "method": method}
        if self.revision == STATELESS:
            envelope = {"protocolVersion": STATELESS, "clientCapabilities": {}, "clientInfo": IDENTITY}
            meta = {META + key: value for key, value in envelope.items()} | (params or {}).get("_meta", {})
            params = {**(params or {}), "_meta": meta}
        if params is not None:
            message["params"] = params
        self.dialogue.sent(message)
        exchange = Exchange(self, message)
        exchange.http = self._transmit(message, **options)
        return exchange

    def notify(self, method: str, params: Json | None = None) -> Reply | None:
        reply = self._transmit({"jsonrpc": "2.0", "method": method, **({"params": params} if params else {})})
        return reply.wait() if reply else None

    def open(self) -> Exchange:
        """The handshake, or discovery where there is none. It happens once, ahead of the first request."""
        if self._opening is None:
            hello = {"protocolVersion": self.revision, "capabilities": {}, "clientInfo": IDENTITY}
            self._opening = (
                self.send("server/discover") if self.revision == STATELESS else self.send("initialize", hello)
            )
            if "result" in self._opening.wait(self._patience).response and self.revision != STATELESS:
                self.revision = str(self._opening.result.get("protocolVersion"))
                self.notify("notifications/initialized")
        if not self._opening.answered or self._opening.failed:
            raise AssertionError(f"the router did not accept {self._opening.method} for {self.revision}")
        return self._opening

    def request(
        self, method: str, params: Json | None = None, *, wait: bool = True, **options: Any
    ) -> Exchange:
        self.open()
        exchange = self.send(method, params, **options)
        return exchange.wait() if wait else exchange

    def listed(self, kind: str) -> list[Json]:
        """All pages of `tools` or `prompts`."""
        pages = [self.request(f"{kind}/list", wait=False).wait(self._patience).result]
        while cursor := pages[-1].get("nextCursor"):
            if len(pages) == MOST_PAGES:
                raise AssertionError(f"the list of {kind} goes on past {MOST_PAGES} pages")
            pages.append(self.request(f"{kind}/list", {"cursor": cursor}).result)
        return [entry for page in pages for entry in page[kind]]

    def find(self, tool: str) -> Json | None:
        """The listing of `server.tool` as of now, however the router spells its name."""
        self._listed = self.listed("tools")
        return self._among_listed(tool)

    def _among_listed(self, tool: str) -> Json | None:
        name = offered_name(tool, [{"function": entry} for entry in self._listed])
        return next((entry for entry in self._listed if entry["name"] == name), None)

    def tool(self, tool: str) -> Json:
        """Waits for it, since a router may serve before its servers are up."""
        return self._among_listed(tool) or self.until(
            f"{tool} to be listed", lambda: self.find(tool), self._patience
        )

    def until(self, what: str, probe: Callable[[], Any], seconds: float | None = None) -> Any:
        """Repeat a request until it shows a change that the router need not announce."""
        deadline, pause = time.monotonic() + (seconds or self._journal.patience), 0.01
        try:
            while not (value := probe()):
                if time.monotonic() > deadline:
                    raise Overdue
                time.sleep(pause := min(2 * pause, 0.5))
        except Overdue as overdue:
            # One reason for a baseline, whether a race left the last request unanswered or not.
            raise type(overdue)(f"gave up waiting for {what}") from None
        return value

    def call(
        self, tool: str, arguments: Json | None = None, *, token: object = None, **options: Any
    ) -> Exchange:
        params: Json = {"name": self.tool(tool)["name"], "arguments": arguments or {}}
        meta = {} if token is None else {"_meta": {"progressToken": token}}
        return self.request("tools/call", params | meta, **options)

    def chat(self, recipe: str, text: str = "hi", **options: Any) -> Exchange:
        return self.call(
            "chat", {"recipe": recipe, "messages": [{"role": "user", "content": text}]}, **options
        )

    def cancel(self, exchange: Exchange) -> None:
        """Stateless HTTP has no notification for it: there a client hangs up."""
        if self.revision == STATELESS and exchange.http:
            exchange.http.hang_up()
        else:
            self.notify("notifications/cancelled", {"requestId": exchange.id})

    def listen(self) -> None:
        """Ask to hear of changes to the list of tools."""
        self.open()
        if self.revision == STATELESS:
            since = len(self.inbox)
            self.send("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
            self.wait_for_notification("notifications/subscriptions/acknowledged", since)
