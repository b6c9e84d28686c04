"""Content blocks and token counts to the neutral types and back. Clients and providers share them."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.json import encode

from ...errors import checked, invalid
from ...lm import File, Image, Native, Part, Reasoning, ToolCall, Usage
from ...values import Json, Name, present, without
from ..signatures import signed_by, unpack

NAME = "messages"


class _ToolUse(Struct):
    id: Name
    name: Name
    input: Json


class _Thinking(Struct):
    thinking: str = ""
    signature: str | None = None


def decode_parts(block: Json, param: str) -> list[Part]:
    """Read a block that holds something to see.

    A client keeps every block in its history, so refusing an unknown one would end the session for good.
    Another dialect's model is shown such a block as JSON instead.
    """
    match block:
        case {"type": "text", "text": str(text)}:
            return [text] if text else []
        case {"type": "image", "source": source}:
            return [Image(url) if (url := _url(source)) else Native(NAME, block)]
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return [*_heading(block), text]
        case {"type": "document", "source": {"type": "content", "content": content}}:
            inner = f"{param}.source.content"
            content = content if isinstance(content, str) else checked(content, list[Json], inner)
            return [*_heading(block), *decode_content(content, inner)]
        case {"type": "document", "source": source}:
            url, title = _url(source), block.get("title")
            return [
                Native(NAME, block, File(url, title if isinstance(title, str) else None) if url else None)
            ]
        case {"type": "tool_reference", "tool_name": str(name)}:
            return [f"The tool {name} is available."]
        case {"type": str(kind)} if kind not in ("text", "image", "document", "tool_use", "tool_result"):
            return [Native(NAME, block, encode(without(block, "cache_control")).decode())]
    raise invalid(param, "is not a valid block in this place")


def decode_content(content: str | list[Json], param: str) -> list[Part]:
    blocks = as_blocks(content)
    return [part for at, block in enumerate(blocks) for part in decode_parts(block, f"{param}[{at}]")]


def as_blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _heading(document: Json) -> list[str]:
    return [text for name in ("title", "context") if isinstance(text := document.get(name), str) and text]


def _url(source: object) -> str | None:
    match source:
        case {"type": "base64", "media_type": str(kind), "data": str(data)}:
            return f"data:{kind};base64,{data}"
        case {"type": "url", "url": str(url)}:
            return url
    return None


def encode_part(part: Part) -> Json:
    match part:
        case str():
            return {"type": "text", "text": part}
        case Image(url):
            return {"type": "image", "source": _source(url, "image_url")}
        case File(url, name):
            return {"type": "document", "source": _source(url, "file_data"), **present({"title": name})}
    return dict(part.fields)


def _source(url: str, param: str) -> Json:
    head, inline, data = url.partition(";base64,")
    if inline and head.startswith("data:"):
        return {"type": "base64", "media_type": head.removeprefix("data:"), "data": data}
    if url.startswith(("http://", "https://")):
        return {"type": "url", "url": url}
    raise invalid(param, "must be an http(s) address or a base64 data URI")


def decode_call(block: Json, param: str) -> ToolCall:
    use = checked(block, _ToolUse, param)
    return ToolCall(use.id, use.name, encode(use.input).decode())


def encode_call(call: ToolCall) -> Json:
    """Write a call, or raise LmError if its arguments are not a JSON object."""
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.parse()}


def decode_thinking(block: Json, param: str) -> Reasoning:
    """Read a `thinking` or `redacted_thinking` block, whether the router or a provider signed it."""
    thinking = checked(block, _Thinking, param)
    if packed := unpack(thinking.signature):
        return Reasoning(thinking.thinking, packed.signature)
    if thinking.signature or block["type"] == "redacted_thinking":
        return Reasoning(thinking.thinking, Native(NAME, without(block, "thinking")))
    return Reasoning(thinking.thinking)


def own_thinking(reasoning: Reasoning) -> Json | None:
    """Rebuild the block that a Messages provider signed. None if no such provider signed the reasoning."""
    if not (block := signed_by(reasoning, NAME)):
        return None
    return block | {"thinking": reasoning.text} if block.get("type") == "thinking" else block


def decode_usage(counts: object) -> Usage:
    """Read token counts. Anthropic counts cached tokens beside the input, and `Usage` within it."""
    fields: Mapping[str, Any] = counts if isinstance(counts, dict) else {}
    if isinstance(details := fields.get("output_tokens_details"), dict):
        fields = {**fields, **details}
    fresh, written, read, output, thinking = (
        count if type(count := fields.get(f"{name}_tokens")) is int else 0
        for name in ("input", "cache_creation_input", "cache_read_input", "output", "thinking")
    )
    return Usage(fresh + written + read, output, read, thinking, written)


def encode_usage(usage: Usage) -> Json:
    details = {"thinking_tokens": usage.reasoning_tokens} if usage.reasoning_tokens else None
    return {
        "input_tokens": max(usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, 0),
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "output_tokens": usage.output_tokens,
        **present({"output_tokens_details": details}),
    }
