"""What the router needs from a dialect to talk to a provider that speaks it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec import Raw, Struct
from msgspec.json import Decoder

from ..config import Inferencer
from ..errors import invalid
from ..lm import Conversation, GenParams, Outcome, ToolDefinition
from ..values import Json
from .deltas import Deltas
from .framing import EVENT_END

T = TypeVar("T")

Fields = Mapping[str, Any]
"""A request that may be relayed. Most of its values are `Raw`, that is, JSON that nobody has read."""

UNFINISHED = "ended its reply without finishing it"
_ANY: Decoder[Any] = Decoder()


class ReportedError(Exception):
    """The provider reported a failure inside a 200. `body` is its JSON, and may hold a key."""

    def __init__(self, body: bytes) -> None:
        self.body = body


class BadReplyError(Exception):
    """The provider's reply cannot be used. `what` goes on from "provider X", and `body` is the evidence."""

    def __init__(self, what: str, body: bytes = b"") -> None:
        self.what = what
        self.body = body


def decoded(data: bytes, decoder: Decoder[T]) -> T:
    """Decode JSON from a provider, or raise BadReplyError."""
    try:
        return decoder.decode(data)
    except (ValueError, RecursionError) as error:
        raise BadReplyError(f"sent a reply that makes no sense ({error})", data) from error


def peek(fields: Fields, name: str) -> Any:
    """Read one field of a request that may be relayed. A missing field is None."""
    value = fields.get(name)
    try:
        return _ANY.decode(value) if isinstance(value, Raw) else value
    except ValueError as error:
        raise invalid(name, f"is not valid: {error}") from error


@dataclass(frozen=True, slots=True)
class Prompt:
    """Holds all that a provider is asked in one turn. `model` is the provider's own name for the model."""

    model: str
    conversation: Conversation
    params: GenParams
    tools: Sequence[ToolDefinition]
    provider: Inferencer


class Reader(ABC):
    """Reads one reply of a provider into `deltas`. It raises ReportedError or BadReplyError."""

    def __init__(self, params: GenParams, streamed: bool) -> None:
        self.params = params
        self.streamed = streamed
        self.deltas = Deltas()
        self.outcome = Outcome()
        self.closed = False
        """Set this at the stream's last event, so that nobody waits for more."""

    @abstractmethod
    def read(self, name: bytes, data: bytes) -> None:
        """Read one event, given its SSE name (or b"") and its data. A whole reply comes as one event."""

    @abstractmethod
    def finish(self) -> None:
        """Add the last deltas and complete `outcome`, or raise if the reply was not whole."""


class Watcher(ABC):
    """Looks at one relayed reply, only enough to tell success from failure. It raises as a Reader does."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.closed = False

    @abstractmethod
    def check(self, data: bytes) -> None:
        """Check a reply that was not streamed."""

    @abstractmethod
    def relay(self, block: bytes) -> Iterator[bytes]:
        """Yield what the client gets of a block of whole events."""

    @abstractmethod
    def finish(self) -> bytes:
        """Return the last bytes for the client, or raise if the stream was not whole."""


class _MaybeError(Struct):
    error: Any = None


class WholeReplyWatcher(Watcher):
    """Passes on any JSON object that holds no error. By itself it serves routes that never stream."""

    _DECODER = Decoder(_MaybeError)

    def check(self, data: bytes) -> None:
        if decoded(data, self._DECODER).error:
            raise ReportedError(data)

    def relay(self, block: bytes) -> Iterator[bytes]:
        yield block

    def finish(self) -> bytes:
        if not self.closed:
            raise BadReplyError(UNFINISHED)
        return b""


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    """As the `dialect` key of inferencers.toml and `Native.dialect` spell it."""
    route: str
    """The path after the provider's base URL."""
    request: Callable[[Prompt], Json]
    """Builds a request, or raises a 400 that names what it cannot carry. `stream` in it picks the framing."""
    reader: type[Reader]
    watcher: type[Watcher] | None = None
    """None if no client speaks this dialect, so that nothing is ever relayed in it."""
    frame_end: bytes = EVENT_END
    for_relay: Callable[[Fields], Fields | None] = lambda fields: fields
    """Returns a client's request as it should be relayed, or None if it must be translated after all."""
    has_effects: Callable[[Fields], bool] = lambda fields: False
    """Tells whether the provider may store something or run a tool, so that a request is never resent."""
    runs_tools: Callable[[Fields], bool] = lambda fields: False
    """Tells whether the provider may run a tool that changes something, so that no client may retry."""
