"""The dialect of OpenAI-compatible backends: /chat/completions."""

from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder

from ..lm import Conversation, Finish, GenParams, ModelDelta, Outcome, Text, ToolDefinition, Usage
from ..values import without
from ..wire.calls import CallAssembler
from ..wire.chat import encode_message, encode_tool
from ..wire.framing import EVENT_END, events
from .backend import Backend
from .exchange import Exchange

ROUTE = "chat/completions"
UNFINISHED = "ended its reply without finishing it"

# Backends have many words for a normal end, so only the others are listed.
_FINISH: Mapping[str, Finish | Literal["failed"]] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "content_filter",
    "error": "failed",
    "abort": "failed",
    "function_call_filter": "failed",
    "insufficient_system_resource": "failed",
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
    tool_calls: list[dict[str, Any]] | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


_CHUNK = Decoder(_Chunk)


def request(
    backend: Backend,
    model: str,
    conversation: Conversation,
    params: GenParams,
    tools: Sequence[ToolDefinition],
) -> dict[str, Any]:
    body = {
        **params.extra,
        "model": model,
        "messages": list(map(encode_message, conversation)),
        "stream": params.stream,
    }
    if params.stream:
        body["stream_options"] = {"include_usage": True}
    if params.temperature is not None:
        body["temperature"] = params.temperature
    if params.max_tokens is not None:
        # OpenAI's newer models refuse the old spelling, and Ollama ignores the new one.
        body["max_completion_tokens" if backend.name == "openai" else "max_tokens"] = params.max_tokens
    if params.grammar is not None:
        body["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": params.grammar},
        }
    if tools:
        return body | {"tools": list(map(encode_tool, tools))}
    # Without tools these say nothing, and OpenAI refuses them.
    idle = ("tool_choice",) if body.get("tool_choice") in ("auto", "none") else ()
    return without(body, "parallel_tool_calls", *idle)


async def deltas(exchange: Exchange, streamed: bool, outcome: Outcome) -> AsyncGenerator[ModelDelta]:
    turn = _Turn(exchange.backend, outcome, streamed)
    if streamed:
        async for block in exchange.blocks(EVENT_END):
            for delta in turn.read_events(block):
                yield delta
            if turn.closed:
                break
    else:
        for delta in turn.read(await exchange.read()):
            yield delta
    for call in turn.finish():
        yield call


class _Turn:
    """Reads one reply. A whole reply is read as a stream of one chunk."""

    def __init__(self, backend: Backend, outcome: Outcome, streamed: bool) -> None:
        self.closed = False
        self._backend = backend
        self._outcome = outcome
        self._streamed = streamed
        self._reason = ""
        self._calls = CallAssembler()
        self._said: list[str] = []
        self._reasoning_content: list[str] = []
        self._thinking: list[str] = []

    def read_events(self, block: bytes) -> Iterator[Text]:
        for name, data in events(block):
            if data.startswith(b"[DONE]"):
                self.closed = True
                return
            if name == b"error":
                raise self._backend.refusal(data)
            if name != b"ping":
                yield from self.read(data)

    def read(self, data: bytes) -> Iterator[Text]:
        chunk = self._backend.decode(data, _CHUNK)
        if chunk.error:
            raise self._backend.refusal(data)
        if usage := chunk.usage:
            self._outcome.usage = Usage(
                usage.prompt_tokens or 0,
                usage.completion_tokens or 0,
                (usage.prompt_tokens_details or _Details()).cached_tokens or 0,
                (usage.completion_tokens_details or _Details()).reasoning_tokens or 0,
            )
        if not chunk.choices:
            return
        choice = chunk.choices[0]
        # Some backends send both: an empty delta in a whole reply, and the message so far in a stream.
        delta = (choice.delta or choice.message) if self._streamed else (choice.message or choice.delta)
        whole = delta is not None and delta is choice.message
        self._reason = choice.finish_reason or self._reason or ("stop" if whole else "")
        if delta is None:
            return
        if reasoning := delta.reasoning_content or delta.reasoning:
            yield Text(reasoning, "reasoning")
        if isinstance(delta.content, list):
            yield from self._read_parts(delta.content)
        elif delta.content:
            self._said.append(delta.content)
            yield Text(delta.content)
        if delta.refusal:
            yield Text(delta.refusal, "refusal")
        if delta.reasoning_content:
            self._reasoning_content.append(delta.reasoning_content)
        if delta.reasoning_details:
            self._outcome.extra.setdefault("reasoning_details", []).extend(delta.reasoning_details)
        if delta.tool_calls and whole:
            # These are calls, not fragments, whatever ids and indexes they have or lack.
            self._calls.add([call | {"index": at} for at, call in enumerate(delta.tool_calls)])
        elif delta.tool_calls:
            self._calls.add(delta.tool_calls)

    def _read_parts(self, parts: list[_Part]) -> Iterator[Text]:
        for part in parts:
            if thinking := "".join(thought.text for thought in part.thinking):
                self._thinking.append(thinking)
                yield Text(thinking, "reasoning")
            if part.text:
                self._said.append(part.text)
                yield Text(part.text)

    def finish(self) -> Sequence[ModelDelta]:
        finish = _FINISH.get(self._reason.partition(":")[0], "stop")  # Gemini adds a detail after a colon.
        if not self._reason or finish == "failed":
            raise self._backend.fault(f"{UNFINISHED} {self._reason}".rstrip())
        calls = self._calls.calls(cut_short=finish != "stop")
        self._outcome.finish = "tool_calls" if calls and finish == "stop" else finish
        if self._reasoning_content:
            self._outcome.extra["reasoning_content"] = "".join(self._reasoning_content)
        if self._thinking:
            thought = {"type": "thinking", "thinking": _text_part(self._thinking)}
            self._outcome.extra["content"] = [thought, *_text_part(self._said)]
        return calls


def _text_part(pieces: list[str]) -> list[dict[str, str]]:
    return [{"type": "text", "text": "".join(pieces)}] if pieces else []
