"""Chat messages to the neutral types and back."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from ...errors import checked, invalid
from ...lm import (
    Assistant,
    Content,
    Event,
    File,
    Image,
    Message,
    Native,
    Part,
    System,
    ToolCall,
    ToolResult,
    User,
    parts_of,
)
from ...values import Json, Name, without
from ..history import errors_as_text
from ..native import parts_for
from . import reasoning
from .reasoning import NAME


class _CalledFunction(Struct):
    name: Name
    arguments: str


class _Call(Struct):
    id: Name
    function: _CalledFunction


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Json] | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Any] | None = None


def decode_messages(messages: Any, param: str = "messages") -> list[Message]:
    """Read a client's messages, or raise a 400 that names the field at fault."""
    conversation: list[Message] = []
    for at, message in enumerate(checked(messages, list[_Message], param)):
        extra = without(messages[at], "role", "content", "tool_calls", "tool_call_id", *reasoning.FIELDS)
        content = tuple(map(_part, message.content)) if isinstance(message.content, list) else message.content
        if message.role == "assistant":
            calls = [
                ToolCall(call.id, call.function.name, call.function.arguments, call_extra(fields))
                for call, fields in zip(
                    message.tool_calls or (), messages[at].get("tool_calls") or (), strict=True
                )
            ]
            thoughts = reasoning.decode_reasoning(
                message.reasoning, message.reasoning_content, message.reasoning_details or []
            )
            conversation.append(Assistant([*thoughts, *parts_of(content or "")], calls, extra=extra))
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


def call_extra(fields: Mapping[str, Any]) -> Json:
    """Return a call's own fields, beyond those that every provider has."""
    return without(fields, "id", "index", "type", "function")


def _part(part: Json) -> Part:
    """Read one part. If it has fields that the neutral part lacks, a chat provider still gets them."""
    match part:
        case {"type": "text", "text": str(text), **rest}:
            return Native(NAME, part, text) if rest else text
        case {"type": "image_url", "image_url": {"url": str(url)} as given, **rest}:
            image = Image(url, given.get("detail"))
            return Native(NAME, part, image) if rest else image
        case {"type": "image_url", "image_url": str(url)}:
            return Native(NAME, part, Image(url))
        case {"type": "file", "file": {"file_data": str(url)} as file}:
            return Native(NAME, part, File(url, file.get("filename")))
        case {"type": "refusal", "refusal": str(text)}:
            return Native(NAME, part, text)
    return Native(NAME, part)


def encode_message(message: Message) -> Json:
    """Write a message for a client or a store. `decode_messages` reads it back with its signatures."""
    if isinstance(message, Event):
        return encode_message(message.as_user())
    if isinstance(message, Assistant):
        calls = {"tool_calls": list(map(encode_call, message.calls))} if message.calls else {}
        fields = {"role": "assistant", "content": _said(message), **reasoning.for_client(message), **calls}
    elif isinstance(message, ToolResult):
        [marked] = errors_as_text([message])
        fields = {"role": "tool", "content": _content(marked.content), "tool_call_id": message.call_id}
    else:
        role = "system" if isinstance(message, System) else "user"
        fields = {"role": role, "content": _content(message.content)}
    return {**fields, **message.extra}


def encode_for_provider(message: Message) -> Json:
    """Write a message for a provider, which gets its own reasoning back as it gave it."""
    if not isinstance(message, Assistant):
        return encode_message(message)
    fields, own_fields = reasoning.for_provider(message)
    content = _said(message)
    if thought := fields.pop("content", None):
        said = content if isinstance(content, list) else list(map(_encode_part, parts_of(content)))
        content = [{"type": "thinking", "thinking": [_encode_part(thought)]}, *said]
    if message.calls:
        fields["tool_calls"] = [own_fields.get(call.id, {}) | encode_call(call) for call in message.calls]
    return {"role": "assistant", "content": content, **fields, **message.extra}


def _said(message: Assistant) -> str | list[Mapping[str, Any]]:
    """Join an assistant's text where it can be, since some providers take no list of parts from it."""
    parts = list(parts_for(message.content, NAME))
    texts = [part for part in parts if isinstance(part, str)]
    return "".join(texts) if texts == parts else list(map(_encode_part, parts))


def _content(content: Content) -> str | list[Mapping[str, Any]]:
    return content if isinstance(content, str) else list(map(_encode_part, parts_for(content, NAME)))


def _encode_part(part: Part) -> Mapping[str, Any]:
    match part:
        case Image(url, detail):
            return {"type": "image_url", "image_url": {"url": url} | ({"detail": detail} if detail else {})}
        case File(url, name):
            return {"type": "file", "file": {"filename": name or "document.pdf", "file_data": url}}
        case Native(_, fields):
            return fields
    return {"type": "text", "text": part}


def encode_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function, **call.extra}
