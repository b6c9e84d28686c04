"""A run's events as a chat completion, whole or streamed."""

import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from msgspec import Struct
from msgspec.json import encode
from starlette.types import ASGIApp

from ...engine.events import Done, RunEvent, collect
from ...errors import checked
from ...lm import Text, ToolCall
from ...providers.relay import DONE
from ...values import new_id
from ...wire.chat import encode_call, encode_usage
from ..http.replies import EventStream, json_reply, sse

_FIELDS = {"answer": "content", "reasoning": "reasoning", "refusal": "refusal"}


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Delivery(Struct):
    stream: bool | None = None
    stream_options: _StreamOptions | None = None


async def completion(events: AsyncGenerator[RunEvent], model: str, request: Mapping[str, Any]) -> ASGIApp:
    delivery = checked(request, _Delivery)
    head = {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
    }
    if delivery.stream:
        with_usage = bool(delivery.stream_options and delivery.stream_options.include_usage)
        return EventStream(_chunks(events, head | {"object": "chat.completion.chunk"}, with_usage))
    answer = await collect(events)
    rest = {
        "reasoning": answer.reasoning,
        "refusal": answer.refusal,
        "tool_calls": list(map(encode_call, answer.calls)),
    }
    message = {"role": "assistant", "content": answer.text} | {k: v for k, v in rest.items() if v}
    usage = {"usage": encode_usage(answer.usage)} if answer.usage else {}
    return json_reply(
        {**head, "choices": [{"index": 0, "message": message, "finish_reason": answer.finish}], **usage}
    )


async def _chunks(
    events: AsyncGenerator[RunEvent], head: dict[str, Any], with_usage: bool
) -> AsyncGenerator[bytes]:
    # Everything but the delta is the same in each chunk, so it is encoded once.
    opening = b'data: %b,"choices":[{"index":0,"delta":' % encode(head)[:-1]

    def chunk(delta: object, finish: bytes = b"null") -> bytes:
        return b'%b%b,"finish_reason":%b}]}\n\n' % (opening, encode(delta), finish)

    started, calls = False, 0
    async with aclosing(events):
        async for event in events:
            if not started:
                started = True
                yield chunk({"role": "assistant", "content": ""})
            if isinstance(event, Text):
                yield chunk({_FIELDS[event.kind]: event.text})
            elif isinstance(event, ToolCall):
                yield chunk({"tool_calls": [{"index": calls, **encode_call(event)}]})
                calls += 1
            elif isinstance(event, Done):
                yield chunk({}, encode(event.finish))
                if with_usage and event.usage:
                    yield sse({**head, "choices": [], "usage": encode_usage(event.usage)})
    yield DONE
