"""Holds the stored state that a router has acknowledged."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from woollama_fixtures.prompts import Message

from ..actions import Ask
from ..backend_quirks import MAY_FAIL
from ..data import Json, at
from ..play.events import Event
from ..play.session import UNKNOWN


@dataclass(frozen=True)
class Thread:
    """A history: that of a conversation, or what led to a response."""

    messages: tuple[Message, ...] = ()
    unanswered: tuple[Message, ...] = ()
    """The input of turns that failed. A router may keep it or not."""
    traces: frozenset[str] = frozenset()
    """Every trace that may appear in it. Any other trace has leaked from elsewhere."""
    is_known: bool = True
    """False once the contract no longer fixes what it holds."""
    model: Any = None
    fields: Json = field(default_factory=dict)
    """A conversation's `title` and `metadata`."""
    latest: str = ""
    """The id of its last response."""


class Link(NamedTuple):
    """Describes the history that a request continues.

    `is_gone` means that it was deleted, so the request must fail. `may_refuse` means that a right router need
    not support this way of continuing it.
    """

    thread: Thread = Thread()
    conversation: str | None = None
    is_gone: bool = False
    may_refuse: bool = False


@dataclass
class State:
    claimed: frozenset[str]
    has_woollama_config: bool
    conversations: dict[str, Thread] = field(default_factory=dict)
    responses: dict[str, tuple[Thread, str | None]] = field(default_factory=dict)
    """Each response's history with its own turn, and its conversation."""
    documents: dict[str, Json] = field(default_factory=dict)
    """Each response as its client received it."""
    has_restarted: bool = False
    keys: dict[str, str] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=lambda: {UNKNOWN})
    since_last_write: list[Event] = field(default_factory=list)
    """The reads of stored state that a repeat must agree with."""

    def copy(self) -> Self:
        names = ("conversations", "responses", "documents", "keys", "deleted", "since_last_write")
        return replace(self, **{name: getattr(self, name).copy() for name in names})

    def must_have(self, response: str) -> bool:
        """Say whether a response is in a chain that the router cannot have lost."""
        is_in_a_chain = response in self.responses and not self.responses[response][1]
        return is_in_a_chain and "responses.chains" in self.claimed and not self.has_restarted

    def link_of(self, action: Ask) -> Link:
        link = self._named_by(action)
        if has_references(action.body.get("input")):
            # The model does not follow single items from one history into another.
            link = link._replace(thread=replace(link.thread, is_known=False))
        return link._replace(may_refuse=True) if MAY_FAIL.intersection(action.quirks) else link

    def _named_by(self, action: Ask) -> Link:
        if not action.is_linked:
            return Link()
        named, previous = action.body.get("conversation"), action.body.get("previous_response_id")
        conversation = at(named, ["id"]) or named
        if previous and not conversation:
            return self._after(str(previous), action)
        conversation = conversation or self.keys.get(str(action.body.get("key")))
        if previous or (conversation and str(conversation) not in (*self.conversations, *self.deleted)):
            return Link(Thread(is_known=False), str(conversation), may_refuse=True)
        return self._in(str(conversation), action) if conversation else Link()

    def _in(self, conversation: str, action: Ask) -> Link:
        if conversation in self.deleted:
            return Link(is_gone=True)
        thread = self.conversations[conversation]
        is_simple = thread.model == action.model and action.body.get("store") is not False
        return Link(thread, conversation, may_refuse=not is_simple)

    def _after(self, response: str, action: Ask) -> Link:
        thread, conversation = self.responses.get(response, (Thread(is_known=False), None))
        if response in self.deleted or conversation in self.deleted:
            return Link(is_gone=True)
        if conversation and self.conversations[conversation].latest == response:
            return self._in(conversation, action)
        # A router need not branch from an earlier turn, but one that does starts from that turn's history.
        return Link(thread, may_refuse=not (self.must_have(response) and thread.model == action.model))


def has_references(items: Any) -> bool:
    given = [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
    return any(item.get("type") == "item_reference" or item.keys() == {"id"} for item in given)
