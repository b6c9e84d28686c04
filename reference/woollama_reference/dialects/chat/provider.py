"""Talks to a chat provider: builds a request for it, and watches a reply that is relayed from it."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder, encode

from ...values import Json, present, without
from ..base import UNFINISHED, BadReplyError, Dialect, Fields, Prompt, ReportedError, Watcher, decoded, peek
from ..framing import EVENT_END, located_events
from ..history import media_after_results, one_system_message, results_after_calls
from ..native import native_settings
from .messages import encode_for_provider
from .reader import ChatReader
from .reasoning import NAME
from .settings import encode_settings, encode_tool

DONE = b"data: [DONE]\n\n"

# Neither can match inside a JSON string, where quotes and line ends are escaped.
_FINISHED = re.compile(rb'"finish_reason"\s*:\s*"[^"]')
_CLOSED = re.compile(rb"data: ?\[DONE\] *\n")


def request(prompt: Prompt) -> Json:
    params = prompt.params
    messages = media_after_results(results_after_calls(one_system_message(prompt.conversation)))
    body = {
        **native_settings(params, NAME),
        **encode_settings(params),
        **present({"temperature": params.temperature, prompt.provider.max_tokens_field: params.max_tokens}),
        "model": prompt.model,
        "messages": list(map(encode_for_provider, messages)),
        "stream": params.stream,
    }
    if params.stream:
        body["stream_options"] = {"include_usage": True}
    if prompt.tools:
        return body | {"tools": list(map(encode_tool, prompt.tools))}
    # Without tools these say nothing, and OpenAI refuses them.
    idle = ("tool_choice",) if params.tool_choice in ("auto", "none") else ()
    return without(body, "parallel_tool_calls", *idle)


class _Reply(Struct):
    error: Any = None
    choices: list[Raw] | None = None
    x_groq: Any = None


_REPLY = Decoder(_Reply)
_ANY: Decoder[Any] = Decoder()


class _Watcher(Watcher):
    """Passes the provider's bytes on. A stream gets its [DONE] only if every choice finished."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        self._finished = 0

    def check(self, data: bytes) -> None:
        if not _unless_failed(data).choices:
            raise BadReplyError("sent a reply with no choices")

    def relay(self, block: bytes) -> Iterator[bytes]:
        if _holds(block, b"[DONE]") and (closed := _CLOSED.search(block)):
            self.closed = True
            block = b"".join(block[: closed.start()].rpartition(EVENT_END)[:2])
        if _holds(block, b"error"):
            for start, name, data in located_events(block, b"error"):
                try:
                    if name == b"error":
                        raise ReportedError(data)
                    _unless_failed(data)
                except (ReportedError, BadReplyError):
                    yield block[:start]
                    raise
        self._finished += len(_FINISHED.findall(block))
        yield block

    def finish(self) -> bytes:
        # A provider that closed the stream on purpose merely ignores `n`, as Ollama does.
        choices = 1 if self.closed else peek(self.fields, "n")
        if self._finished < (max(choices, 1) if isinstance(choices, int) else 1):
            raise BadReplyError(UNFINISHED)
        return DONE


def _unless_failed(data: bytes) -> _Reply:
    """Raise if a reply or chunk holds an error. OpenRouter may put one in a choice, and Groq in `x_groq`."""
    reply = decoded(data, _REPLY)
    if reply.error:
        raise ReportedError(data)
    if _holds(data, b'"error"'):
        for place in (reply.x_groq, *(decoded(bytes(choice), _ANY) for choice in reply.choices or ())):
            if isinstance(place, dict) and place.get("error"):
                raise ReportedError(encode({"error": place["error"]}))
    return reply


def _holds(block: bytes, word: bytes) -> bool:
    """Search backwards, which CPython does four times faster on a large block than `in` or a pattern."""
    return block.rfind(word) >= 0


def _with_stream_flag(fields: Fields) -> Fields:
    """Always say whether to stream, since providers differ in their default."""
    return {**fields, "stream": bool(peek(fields, "stream"))}


DIALECT = Dialect(NAME, "chat/completions", request, ChatReader, _Watcher, for_relay=_with_stream_flag)
