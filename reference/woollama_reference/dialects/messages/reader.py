"""Reads a Messages provider's stream as deltas. The router always asks such a provider to stream."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.json import Decoder

from ...lm import Finish, GenParams, Native, Reasoning, ToolCall
from ...values import Json, present
from ..base import UNFINISHED, BadReplyError, Reader, ReportedError, decoded
from ..chat.calls import unique_id, whole_call
from .blocks import NAME, decode_usage

_CUT_SHORT: Mapping[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
# A pause comes only from Anthropic's own tools, which a translated request never offers.
_FAILED = ("pause_turn", "schema_enforcement_failed")


class _Fields(Struct, gc=False):
    """Holds the fields of a block as it opens, or of any kind of delta."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    signature: str | None = None
    data: str = ""
    id: str = ""
    name: str = ""
    input: Json | None = None
    partial_json: str = ""
    stop_reason: str | None = None
    stop_sequence: str | None = None


class _Start(Struct):
    usage: Json | None = None


class _Event(Struct, gc=False):
    type: str = ""
    message: _Start | None = None
    content_block: _Fields | None = None
    delta: _Fields | None = None
    usage: Json | None = None


_EVENT = Decoder(_Event)


@dataclass(slots=True)
class _Block:
    head: _Fields
    pieces: list[str] = field(default_factory=list)
    """Its thinking or its arguments, so far."""
    signature: str = ""


class MessagesReader(Reader):
    """Reads one reply.

    A block is ended when the next one opens or the reply ends, and not at its own `content_block_stop`:
    only the stop reason tells whether a last call with no arguments was whole or was cut short.
    """

    def __init__(self, params: GenParams, streamed: bool) -> None:
        super().__init__(params, streamed)
        self._block = _Block(_Fields())
        self._counts: Json = {}
        self._reason = ""
        self._ids: set[str] = set()

    def read(self, name: bytes, data: bytes) -> None:
        if name == b"ping":
            return
        if name == b"error" or (event := decoded(data, _EVENT)).type == "error":
            raise ReportedError(data)
        if event.type == "content_block_delta" and event.delta:
            self._add(event.delta)
        elif event.type == "content_block_start" and (head := event.content_block):
            self._end_block(cut_short=False)
            self._block = _Block(head)
            if head.type == "tool_use":
                head.id = unique_id(head.id, self._ids)
            self._add(head)
        elif event.type == "message_delta" and event.delta:
            self._reason = event.delta.stop_reason or self._reason
            self.outcome.stop_sequence = event.delta.stop_sequence or self.outcome.stop_sequence
        elif event.type == "message_stop":
            self.closed = True
        # Counts are cumulative, and any of them may come at the start, at the end or at both.
        if counts := event.message.usage if event.message else event.usage:
            self._counts |= {name: count for name, count in present(counts).items() if count != 0}
            self.outcome.usage = decode_usage(self._counts)

    def _add(self, fields: _Fields) -> None:
        block = self._block
        if fields.text:
            self.deltas.add_piece(fields.text)
        elif fields.thinking:
            block.pieces.append(fields.thinking)
            self.deltas.add_piece(fields.thinking, "reasoning")
        elif block.head.type == "tool_use" and (fields.partial_json.strip() or block.pieces):
            block.pieces.append(fields.partial_json)
            if block.head.name and fields.partial_json:
                self.deltas.add_piece(fields.partial_json, (block.head.id, block.head.name))
        if fields.signature:
            block.signature += fields.signature

    def _end_block(self, cut_short: bool) -> None:
        head, text = self._block.head, "".join(self._block.pieces)
        if head.type == "thinking" and self._block.signature:
            signature = Native(NAME, {"type": head.type, "signature": self._block.signature})
            self.deltas.add(Reasoning(text, signature))
        elif head.type == "redacted_thinking":
            self.deltas.add(Reasoning("", Native(NAME, {"type": head.type, "data": head.data})))
        elif head.type == "tool_use":
            call: ToolCall = whole_call(head.id, head.name, text or head.input, {})
            if not cut_short or (text and call.presentable() is call):
                self.deltas.add(call)

    def finish(self) -> None:
        if not self.closed or not self._reason or self._reason in _FAILED:
            raise BadReplyError(f"{UNFINISHED} {self._reason if self.closed else ''}".rstrip())
        self._end_block(cut_short=self._reason in _CUT_SHORT)
        self.outcome.finish = _CUT_SHORT.get(self._reason, "tool_calls" if self._ids else "stop")
