"""Writes a run's events as a message for a client, whole or streamed."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

from msgspec.json import encode

from ...errors import InferenceError
from ...lm import Answer, CallDelta, Done, LmError, Reasoning, RunEvent, Text, ToolCall, Usage
from ...values import Json, new_id
from ..framing import sse
from ..signatures import pack
from .blocks import encode_call, encode_usage, own_thinking

PING = sse({"type": "ping"}, "ping")
_TEXT_DELTA = (
    b"event: content_block_delta\n"
    b'data: {"type":"content_block_delta","index":%d,"delta":{"type":"text_delta","text":%b}}\n\n'
)
"""Most events of a stream are of this kind, so all but their text is encoded beforehand."""

_STOP_REASONS = {
    "stop": "end_turn",
    "length": "max_tokens",
    "tool_calls": "tool_use",
    "content_filter": "refusal",
}


def message(answer: Answer, model: str) -> Json:
    content: list[Json] = []
    for part in answer.message.parts:
        if isinstance(part, Reasoning):
            content.append(_thinking(part))
        elif isinstance(part, ToolCall):
            content.append(_call(part))
        else:
            content.append({"type": "text", "text": part})
    done = Done(answer.finish, answer.usage, answer.stop_sequence)
    ending = _ending(done, has_calls=bool(answer.calls), has_refused=bool(answer.refusal))
    return (
        _empty_message(model) | ending | {"content": content, "usage": encode_usage(answer.usage or Usage())}
    )


async def events(run: AsyncGenerator[RunEvent], model: str) -> AsyncGenerator[bytes]:
    """Yield the events of the stream. The first waits for the run, so that an early failure has a status."""
    writer = None
    async with aclosing(run):
        async for event in run:
            if writer is None:
                writer = _Writer()
                yield _event("message_start", message=_empty_message(model))
            for chunk in writer.write(event):
                yield chunk


class _Writer:
    """Writes content blocks one after the other: each is closed before the next opens."""

    def __init__(self) -> None:
        self._index = -1
        self._open = ""
        """The type of the open block, or "" if there is none."""
        self._call_id = ""
        self._arguments_sent = 0
        self._has_calls = self._has_refused = False

    def write(self, event: RunEvent) -> Iterator[bytes]:
        if isinstance(event, Text) and event.kind == "reasoning":
            yield from self._ensure_thinking()
            yield self._delta("thinking_delta", thinking=event.text)
        elif isinstance(event, Text):
            self._has_refused |= event.kind == "refusal"
            if self._open != "text":
                yield from self._start({"type": "text", "text": ""})
            yield _TEXT_DELTA % (self._index, encode(event.text))
        elif isinstance(event, Reasoning):
            block = _thinking(event)
            yield from self._ensure_thinking() if block["type"] == "thinking" else self._start(block)
            yield from self._stop(block.get("signature"))
        elif isinstance(event, CallDelta | ToolCall):
            yield from self._write_call(event)
        else:
            yield from self._stop()
        if isinstance(event, Done):
            # The input is counted only now, because a chat provider reports it after the answer.
            ending = _ending(event, self._has_calls, self._has_refused)
            yield _event("message_delta", delta=ending, usage=encode_usage(event.usage or Usage()))
            yield _event("message_stop")

    def _write_call(self, event: CallDelta | ToolCall) -> Iterator[bytes]:
        if isinstance(event, ToolCall):
            _call(event)  # The SDK would repair broken arguments in silence, so they must fail here.
        if self._open != "tool_use" or event.id != self._call_id:
            yield from self._start({"type": "tool_use", "id": event.id, "name": event.name, "input": {}})
            self._call_id, self._arguments_sent, self._has_calls = event.id, 0, True
        is_whole = isinstance(event, ToolCall)
        piece = event.arguments[self._arguments_sent :] if is_whole else event.arguments
        self._arguments_sent += len(piece)
        yield self._delta("input_json_delta", partial_json=piece)
        if is_whole:
            yield from self._stop()

    def _ensure_thinking(self) -> Iterator[bytes]:
        if self._open != "thinking":
            yield from self._start({"type": "thinking", "thinking": "", "signature": ""})

    def _start(self, block: Json) -> Iterator[bytes]:
        yield from self._stop()
        self._index, self._open = self._index + 1, block["type"]
        yield _event("content_block_start", index=self._index, content_block=block)

    def _delta(self, kind: str, **fields: str) -> bytes:
        return _event("content_block_delta", index=self._index, delta={"type": kind, **fields})

    def _stop(self, signature: str | None = None) -> Iterator[bytes]:
        if self._open == "thinking":
            yield self._delta("signature_delta", signature=signature or pack(Reasoning("")))
        if self._open:
            self._open = ""
            yield _event("content_block_stop", index=self._index)


def _event(kind: str, **fields: object) -> bytes:
    return sse({"type": kind, **fields}, kind)


def _empty_message(model: str) -> Json:
    head = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": model, "content": []}
    return {**head, "stop_reason": None, "stop_sequence": None, "usage": encode_usage(Usage())}


def _thinking(reasoning: Reasoning) -> Json:
    """Write reasoning as a block. The router signs what Anthropic did not, so it can tell the two apart."""
    signature = pack(Reasoning("", reasoning.signature))  # The block itself holds the text.
    return own_thinking(reasoning) or {"type": "thinking", "thinking": reasoning.text, "signature": signature}


def _call(call: ToolCall) -> Json:
    try:
        return encode_call(call)
    except LmError as error:
        raise InferenceError(
            "upstream_error", f"the model called {call.name[:200]!r}, but {error}"
        ) from error


def _ending(done: Done, has_calls: bool, has_refused: bool) -> Json:
    reason = _STOP_REASONS[done.finish]
    if reason == "end_turn" and has_calls:
        reason = "tool_use"
    elif reason == "end_turn" and has_refused:
        reason = "refusal"
    elif reason == "end_turn" and done.stop_sequence is not None:
        reason = "stop_sequence"
    return {"stop_reason": reason, "stop_sequence": done.stop_sequence}
