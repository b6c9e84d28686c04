"""An MCP client that speaks one revision in raw JSON-RPC.

Everything that it receives goes through the wire checks.
"""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from woollama_fixtures.journal import Journal, Overdue
from woollama_fixtures.turns import name_among

from ..wire import Violation, sse
from ..wire.mcp import BATCHING, ENVELOPE, STATELESS, Dialogue
from .mcp_exchange import Exchange, Json
from .reply import Hung, Reply

__all__ = ["IDENTITY", "META", "Exchange", "Json", "McpClient"]

IDENTITY = {"name": "woollama-conformance", "version": "1"}
META = "io.modelcontextprotocol/"
MOST_PAGES = 2000
MOST_ROUNDS = 10
LIST_METHODS = {
    "tools": "tools/list",
    "prompts": "prompts/list",
    "resources": "resources/list",
    "resourceTemplates": "resources/templates/list",
}


class McpClient(ABC):
    def __init__(
        self, revision: str, journal: Journal, noticed: set[Violation], time_to_start: float
    ) -> None:
        self.revision = revision
        self.inbox: list[Json] = []
        self.answers: dict[str, Json] = {}
        """By method, the `result` or `error` with which it answers a server that asks for input.

        It declares the capabilities for these methods, so set them before the first request.
        """
        self.declared: Json | None = None
        """Its capabilities, if they are not just those that its answers need."""
        self.answer_to: Callable[[Json], Json | None] = self._usual_answer
        """Gives the `result` or `error` for a server's question, or None to `respond` later."""
        self.strays: list[str] = []
        """Output of the router that was not a JSON-RPC message."""
        self._journal, self._noticed = journal, noticed
        self.dialogue = Dialogue(revision)
        self._ids = itertools.count(1000)
        self._opening: Exchange | None = None
        self.listings: dict[str, list[Json]] = {}
        self.earlier_tools: dict[str, Json] = {}
        """The tools of earlier listings, by name. A client may call one that the last listing lacks."""
        """The entries of each list, as it was when the client last asked for it."""
        self._servers_seen: set[str] = set()
        self._started_by = time.monotonic() + time_to_start

    def __repr__(self) -> str:
        return "mcp"

    @property
    def _start_timeout(self) -> float:
        """Return the timeout for a request that may have to wait for the router and its servers to start."""
        return max(self._journal.timeout, self._started_by - time.monotonic())

    @property
    def capabilities(self) -> Json:
        implied: Json = {method.partition("/")[0]: {} for method in self.answers}
        return implied if self.declared is None else self.declared

    @abstractmethod
    def close(self) -> None:
        """End the session, and do not wait for the gateway to notice."""

    @abstractmethod
    def _transmit(self, message: Json | list[Json], **options: Any) -> Reply | None: ...

    @abstractmethod
    def _arrivals(self) -> Iterator[str]:
        """Return the text of each message that arrived since the last call."""

    @abstractmethod
    def ended(self, exchange: Exchange) -> bool:
        """Tell whether the stream that would carry this request's response has closed."""

    def pull(self) -> None:
        for text in self._arrivals():
            try:
                message = sse.strict_json(text)
            except ValueError:
                message = None
            batched = isinstance(message, list) and self.revision == BATCHING
            for each in message if batched else [message]:
                if isinstance(each, dict):
                    self._take(each)
                else:
                    self._noticed.add(Violation(ENVELOPE, "a message is not a JSON object"))
                    self.strays.append(text[:200])

    def _take(self, message: Json) -> None:
        self._noticed.update(self.dialogue.received(message))
        self.inbox.append(message)
        if "id" in message and isinstance(method := message.get("method"), str):
            answer = {"result": {}} if method == "ping" else self.answer_to(message)
            if answer is not None:
                self.respond(message["id"], answer)

    def _usual_answer(self, question: Json) -> Json:
        return self.answers.get(
            question["method"], {"error": {"code": -32601, "message": "Method not found"}}
        )

    def respond(self, id: object, answer: Json) -> None:
        self._transmit({"jsonrpc": "2.0", "id": id, **answer})

    def received(self, method: str, since: int = 0) -> list[Json]:
        """Return the parameters of the requests and notifications of this method that have come so far."""
        self.pull()
        return [each.get("params", {}) for each in self.inbox[since:] if each.get("method") == method]

    def wait_for(self, what: str, condition: Callable[[], object], seconds: float | None = None) -> None:
        def holds() -> object:
            self.pull()
            return condition()

        try:
            self._journal.wait_for(what, holds, seconds)
        except Overdue as overdue:
            raise Hung(*overdue.args) from None

    def wait_for_notification(self, method: str, since: int) -> Json:
        """Wait for a notification of this method. The first `since` messages of the inbox are skipped."""
        self.wait_for(method, lambda: any(m.get("method") == method for m in self.inbox[since:]))
        return next(m for m in self.inbox[since:] if m.get("method") == method)

    def send(
        self, method: str, params: Mapping[str, Any] | None = None, id: object = None, **options: Any
    ) -> Exchange:
        """Send a request without opening the session first, and return without waiting for the response."""
        message, exchange = self._compose(method, params, id)
        exchange.http = self._transmit(message, **options)
        return exchange

    def send_batch(self, *requests: tuple[str, Json]) -> list[Exchange]:
        """Send several requests as one JSON array, which only the revision 2025-03-26 allows."""
        composed = [self._compose(method, params) for method, params in requests]
        reply = self._transmit([message for message, _ in composed])
        for _, exchange in composed:
            exchange.http = reply
        return [exchange for _, exchange in composed]

    def _compose(
        self, method: str, params: Mapping[str, Any] | None, id: object = None
    ) -> tuple[Json, Exchange]:
        message: Json = {"jsonrpc": "2.0", "id": next(self._ids) if id is None else id, "method": method}
        if self.revision == STATELESS:
            envelope = {
                "protocolVersion": STATELESS,
                "clientCapabilities": self.capabilities,
                "clientInfo": IDENTITY,
            }
            meta = {META + key: value for key, value in envelope.items()} | (params or {}).get("_meta", {})
            params = {**(params or {}), "_meta": meta}
        if params is not None:
            message["params"] = params
        self.dialogue.sent(message)
        return message, Exchange(self, message)

    def notify(self, method: str, params: Json | None = None) -> Reply | None:
        reply = self._transmit({"jsonrpc": "2.0", "method": method, **({"params": params} if params else {})})
        return reply.wait() if reply else None

    def open(self) -> Exchange:
        """Open the session with the handshake, or with discovery in the stateless revision.

        This happens only once.
        """
        if self._opening is None:
            hello = {
                "protocolVersion": self.revision,
                "capabilities": self.capabilities,
                "clientInfo": IDENTITY,
            }
            self._opening = (
                self.send("server/discover") if self.revision == STATELESS else self.send("initialize", hello)
            )
            if "result" in self._opening.wait(self._start_timeout).response and self.revision != STATELESS:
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

    def with_input(self, exchange: Exchange) -> Exchange:
        """Repeat a request with the input that it asks for, as a stateless client does, until it ends."""
        for _ in range(MOST_ROUNDS):
            if not exchange.needs_input:
                return exchange
            asked = exchange.result.get("inputRequests") or {}
            given = {key: (self.answer_to(each) or {}).get("result") for key, each in asked.items()}
            retry = {"inputResponses": given or None, "requestState": exchange.result.get("requestState")}
            params = {key: value for key, value in (exchange.params | retry).items() if value is not None}
            exchange = self.request(exchange.method, params)
        raise AssertionError(f"expected a result, received {MOST_ROUNDS} requests for more input")

    def listed(self, kind: str) -> list[Json]:
        """Return all pages of `tools`, `prompts`, `resources` or `resourceTemplates`."""
        pages = [self.request(LIST_METHODS[kind], wait=False).wait(self._start_timeout).result]
        while (cursor := pages[-1].get("nextCursor")) is not None:
            if len(pages) == MOST_PAGES:
                raise AssertionError(f"the list of {kind} goes on past {MOST_PAGES} pages")
            pages.append(self.request(LIST_METHODS[kind], {"cursor": cursor}).result)
        self.earlier_tools |= {tool.get("name", ""): tool for tool in self.listings.get("tools", [])}
        self.listings[kind] = [entry for page in pages for entry in page[kind]]
        return self.listings[kind]

    def find(self, name: str, kind: str = "tools") -> Json | None:
        """Return the listing of `server.name` as of now, however the gateway spells its name."""
        self.listed(kind)
        return self._among_listed(name, kind)

    def _among_listed(self, name: str, kind: str) -> Json | None:
        entries = self.listings.get(kind, [])
        # Resources may share a name, so each entry is tried by itself. A description counts above a name.
        for described in True, False:
            for entry in entries:
                candidate = {"?": entry.get("description")} if described else {entry["name"]: None}
                if name_among(name, candidate) in candidate:
                    self._servers_seen.add(name.partition(".")[0])
                    return entry
        return None

    def entry(self, name: str, kind: str) -> Json:
        """Return a listing. It waits for `server.name`, since a gateway may serve before its servers do."""
        if found := self._among_listed(name, kind) or self.find(name, kind):
            return found
        if "." not in name:
            raise AssertionError(f"expected {name} among the {kind}, received no such entry among the {kind}")
        seconds = None if name.partition(".")[0] in self._servers_seen else self._start_timeout
        listed: Json = self.until(f"{name} to be listed", lambda: self.find(name, kind), seconds)
        return listed

    def tool(self, tool: str) -> Json:
        return self.entry(tool, "tools")

    def uri(self, resource: str) -> str:
        return str(self.entry(resource, "resources")["uri"])

    def prompt(self, prompt: str, arguments: Json | None = None) -> Exchange:
        name = self.entry(prompt, "prompts")["name"]
        return self.request("prompts/get", {"name": name, "arguments": arguments or {}})

    def read(self, uri: str) -> Exchange:
        return self.request("resources/read", {"uri": uri})

    def until(self, what: str, probe: Callable[[], Any], seconds: float | None = None) -> Any:
        """Repeat a request until it shows a change. Use it for changes that the router need not announce."""
        deadline, pause = time.monotonic() + (seconds or self._journal.timeout), 0.01
        try:
            while not (value := probe()):
                if time.monotonic() > deadline:
                    raise Overdue
                time.sleep(pause := min(2 * pause, 0.5))
        except Overdue as overdue:
            # A baseline needs the same reason, whether or not the last request was answered in time.
            raise type(overdue)(f"gave up waiting for {what}") from None
        return value

    def call(
        self,
        tool: str,
        arguments: Json | None = None,
        *,
        token: object = None,
        meta: Json | None = None,
        **options: Any,
    ) -> Exchange:
        params: Json = {"name": self.tool(tool)["name"], "arguments": arguments or {}}
        if meta := (meta or {}) | ({} if token is None else {"progressToken": token}):
            params["_meta"] = meta
        return self.request("tools/call", params, **options)

    def chat(self, recipe: str, text: str = "hi", **options: Any) -> Exchange:
        return self.call(
            "chat", {"recipe": recipe, "messages": [{"role": "user", "content": text}]}, **options
        )

    def cancel(self, exchange: Exchange) -> None:
        """Cancel a request. Stateless HTTP has no notification for that, so there the client disconnects."""
        if self.revision == STATELESS and exchange.http:
            exchange.http.disconnect()
        else:
            self.notify("notifications/cancelled", {"requestId": exchange.id})

    def listen(self, wanted: Json | None = None) -> None:
        """Be ready for messages that belong to no request. A stateless client names those that it wants."""
        self.open()
        if self.revision == STATELESS:
            since = len(self.inbox)
            self.send("subscriptions/listen", {"notifications": wanted or {"toolsListChanged": True}})
            self.wait_for_notification("notifications/subscriptions/acknowledged", since)

    def subscribe(self, uri: str) -> None:
        """Ask to hear of changes to a resource, in the way of this client's revision."""
        self.listen({"resourceSubscriptions": [uri]})
        if self.revision != STATELESS and (reply := self.request("resources/subscribe", {"uri": uri})).failed:
            raise AssertionError(f"expected a subscription, received {reply.response.get('error')}")
