"""A proxy on both sides of a router, whose rules change the HTTP traffic that passes.

    client ─▶ CLIENT hooks ─▶ router ─▶ UPSTREAM hooks ─▶ provider, tool server or store

The proxy is a program of its own, which starts the router as its child. A rule sees only traffic, so it
survives any change to the router's code or libraries. This module holds what rules are written with.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

Json: TypeAlias = dict[str, Any]
Side: TypeAlias = Literal["CLIENT", "UPSTREAM"]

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

    @property
    def side(self) -> Side:
        return "CLIENT" if self.name.startswith("CLIENT") else "UPSTREAM"

    @property
    def acts_on_replies(self) -> bool:
        return not self.name.endswith(("REQUEST", "DISCONNECT"))


class Rule(NamedTuple):
    hook: Hook
    change: Callable[..., Any]


def rule(hook: Hook) -> Callable[[Callable[..., Any]], list[Rule]]:
    """Make a function into a list of one rule, which a name on the proxy's command line stands for."""
    return lambda change: [Rule(hook, change)]


class Headers(dict[str, str]):
    """Headers by their names in lower case. It is no error to delete one that is absent."""

    def __delitem__(self, name: str) -> None:
        self.pop(name, None)


@dataclass
class Exchange:
    """One request and its reply."""

    method: str
    path: str
    request_headers: Headers
    request_body: bytearray = field(default_factory=bytearray)
    status: int = 0
    headers: Headers = field(default_factory=Headers)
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
