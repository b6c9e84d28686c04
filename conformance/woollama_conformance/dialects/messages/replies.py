"""Reads a message in the same way whether it was streamed or whole."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.prompts import Json, ToolCall, without_nulls

from ...client import ModelReply
from ...client.transcript import Transcript
from ...wire import sse

_FINISHES = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def _accumulate(events: Iterable[sse.Event]) -> Json:
    """Build the message that the events describe. The wire checks judge their names and their order."""
    message: Json = {}
    usage: Json = {}
    blocks: dict[object, Json] = {}
    for event in events:
        match event.json:
            case {"type": "message_start", "message": dict(start)}:
                message |= start
                usage |= without_nulls(start.get("usage") or {})
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                blocks.setdefault(index, dict(block))
            case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)}:
                block = blocks.setdefault(index, {})
                for name in ("text", "thinking", "partial_json"):
                    if isinstance(piece := delta.get(name), str):
                        block[name] = (block.get(name) or "") + piece
                block |= {"signature": delta["signature"]} if "signature" in delta else {}
            case {"type": "message_delta", "delta": dict(ending)}:
                message |= without_nulls(ending)
                usage |= without_nulls(event.json.get("usage") or {})
    for block in blocks.values():
        if arguments := block.pop("partial_json", ""):
            block["input"] = sse.json_or_text(arguments)
    return message | {"content": list(blocks.values()), "usage": usage}


def _of_type(message: Json, kind: str) -> list[Json]:
    return [block for block in message.get("content") or [] if block.get("type") == kind]


def _joined(message: Json, kind: str) -> str:
    return "".join(block.get(kind) or "" for block in _of_type(message, kind))


def _is_error(event: sse.Event) -> bool:
    """Tell whether an event is an error.

    The SDK goes by the event's name alone, and skips an error that has none.
    """
    return event.name == "error"


class MessageReply(ModelReply):
    @cached_property
    def _message(self) -> Json:
        value: Any = _accumulate(self.events) if self.streamed else self.holds_json and self.json
        return value if isinstance(value, dict) else {}

    @property
    def message(self) -> Json:
        """Return the message of a successful reply, as a client would hold it at the end."""
        if (error := self.result.error) is not None:
            raise AssertionError(f"expected a message, received {self.status} {error[:200] or 'a cut'}")
        return self._message

    @property
    def text_so_far(self) -> str:
        return _joined(_accumulate(sse.parse(bytes(self.received))), "text")

    @property
    def result(self) -> Outcome:
        if self.status >= 400:
            return Outcome(self.status, self.body.decode(errors="replace"))
        message = self._message
        reason, usage = message.get("stop_reason"), message.get("usage") or {}
        finishes = [_FINISHES.get(str(reason), str(reason))] if reason else []
        errors = [event.data for event in self.events if _is_error(event)]
        if errors or self.broken:
            return Outcome(self.status, "\n".join(errors), finishes=finishes)
        read, written = sum(usage.get(name) or 0 for name in _INPUT_COUNTS), usage.get("output_tokens") or 0
        uses = _of_type(message, "tool_use")
        return Outcome(
            self.status,
            text=_joined(message, "text"),
            reasoning=_joined(message, "thinking"),
            calls=[ToolCall(use.get("id") or "", use.get("name") or "", use.get("input")) for use in uses],
            finishes=finishes,
            usage=(read, written, read + written) if usage else None,
        )

    @property
    def transcript(self) -> str:
        message, lines = self.message, Transcript()
        lines.add(f"{self.status} {message.get('type')} {message.get('role')}")
        for block in message["content"]:
            kind = block.get("type")
            if kind == "tool_use":
                lines.add(f"tool_use {lines.id(block.get('id'))} {block.get('name')}", block.get("input"))
            elif block.get(kind):
                lines.extend(kind, block[kind])
        lines.add("stop_reason", message.get("stop_reason"))
        lines.add("usage", self.result.usage)
        return str(lines)
