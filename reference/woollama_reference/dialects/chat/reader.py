"""Reads a chat provider's reply as deltas."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder, encode

from ...lm import CallDelta, Finish, GenParams, ToolCall, Usage
from ...values import Json
from ..base import UNFINISHED, BadReplyError, Reader, ReportedError, decoded
from .calls import CallAssembler
from .reasoning import signed

# Providers have many words for a normal end, so only the others are listed.
_FINISH: Mapping[str, Finish | Literal["failed"]] = {
    **dict.fromkeys(["length", "max_tokens", "model_length", "model_context_window_exceeded"], "length"),
    **dict.fromkeys(["content_filter", "refusal", "safety", "recitation", "sensitive"], "content_filter"),
    **dict.fromkeys(["error", "abort", "pause_turn", "insufficient_system_resource"], "failed"),
    **dict.fromkeys(["function_call_filter", "malformed_function_call"], "failed"),
}


class _Thought(Struct, gc=False):
    text: str = ""


class _Part(Struct, gc=False):
    """Mistral's reasoning models send content in parts. A reference cites a source, and has no text."""

    type: Literal["text", "thinking", "reference"]
    text: str = ""
    thinking: tuple[_Thought, ...] = ()


class _Delta(Struct, gc=False):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Any] | None = None
    tool_calls: list[Json] | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Details(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek's


class _Groq(Struct):
    error: Any = None
    usage: _Usage | None = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    x_groq: _Groq | None = None


_CHUNK = Decoder(_Chunk)


class ChatReader(Reader):
    """Reads one reply. A whole reply is read as a stream of one chunk."""

    def __init__(self, params: GenParams, streamed: bool) -> None:
        super().__init__(params, streamed)
        self._reason = ""
        self._calls = CallAssembler()
        self._has_calls = False
        self._held: list[_Delta] = []
        """Text that arrived in the middle of a call, and follows it."""
        # The reasoning since the last signature, and what the provider wants back with it.
        self._thought: list[str] = []
        self._field = "reasoning"
        self._details: list[Any] = []
        self._signed_calls: dict[str, Json] = {}

    def read(self, name: bytes, data: bytes) -> None:
        if data[:6] == b"[DONE]":
            self.closed = True
            return
        if name == b"ping":
            return
        if name == b"error" or (chunk := decoded(data, _CHUNK)).error:
            raise ReportedError(data)
        if usage := chunk.usage or (chunk.x_groq and chunk.x_groq.usage):
            self.outcome.usage = _usage(usage)
        choice = chunk.choices[0] if chunk.choices else None
        if error := (choice and choice.error) or (chunk.x_groq and chunk.x_groq.error):
            raise ReportedError(encode({"error": error}))
        if choice is None:
            return
        # Some providers send both: an empty delta in a whole reply, and the message so far in a stream.
        delta = (choice.delta or choice.message) if self.streamed else (choice.message or choice.delta)
        whole = delta is not None and delta is choice.message
        self._reason = choice.finish_reason or self._reason or ("stop" if whole else "")
        if delta is None:
            return
        if self._has_calls and self._calls.is_mid_call:
            self._held.append(delta)
        else:
            if self._held:
                self._release()
            self._texts(delta)
        if calls := delta.tool_calls:
            self._has_calls = True
            # In a message these are calls, not fragments, whatever ids and indexes they have or lack.
            self._calls.add([call | {"index": at} for at, call in enumerate(calls)] if whole else calls)
            if self.params.detailed and not whole:
                self._with_signatures(self._calls.ready())

    def _release(self) -> None:
        held, self._held = self._held, []
        for delta in held:
            self._texts(delta)

    def _texts(self, delta: _Delta) -> None:
        if delta.reasoning_content:
            self._think(delta.reasoning_content, "reasoning_content")
        elif delta.reasoning:
            self._think(delta.reasoning, "reasoning")
        if delta.reasoning_details:
            self._details += delta.reasoning_details
        if isinstance(delta.content, list):
            for part in delta.content:
                if thinking := "".join(thought.text for thought in part.thinking):
                    self._think(thinking, "content")
                if part.text:
                    self._sign()
                    self.deltas.add_piece(part.text)
        elif delta.content:
            if self._thought or self._details:
                self._sign()
            self.deltas.add_piece(delta.content)
        if delta.refusal:
            self._sign()
            self.deltas.add_piece(delta.refusal, "refusal")

    def _think(self, text: str, field: str) -> None:
        self._thought.append(text)
        self._field = field
        self.deltas.add_piece(text, "reasoning")

    def _sign(self, calls: dict[str, Json] | None = None) -> None:
        """End the reasoning so far, with what the provider will want back."""
        reasoning = signed("".join(self._thought), self._field, self._details, calls)
        self._thought, self._field, self._details = [], "reasoning", []
        if reasoning.signature:
            self.deltas.add(reasoning)

    def _with_signatures(self, deltas: Iterable[CallDelta | ToolCall]) -> None:
        """Put a call's own fields in a signature before it, since other dialects have no place for them."""
        for delta in deltas:
            extra = self._calls.extra_of(delta)
            if delta.id not in self._signed_calls:
                self._signed_calls[delta.id] = extra
                self._sign({delta.id: extra} if extra else None)
            if isinstance(delta, CallDelta):
                self.deltas.add_piece(delta.arguments, (delta.id, delta.name))
                continue
            self.deltas.add(delta)
            if extra != self._signed_calls[delta.id]:
                self._sign({delta.id: extra})

    def finish(self) -> None:
        # Gemini adds a detail after a colon.
        finish = _FINISH.get(self._reason.partition(":")[0].lower(), "stop")
        if not self._reason or finish == "failed":
            raise BadReplyError(f"{UNFINISHED} {self._reason}".rstrip())
        self._with_signatures(self._calls.finish(cut_short=finish != "stop"))
        self._release()
        self._sign(self._calls.late_extras())
        self.outcome.finish = "tool_calls" if self._signed_calls and finish == "stop" else finish


def _usage(usage: _Usage) -> Usage:
    prompt = usage.prompt_tokens_details or _Details()
    return Usage(
        usage.prompt_tokens or 0,
        usage.completion_tokens or 0,
        prompt.cached_tokens or usage.prompt_cache_hit_tokens or 0,
        (usage.completion_tokens_details or _Details()).reasoning_tokens or 0,
        prompt.cache_write_tokens or 0,
    )
