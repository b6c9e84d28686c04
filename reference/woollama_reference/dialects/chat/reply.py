"""Writes a run's events as a chat completion, whole or streamed."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from msgspec.json import encode

from ...lm import Answer, CallDelta, Done, Reasoning, RunEvent, Text, ToolCall, Usage
from ...values import Json, new_id
from ..framing import sse
from .messages import encode_call
from .provider import DONE
from .reasoning import for_client, packed_detail

_FIELDS = {"answer": "content", "reasoning": "reasoning", "refusal": "refusal"}


def completion(answer: Answer, model: str) -> Json:
    message = {"role": "assistant", "content": answer.text, **for_client(answer.message)}
    if answer.refusal:
        message["refusal"] = answer.refusal
    if answer.calls:
        message["tool_calls"] = list(map(encode_call, answer.calls))
    choices = [{"index": 0, "message": message, "finish_reason": answer.finish}]
    usage = {"usage": _usage(answer.usage)} if answer.usage else {}
    return {**_head("chat.completion", model), "choices": choices, **usage}


async def chunks(events: AsyncGenerator[RunEvent], model: str, with_usage: bool) -> AsyncGenerator[bytes]:
    """Yield the events of the stream. The first waits for the run, so that an early failure has a status."""
    head = _head("chat.completion.chunk", model)
    # Only the delta differs from chunk to chunk, so the rest is encoded once, without its closing brace.
    opening = b'data: %b,"choices":[{"index":0,"delta":' % encode(head)[:-1]

    def chunk(delta: object, finish: bytes = b"null") -> bytes:
        return b'%b%b,"finish_reason":%b}]}\n\n' % (opening, encode(delta), finish)

    started = False
    signatures = calls = 0
    sent = 0  # Characters of the current call's arguments.
    call_id = None
    async with aclosing(events):
        async for event in events:
            if not started:
                started = True
                yield chunk({"role": "assistant", "content": ""})
            if isinstance(event, Text):
                yield chunk({_FIELDS[event.kind]: event.text})
            elif isinstance(event, Reasoning):
                yield chunk({"reasoning_details": [packed_detail(event, signatures)]})
                signatures += 1
            elif isinstance(event, CallDelta | ToolCall):
                if event.id != call_id:
                    call_id, calls, sent = event.id, calls + 1, 0
                yield chunk({"tool_calls": [{"index": calls - 1, **_fragment(event, sent)}]})
                sent += len(event.arguments)
            elif isinstance(event, Done):
                yield chunk({}, encode(event.finish))
                if with_usage and event.usage:
                    yield sse({**head, "choices": [], "usage": _usage(event.usage)})
    yield DONE


def _fragment(event: CallDelta | ToolCall, sent: int) -> Json:
    """Write what the client lacks of a call, after `sent` characters of its arguments."""
    call = event if isinstance(event, ToolCall) else ToolCall(event.id, event.name, event.arguments)
    if not sent:
        return encode_call(call)
    rest = call.arguments[sent:] if call is event else call.arguments
    return {"function": {"arguments": rest}, **call.extra}


def _head(kind: str, model: str) -> Json:
    return {"id": new_id("chatcmpl-"), "object": kind, "created": int(time.time()), "model": model}


def _usage(usage: Usage) -> Json:
    fields: Json = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
    if usage.cached_tokens or usage.cache_write_tokens:
        written = {"cache_write_tokens": usage.cache_write_tokens} if usage.cache_write_tokens else {}
        fields["prompt_tokens_details"] = {"cached_tokens": usage.cached_tokens, **written}
    if usage.reasoning_tokens:
        fields["completion_tokens_details"] = {"reasoning_tokens": usage.reasoning_tokens}
    return fields
