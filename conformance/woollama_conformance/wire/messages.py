"""The order of a Messages stream: one start, blocks that open, fill and close, a stop reason, and a stop."""

from collections.abc import Iterator, Sequence
from typing import Any

from . import schema
from .sse import Event
from .violation import Violation

SHAPE, ORDER, BLOCKS, ERROR = "MSG-2", "MSG-3", "MSG-4", "MSG-5"

_SCHEMAS = {
    "message_start": "message_start",
    "content_block_start": "message_block_start",
    "content_block_delta": "message_block_delta",
    "content_block_stop": "message_block_stop",
    "message_delta": "message_delta",
}
_BLOCK_OF_DELTA = {
    "text_delta": "text",
    "citations_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "thinking",
    "input_json_delta": "tool_use",
}


def check(events: Sequence[Event], aborted: bool) -> Iterator[Violation]:
    stream = _Stream()
    failed = malformed = False
    for event in events:
        if not isinstance(event.json, dict):
            continue
        kind = event.json.get("type")
        if event.name == "error" or kind == "error" or event.json.get("error"):
            failed = True
            yield from (Violation(ERROR, flaw) for flaw in schema.flaws("message_error", event.json))
            if event.name != "error":
                yield Violation(SHAPE, "an error event is not named `error`, so the SDK skips it")
        elif kind in (*_SCHEMAS, "message_stop"):
            if event.name != kind:
                yield Violation(SHAPE, "an event's name differs from its type, so the SDK skips it")
            flaws = schema.flaws(_SCHEMAS[kind], event.json) if kind in _SCHEMAS else ()
            yield from (Violation(SHAPE, flaw) for flaw in flaws)
            # After an event that cannot be read, the place of the others cannot be judged.
            malformed |= bool(flaws)
            yield from () if malformed else stream.take(kind, event.json)
    if not (failed or aborted or malformed or stream.stopped):
        yield Violation(ORDER, "the stream ends with neither message_stop nor an error")


class _Stream:
    def __init__(self) -> None:
        self.stopped = False
        self._started = self._has_reason = False
        self._blocks = 0
        self._open: dict[int, str] = {}
        """The type of each open block, by its index."""

    def take(self, kind: str, event: Any) -> Iterator[Violation]:
        if self.stopped:
            yield Violation(ORDER, "an event follows message_stop")
        if kind == "message_start" and self._started:
            yield Violation(ORDER, "the stream has a second message_start")
        elif kind != "message_start" and not self._started:
            yield Violation(ORDER, "the stream does not begin with message_start")
        self._started = True
        if kind.startswith("content_block"):
            yield from self._take_block(kind, event)
        elif kind == "message_delta":
            self._has_reason |= bool(event["delta"].get("stop_reason"))
        elif kind == "message_stop":
            self.stopped = True
            if self._open:
                yield Violation(BLOCKS, "a block is never closed")
            if not self._has_reason:
                yield Violation(ORDER, "no message_delta gives a stop reason")

    def _take_block(self, kind: str, event: Any) -> Iterator[Violation]:
        index = event["index"]
        if self._has_reason:
            yield Violation(ORDER, "content follows the stop reason")
        if kind == "content_block_start":
            if index != self._blocks:
                yield Violation(BLOCKS, "the indexes of blocks do not count up from 0")
            self._blocks += 1
            self._open[index] = event["content_block"]["type"]
        elif index not in self._open:
            yield Violation(BLOCKS, "an event names a block that is not open")
        elif kind == "content_block_stop":
            del self._open[index]
        # The calls of Anthropic's own tools, such as `server_tool_use`, are filled like any other.
        elif not self._open[index].endswith(_BLOCK_OF_DELTA.get(event["delta"]["type"], "")):
            yield Violation(BLOCKS, "a delta is of the wrong kind for its block, so the SDK drops it")
