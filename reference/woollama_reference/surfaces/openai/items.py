"""The items of the Responses API to the neutral messages and back."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal

from msgspec import Struct

from ...conversations.backend import Item
from ...errors import checked, invalid
from ...lm import Assistant, Content, Event, Image, Message, Part, System, ToolCall, ToolResult, User
from ...values import Json, Name


class _Message(Struct):
    content: str | list[Json]
    role: Literal["system", "developer", "user", "assistant"] = "user"


class _Call(Struct):
    call_id: Name
    name: Name
    arguments: str
    extra_content: Any = None
    """Where Gemini puts the signature that must come back with the call."""


class _Output(Struct):
    call_id: Name
    output: str | list[Json]


def decode_items(items: object, param: str) -> list[Message]:
    """Raises a 400 that names the field at fault."""
    if isinstance(items, str):
        return [User(items)]
    messages: list[Message] = []
    for by_model, group in groupby(_messages(items, param), lambda message: isinstance(message, Assistant)):
        run: list[Any] = list(group)
        # A turn's text and its calls are separate items, and a chat backend wants them as one message.
        if by_model and (calls := tuple(call for message in run for call in message.calls)):
            parts = [part for message in run if message.content for part in _parts(message.content)]
            run = [Assistant(_content(parts), calls)]
        messages += run
    return messages


def _messages(items: object, param: str) -> Iterator[Message]:
    for at, item in enumerate(checked(items, list[Json], param)):
        here = f"{param}[{at}]"
        match item.get("type") or "message":
            case "message":
                message = checked(item, _Message, here)
                content = _decode_content(message.content, f"{here}.content")
                yield {"user": User, "assistant": Assistant}.get(message.role, System)(content)
            case "function_call":
                call = checked(item, _Call, here)
                extra = {"extra_content": call.extra_content} if call.extra_content else {}
                yield Assistant("", (ToolCall(call.call_id, call.name, call.arguments, extra),))
            case "function_call_output":
                output = checked(item, _Output, here)
                content = _decode_content(output.output, f"{here}.output")
                yield ToolResult(output.call_id, "", content)
            case "reasoning":
                pass  # Clients send back all that they got. A chat backend has no place for old reasoning.
            case other:
                raise invalid(here, f"is of type {str(other)[:200]!r}, which a chat model cannot be shown")


def _decode_content(content: str | list[Json], param: str) -> Content:
    if isinstance(content, str):
        return content
    return _content([_decode_part(part, f"{param}[{at}]") for at, part in enumerate(content)])


def _decode_part(part: Json, param: str) -> Part:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": str(text)} | {"refusal": str(text)}:
            return text
        case {"type": "input_image", "image_url": str(url)}:
            return Image(url, checked(part.get("detail") or "", str, f"{param}.detail") or None)
    kind = str(part.get("type"))[:200]
    raise invalid(param, f"({kind}) must be input_text with `text`, or input_image with `image_url`")


def _content(parts: list[Part]) -> Content:
    """Plain text where that says the same, since not every backend takes parts."""
    match parts:
        case []:
            return ""
        case [str(text)]:
            return text
    return tuple(parts)


def _parts(content: Content) -> tuple[Part, ...]:
    return (content,) if isinstance(content, str) else content


def output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def call_item(id: str, call: ToolCall) -> Json:
    fields = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
    return {**call.extra, "id": id, "type": "function_call", "status": "completed", **fields}


def encode_item(item: Item) -> Iterator[Json]:
    """A message that makes calls is several items."""
    id, message = item
    head = {"id": id, "status": "completed"}
    parts = [_encode_part(part, isinstance(message, Assistant)) for part in _parts(message.content)]
    if isinstance(message, ToolResult):
        output = message.content if isinstance(message.content, str) else parts
        yield {**head, "type": "function_call_output", "call_id": message.call_id, "output": output}
        return
    calls = message.calls if isinstance(message, Assistant) else ()
    if message.content or not calls:
        role = {System: "system", User: "user", Assistant: "assistant", Event: "user"}[type(message)]
        yield {**head, "type": "message", "role": role, "content": parts}
    for at, call in enumerate(calls):
        yield call_item(f"fc_{id.removeprefix('msg_')}_{at}", call)


def _encode_part(part: Part, by_model: bool) -> object:
    if isinstance(part, str):
        return output_text(part) if by_model else {"type": "input_text", "text": part}
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
    return part
