"""A proxy on both sides of the reference, whose rules change the HTTP traffic that passes.

    client ─▶ CLIENT hooks ─▶ reference ─▶ UPSTREAM hooks ─▶ provider, tool server or store

A rule sees only traffic, so it survives any change to the reference's code. The proxy runs in the router's
process, as middleware of its HTTP server and client. So it costs no further launch, and signals, sockets
and broken connections stay as they are.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from starlette.datastructures import MutableHeaders

Json: TypeAlias = dict[str, Any]

RULES = "PROOF_PROXY_RULES"
"""The variable that lists the rules for `python -m proof.proxy`, each as `module:name`."""
STREAM = "text/event-stream"
DONE: Json = {"raw": "data: [DONE]"}
"""An event that is no JSON object is given to the rules as its `raw` text."""
_DIALECTS = {
    "/chat/completions": "chat",
    "/run": "chat",
    "/responses": "responses",
    "/v1/messages": "messages",
    "/api/chat": "ollama",
    "/embeddings": "embeddings",
    "/images/generations": "images",
}


class Hook(Enum):
    """Where a rule acts. Each function takes the Exchange first, and may be a coroutine where noted."""

    CLIENT_REQUEST = auto()
    """May change `path`, `request` and `request_headers`. May be a coroutine."""
    CLIENT_DISCONNECT = auto()
    """Runs before the router learns of a disconnect. May be a coroutine."""
    CLIENT_HEAD = auto()
    """May change the reply's `status` and `headers`. May be a coroutine."""
    CLIENT_EVENT = auto()
    """Takes one event or a whole reply, as JSON. Changes it, or returns the events to send instead."""
    CLIENT_BATCH = auto()
    """Takes the events that are ready together, and returns those to send."""
    CLIENT_FRAME = auto()
    """Takes the text of one event or of a whole reply, and returns the text to send."""
    CLIENT_WRITE = auto()
    """Takes the bytes of one write, and returns the writes to make."""
    UPSTREAM_REQUEST = auto()
    UPSTREAM_EVENT = auto()
    UPSTREAM_FRAME = auto()
    UPSTREAM_WRITE = auto()


class Rule(NamedTuple):
    hook: Hook
    change: Callable[..., Any]


def rule(hook: Hook) -> Callable[[Callable[..., Any]], list[Rule]]:
    """Make a function into a list of one rule, which is what a name in the variable RULES stands for."""
    return lambda change: [Rule(hook, change)]


@dataclass
class Exchange:
    """One request and its reply."""

    method: str
    path: str
    request_headers: MutableHeaders
    request_body: bytearray = field(default_factory=bytearray)
    status: int = 0
    headers: MutableHeaders = field(default_factory=MutableHeaders)
    ended: bool = False
    """Whether the reply's last bytes have come."""
    aborted: bool = False
    """A rule sets this to break the client's connection."""
    notes: Json = field(default_factory=dict)
    """What the rules remember from one event to the next."""

    @cached_property
    def request(self) -> Json:
        return json_object(self.request_body) or {}

    @property
    def dialect(self) -> str:
        """Name the API by the path, as routes do. Other paths, such as the model list, give ""."""
        if self.path.rstrip("/").endswith("/mcp"):
            return "mcp"
        return next((name for end, name in _DIALECTS.items() if self.path.endswith(end)), "")

    @property
    def streamed(self) -> bool:
        return self.headers.get("content-type", "").startswith((STREAM, "application/x-ndjson"))


def json_object(text: str | bytearray) -> Json | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return None


def objects(value: Any, *keys: str) -> Iterator[Json]:
    """Yield each JSON object inside a value, at any depth, that has all these keys."""
    if isinstance(value, dict):
        if all(key in value for key in keys):
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for entry in value:
            yield from objects(entry, *keys)


def drop(value: Any, *keys: str) -> None:
    """Remove these keys at any depth."""
    for each in objects(value):
        for key in keys:
            each.pop(key, None)


def swap(value: Any, key: str, old: object, new: object) -> None:
    """Replace one value of a key at any depth."""
    for each in objects(value, key):
        if each[key] == old:
            each[key] = new
