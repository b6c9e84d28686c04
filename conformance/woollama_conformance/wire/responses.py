"""Checks the order of a Responses stream.

The response is created, its items are opened, filled and closed, and then it ends once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from . import schema
from .sse import Event
from .violation import Violation

SHAPE, ORDER, NUMBERS, IDS, ENDING, AGREEMENT = (f"RESP-{number}" for number in range(2, 8))

CREATED, TEXT_DELTA = "response.created", "response.output_text.delta"
ENDS = {
    "response.completed": ("completed", "requires_action"),
    "response.incomplete": ("incomplete",),
    "response.failed": ("failed",),
}
"""The statuses that each last event may carry. woollama adds `requires_action` to those of OpenAI."""
_FILLERS = {"output_text": "text", "refusal": "refusal", "function_call_arguments": "arguments"}
"""The kinds of content that arrive in deltas, each with the field that holds the complete text."""
_SCHEMAS = {
    **dict.fromkeys([CREATED, "response.in_progress", *ENDS], "response_event"),
    **{f"response.output_item.{step}": "response_item_event" for step in ("added", "done")},
    **{f"response.content_part.{step}": "response_part_event" for step in ("added", "done")},
    **{
        f"response.{name}.{step}": f"response_{field}_{step}"
        for name, field in _FILLERS.items()
        for step in ("delta", "done")
    },
    "error": "response_error_event",
}
CHECKED = _SCHEMAS.keys()
"""The types of event that have a schema. Any other event only needs a sequence number."""


def kind(event: Event) -> str:
    name = event.json.get("type") if isinstance(event.json, dict) else None
    return name if isinstance(name, str) else ""


def is_error(event: Event) -> bool:
    """Tell whether an event is an error. As in the SDK, any event with an `error` object is one."""
    return kind(event) in ("error", "response.failed") or (
        isinstance(event.json, dict) and bool(event.json.get("error"))
    )


def check(events: Sequence[Event], aborted: bool) -> Iterator[Violation]:
    stream = _Stream()
    failed = malformed = False
    last = None
    for event in events:
        failed |= is_error(event)
        if not (name := kind(event)):
            if isinstance(event.json, dict) and not is_error(event):
                yield Violation(SHAPE, "an event has no type")
            continue
        if event.name not in ("", name):
            yield Violation(SHAPE, "an event's name differs from its type")
        if type(number := event.json.get("sequence_number")) is not int:
            yield Violation(NUMBERS, "an event has no sequence number")
        else:
            if last is not None and number <= last:
                yield Violation(NUMBERS, "a sequence number does not rise")
            last = number
        if name not in _SCHEMAS:
            continue
        # Numbers have their own clause, so a missing one is not also a flaw of shape.
        if flaws := schema.flaws(_SCHEMAS[name], {**event.json, "sequence_number": 0}):
            malformed = True
            yield from (Violation(SHAPE, flaw) for flaw in flaws)
        elif not malformed:
            yield from stream.take(name, event.json, failed)
    if not (stream.ended or failed or aborted or malformed):
        yield Violation(ENDING, "the stream ends with neither a last event nor an error")


class _Stream:
    """Tracks the state of a stream. It gets only events that match their schema."""

    def __init__(self) -> None:
        self.ended = False
        self._id: str | None = None
        self._items: dict[int, dict[str, Any]] = {}
        """The latest form of each item, by its index."""
        self._open: set[tuple[int, ...]] = set()
        """The open items and parts.

        An item's key is its index, and a part's key is its item's index and its own.
        """
        self._deltas: defaultdict[tuple[int, ...], list[str]] = defaultdict(list)
        self._filled: set[tuple[int, ...]] = set()

    def take(self, name: str, event: dict[str, Any], failed: bool) -> Iterator[Violation]:
        if self.ended:
            yield Violation(ENDING, "an event follows the last one")
        elif name == "error":
            return
        elif (self._id is None) != (name == CREATED):
            self._id = self._id or ""
            yield Violation(ORDER, "response.created does not come first, and once")
        if _SCHEMAS[name] == "response_event":
            yield from self._lifecycle(name, event["response"], failed)
        elif _SCHEMAS[name] == "response_item_event":
            yield from self._item(name, event["output_index"], event["item"])
        elif name != "error":
            yield from self._content(name, event)

    def _lifecycle(self, name: str, response: dict[str, Any], failed: bool) -> Iterator[Violation]:
        self._id = self._id or response["id"]
        if response["id"] != self._id:
            yield Violation(IDS, "the response's id changes")
        if name == CREATED and response["output"]:
            yield Violation(ORDER, "response.created already holds an item")
        if name not in ENDS:
            return
        self.ended = True
        if response.get("status") not in ENDS[name]:
            yield Violation(ENDING, f"{name} holds a response of another status")
        if name == "response.failed":
            return
        if failed:
            yield Violation(ENDING, f"{name} follows an error")
        if self._open and name == "response.completed":
            yield Violation(ORDER, "the response completes with an item or a part still open")
        streamed = [item for _, item in sorted(self._items.items())]
        if [item.get("id") for item in response["output"]] != [item.get("id") for item in streamed]:
            yield Violation(IDS, "the last response's items are not those that were streamed")
        if not self._open and _said(response["output"]) != _said(streamed):
            yield Violation(AGREEMENT, "the last response's content differs from its items'")

    def _item(self, name: str, index: int, item: dict[str, Any]) -> Iterator[Violation]:
        if name.endswith(".added"):
            if index in self._items:
                yield Violation(ORDER, "two items have one output index")
            self._open.add((index,))
        elif (index,) not in self._open:
            yield Violation(ORDER, "an item is done without being open")
        else:
            self._open.remove((index,))
            if item.get("id") != self._items[index].get("id"):
                yield Violation(IDS, "an item's id changes")
            for place, text in _texts(item).items():
                yield from self._agrees((index, *place), text)
        self._items[index] = item

    def _content(self, name: str, event: dict[str, Any]) -> Iterator[Violation]:
        _, subject, step = name.split(".")
        index = event["output_index"]
        if (index,) not in self._open:
            yield Violation(ORDER, f"{name} comes outside an open item")
            return
        if event["item_id"] != self._items[index].get("id", event["item_id"]):
            yield Violation(IDS, "an event's item_id is not its item's id")
        place = (index,) if subject == "function_call_arguments" else (index, event["content_index"])
        if step == "added":
            self._open.add(place)
        elif place not in self._open:
            yield Violation(ORDER, f"{name} comes outside an open part")
        elif step == "delta":
            self._deltas[place].append(event["delta"])
        elif subject in _FILLERS:
            self._filled.add(place)
            yield from self._agrees(place, event[_FILLERS[subject]])
        else:
            self._open.remove(place)
            if place in self._deltas and place not in self._filled:
                yield Violation(ORDER, "a part is done before its text is")
            if event["part"]["type"] in _FILLERS:
                yield from self._agrees(place, event["part"][_FILLERS[event["part"]["type"]]])

    def _agrees(self, place: tuple[int, ...], whole: str) -> Iterator[Violation]:
        # A call may come whole, with no deltas. Text may not: a client shows only the deltas.
        if (len(place) > 1 or place in self._deltas) and "".join(self._deltas.get(place, ())) != whole:
            yield Violation(AGREEMENT, "what is done differs from its deltas joined")


def _texts(item: dict[str, Any]) -> dict[tuple[int, ...], str]:
    """Return the texts of an item, keyed by their position in the item."""
    if item["type"] == "function_call":
        return {(): item["arguments"]}
    parts = item["content"] if item["type"] == "message" else []
    return {(index,): part[_FILLERS[part["type"]]] for index, part in enumerate(parts)}


def _said(items: Sequence[dict[str, Any]]) -> list[str]:
    return [text for item in items for text in _texts(item).values() if text]
