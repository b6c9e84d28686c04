"""OpenAI's chat format to the neutral types and back. Clients and most backends both speak it."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from ..config import Sampling
from ..errors import checked, invalid
from ..lm import (
    Assistant,
    Content,
    Event,
    GenParams,
    Image,
    LmConfigError,
    Message,
    Part,
    System,
    ToolCall,
    ToolDefinition,
    ToolResult,
    Usage,
    User,
    distinct_tools,
)
from ..values import Name, without

# The neutral interface carries one answer, as text and calls. Each of these asks for something more.
_ONLY_VALUE = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "modalities": ["text"],
    "audio": None,
    "functions": [],
    "function_call": "none",
}
_NOT_SETTINGS = ("model", "messages", "tools", "stream_options", *_ONLY_VALUE)


class _CalledFunction(Struct):
    name: Name
    arguments: str


class _Call(Struct):
    id: Name
    function: _CalledFunction


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[dict[str, Any]] | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class Function(Struct):
    name: Name
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class _Tool(Struct):
    type: Literal["function"]
    function: Function


class _Params(Sampling):
    stream: bool | None = None


def decode_messages(messages: Any, param: str = "messages") -> list[Message]:
    """Raises a 400 that names the field at fault, as do the other decoders."""
    conversation: list[Message] = []
    for at, message in enumerate(checked(messages, list[_Message], param)):
        extra = without(messages[at], "role", "content", "tool_calls", "tool_call_id")
        content = tuple(map(_part, message.content)) if isinstance(message.content, list) else message.content
        if message.role == "assistant":
            calls = tuple(
                ToolCall(call.id, call.function.name, call.function.arguments, call_extra(fields))
                for call, fields in zip(
                    message.tool_calls or (), messages[at].get("tool_calls") or (), strict=True
                )
            )
            reasoning = message.reasoning or message.reasoning_content or ""
            conversation.append(Assistant(content or "", calls, reasoning, extra))
        elif content is None:
            raise invalid(f"{param}[{at}].content", "is required")
        elif message.role == "user":
            conversation.append(User(content, extra))
        elif message.role != "tool":
            conversation.append(System(content, extra | {"role": message.role}))
        elif call_id := message.tool_call_id:
            conversation.append(ToolResult(call_id, "", content, extra))
        else:
            raise invalid(f"{param}[{at}].tool_call_id", "is required")
    if not conversation:
        raise invalid(param, "must hold at least one message")
    return conversation


def call_extra(fields: Mapping[str, Any]) -> dict[str, Any]:
    return without(fields, "id", "index", "type", "function")


def _part(part: dict[str, Any]) -> Part:
    match part:
        case {"type": "text", "text": str(text)} if len(part) == 2:
            return text
        case {"type": "image_url", "image_url": {"url": str(url)} as image} if len(part) == 2:
            return Image(url, image.get("detail"))
    return part


def split_content(content: Content) -> tuple[str, list[Image]]:
    """For a backend that takes text and images only."""
    texts, images = [], []
    for part in (content,) if isinstance(content, str) else content:
        match part:
            case str(text) | {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
                texts.append(text)
            case Image():
                images.append(part)
            case {"type": "image_url", "image_url": str(url) | {"url": str(url)}}:
                images.append(Image(url))
            case _:
                raise invalid(
                    "content", f"has a part of type {part.get('type')!r}, which this model cannot take"
                )
    return "\n".join(texts), images


def decode_tools(tools: object) -> tuple[ToolDefinition, ...]:
    functions = [tool.function for tool in checked([] if tools is None else tools, list[_Tool], "tools")]
    try:
        return distinct_tools(
            ToolDefinition(
                f.name, f.description or "", f.parameters or {"type": "object", "properties": {}}, f.strict
            )
            for f in functions
        )
    except LmConfigError as error:
        raise invalid("tools", f"is not valid: {error}") from error


def decode_params(request: Mapping[str, Any]) -> GenParams:
    """The settings of a chat request. A null is the same as no value."""
    known = checked(request, _Params)
    for name, only in _ONLY_VALUE.items():
        if request.get(name) not in (None, only):
            raise invalid(name, "works only on a chat request that goes straight to a provider's /v1")
    extra = without(request, *_NOT_SETTINGS, "max_tokens", "max_completion_tokens", "temperature", "stream")
    return GenParams(
        max_tokens=known.max_tokens if known.max_completion_tokens is None else known.max_completion_tokens,
        temperature=known.temperature,
        stream=bool(known.stream),
        extra={name: value for name, value in extra.items() if value is not None},
    )


def encode_message(message: Message) -> dict[str, Any]:
    if isinstance(message, Event):
        return {"role": "user", "content": f"[{message.source}: {message.kind}] {message.content}"}
    content = (
        message.content if isinstance(message.content, str) else list(map(_encode_part, message.content))
    )
    fields: dict[str, Any] = {"role": "system" if isinstance(message, System) else "user", "content": content}
    if isinstance(message, ToolResult):
        fields.update(role="tool", tool_call_id=message.call_id)
    elif isinstance(message, Assistant):
        fields["role"] = "assistant"
        if message.calls:
            fields["tool_calls"] = list(map(encode_call, message.calls))
        # Where `extra` has either of these, the reasoning is in it, spelled as its backend wants.
        if message.reasoning and message.extra.keys().isdisjoint(("reasoning_content", "content")):
            fields["reasoning"] = message.reasoning
    return {**fields, **message.extra}


def _encode_part(part: Part) -> Mapping[str, Any]:
    if isinstance(part, Image):
        return {
            "type": "image_url",
            "image_url": {"url": part.url} | ({"detail": part.detail} if part.detail else {}),
        }
    return {"type": "text", "text": part} if isinstance(part, str) else part


def encode_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function, **call.extra}


def encode_tool(tool: ToolDefinition) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {
        "type": "function",
        "function": function | ({} if tool.strict is None else {"strict": tool.strict}),
    }


def encode_usage(usage: Usage) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
    if usage.cached_tokens:
        fields["prompt_tokens_details"] = {"cached_tokens": usage.cached_tokens}
    if usage.reasoning_tokens:
        fields["completion_tokens_details"] = {"reasoning_tokens": usage.reasoning_tokens}
    return fields
