"""Ollama's own dialect, /api/chat: the only one in which it honours `options`, such as `num_ctx`."""

import base64
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec import Struct

from ..errors import invalid
from ..lm import (
    Assistant,
    Conversation,
    Event,
    GenParams,
    Image,
    LmError,
    Message,
    ModelDelta,
    Outcome,
    System,
    Text,
    ToolCall,
    ToolDefinition,
    ToolResult,
    Usage,
)
from ..values import without
from ..wire.calls import Called, Fragment, whole_call
from ..wire.chat import encode_message, encode_tool, split_content
from ..wire.framing import LINE_END
from .backend import Backend
from .exchange import Exchange
from .openai_chat import UNFINISHED

ROUTE = "api/chat"

# Settings that a chat request has at its top level, and Ollama reads only under `options`.
_OPTIONS = (
    *("num_ctx", "num_predict", "num_keep", "seed", "stop", "top_k", "top_p", "min_p", "typical_p"),
    *("frequency_penalty", "presence_penalty", "repeat_penalty", "repeat_last_n"),
)
_TRANSLATED = (
    "options",
    "response_format",
    "reasoning_effort",
    "reasoning",
    "tool_choice",
    "parallel_tool_calls",
)


class _Message(Struct, gc=False):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[Fragment] | None = None


class _Line(Struct, gc=False):
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int = 0
    eval_count: int = 0
    error: Any = None


_LINE = msgspec.json.Decoder(_Line)


def is_needed(backend: Backend, settings: Mapping[str, Any]) -> bool:
    options = settings.get("options")
    own = [settings.get("num_ctx"), *(options.values() if isinstance(options, dict) else ())]
    return backend.name == "ollama" and any(value is not None for value in own)


def request(
    backend: Backend,
    model: str,
    conversation: Conversation,
    params: GenParams,
    tools: Sequence[ToolDefinition],
) -> dict[str, Any]:
    extra = params.extra
    _refuse_the_impossible(extra, tools)
    options = {"temperature": params.temperature, "num_predict": params.max_tokens}
    options |= {name: extra[name] for name in _OPTIONS if name in extra}
    options |= {name: value for name, value in extra.get("options", {}).items() if value is not None}
    if isinstance(options.get("stop"), str):
        options["stop"] = [options["stop"]]  # type: ignore[assignment]
    called: dict[str, str] = {}
    body = {
        "format": _format(params),
        "think": _think(extra),
        **without(extra, *_OPTIONS, *_TRANSLATED),
        "model": model,
        "messages": [_message(message, called) for message in conversation],
        "stream": params.stream,
        "options": {name: value for name, value in options.items() if value is not None},
        "tools": list(map(encode_tool, tools)) if tools and extra.get("tool_choice") != "none" else None,
    }
    return {name: value for name, value in body.items() if value is not None}


def _refuse_the_impossible(extra: Mapping[str, Any], tools: Sequence[ToolDefinition]) -> None:
    impossible = {
        "tool_choice": extra.get("tool_choice", "auto") not in ("auto", "none"),
        "parallel_tool_calls": tools and extra.get("parallel_tool_calls") is False,
        "logit_bias": extra.get("logit_bias"),
        "web_search_options": "web_search_options" in extra,
    }
    for name, asked in impossible.items():
        if asked:
            raise invalid(name, "cannot be honoured by Ollama; leave it out")
    if type(extra.get("options", {}).get("num_ctx") or extra.get("num_ctx", 0)) is not int:
        raise invalid("num_ctx", "must be an integer")


def _format(params: GenParams) -> object:
    if params.grammar is not None:
        return params.grammar
    match params.extra.get("response_format"):
        case None | {"type": "text"}:
            return None
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema
        case {"type": "json_object"} | {"type": "json_schema", "json_schema": dict()}:
            return "json"
    raise invalid("response_format", "must be of type text, json_object or json_schema")


def _think(extra: Mapping[str, Any]) -> object:
    match extra:
        case {"reasoning_effort": str(effort)} | {"reasoning": {"effort": str(effort)}}:
            return {"none": False, "minimal": "low", "xhigh": "high"}.get(effort, effort)
        case {"reasoning": {"enabled": bool(enabled)}}:
            return enabled
    return None


def _message(message: Message, called: dict[str, str]) -> dict[str, Any]:
    """`called` gathers tools' names by call id: Ollama wants a result's, and a client gives only the id."""
    if isinstance(message, Event):
        return encode_message(message)
    text, images = split_content(message.content)
    fields: dict[str, Any] = {"role": "system" if isinstance(message, System) else "user", "content": text}
    if images or "images" in message.extra:
        fields["images"] = list(map(_base64, images)) or message.extra["images"]
    if isinstance(message, ToolResult):
        name = message.name or called.get(message.call_id, "")
        fields.update(role="tool", tool_name=name, tool_call_id=message.call_id)
    elif isinstance(message, Assistant):
        fields["role"] = "assistant"
        if message.reasoning:
            fields["thinking"] = message.reasoning
        if message.calls:
            fields["tool_calls"] = list(map(_call, message.calls))
            called.update((call.id, call.name) for call in message.calls)
    return fields


def _base64(image: Image) -> str:
    header, comma, data = image.url.partition(",")
    if not header.startswith("data:") or not comma:
        raise invalid("image_url", "must be a data URI, because Ollama does not fetch images")
    return data if header.endswith(";base64") else base64.b64encode(unquote_to_bytes(data)).decode()


def _call(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = call.parse() if call.arguments.strip() else {}
    except LmError as error:
        raise invalid("tool_calls", f"holds a call to {call.name!r} in which {error}") from error
    return {"id": call.id, "function": {"name": call.name, "arguments": arguments}}


async def deltas(exchange: Exchange, streamed: bool, outcome: Outcome) -> AsyncGenerator[ModelDelta]:
    backend = exchange.backend
    ids: set[str] = set()
    async for block in exchange.blocks(LINE_END) if streamed else _whole(exchange):
        for data in filter(bytes.strip, block.split(LINE_END)):
            line = backend.decode(data, _LINE)
            if line.error:
                raise backend.refusal(data)
            if message := line.message:
                if message.thinking:
                    yield Text(message.thinking, "reasoning")
                if message.content:
                    yield Text(message.content)
                for call in message.tool_calls or ():
                    function = call.function or Called()
                    yield whole_call(ids, call.id, function.name or "", function.arguments, {})
            if line.done:
                outcome.finish = "length" if line.done_reason == "length" else "tool_calls" if ids else "stop"
                outcome.usage = Usage(line.prompt_eval_count, line.eval_count)
                return
    raise backend.fault(UNFINISHED)


async def _whole(exchange: Exchange) -> AsyncGenerator[bytes]:
    yield (await exchange.read()).replace(LINE_END, b" ")
