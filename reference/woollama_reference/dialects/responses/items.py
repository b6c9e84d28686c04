"""Turns the items of the Responses API into neutral messages, and back.

One turn of a model is several items here: its reasoning, its text and each of its calls.

In a history, an empty answer is left out, and broken arguments become `{}`.
"""

import mimetypes
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, Literal

from msgspec import Struct, json

from ...errors import checked, invalid
from ...lm import (
    Assistant,
    AssistantPart,
    Content,
    Event,
    File,
    Image,
    Message,
    Native,
    Part,
    Reasoning,
    System,
    ToolCall,
    ToolResult,
    User,
    content_of,
    parts_of,
)
from ...values import Json, Name
from .. import signatures
from ..native import parts_for
from .tools import SEARCH, ClientTools, free_text_arguments, joined_name

NAME = "responses"

_ID_PREFIXES = {
    "message": "msg",
    "reasoning": "rs",
    "function_call": "fc",
    "function_call_output": "fco",
    "custom_tool_call": "ctc",
    "custom_tool_call_output": "ctco",
    "tool_search_call": "tsc",
    "tool_search_output": "tso",
}
_OUR_ID = re.compile(r"[a-z]+_[0-9a-f]{32}(_\d+)+")


class _Message(Struct):
    content: str | list[Json]
    role: Literal["system", "developer", "user", "assistant"] = "user"


class _Call(Struct, kw_only=True):
    call_id: Name
    name: Name
    namespace: str | None = None
    extra_content: Any = None


class _FunctionCall(_Call):
    arguments: str


class _CustomCall(_Call):
    input: str


class _Output(Struct):
    call_id: Name
    output: str | list[Json]


class _Text(Struct):
    text: str = ""


class _Reasoning(Struct):
    summary: list[_Text] | None = None
    content: list[_Text] | None = None
    encrypted_content: str | None = None


def item_id(kind: str, owner: str, *numbers: int) -> str:
    """Make an item's id from the id of the response or conversation that holds it, and its place there."""
    return "_".join([_ID_PREFIXES.get(kind, "item"), owner.partition("_")[2], *map(str, numbers)])


def has_our_id(item: Json) -> bool:
    return bool(_OUR_ID.fullmatch(str(item.get("id"))))


def kind_of(item: Json) -> str:
    """Give an item's type, which a message and a reference may leave out."""
    return str(item.get("type") or ("item_reference" if item.keys() <= {"id", "type"} else "message"))


def is_translatable(item: Json) -> bool:
    """Tell whether other dialects have a form for this item. They have none for the work of hosted tools."""
    return kind_of(item) in _ID_PREFIXES and item.get("execution", "client") == "client"


def is_by_model(item: Json) -> bool:
    return item.get("role") == "assistant" or kind_of(item) in (
        "reasoning",
        "function_call",
        "custom_tool_call",
        "tool_search_call",
    )


def as_items(given: object, param: str) -> list[Json]:
    """Read `input`, which is a list of items or the text of one user's message."""
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return checked([] if given is None else given, list[Json], param)


def listed(item: Json, id: str) -> Json:
    """Fill in what an input item may leave out and a listed item must have."""
    item = {**item, "type": kind_of(item), "id": id, "status": item.get("status") or "completed"}
    if item["type"] == "message":
        message = checked(item, _Message, "item")
        item["role"], parts = message.role, message.content
        parts = [_encode_part(parts, message.role == "assistant")] if isinstance(parts, str) else parts
        defaults: dict[str, Json] = {"output_text": {"annotations": []}, "input_image": {"detail": "auto"}}
        item["content"] = [defaults.get(str(part.get("type")), {}) | part for part in parts]
    return item


def decode_items(items: Sequence[Json], param: str, tools: ClientTools | None = None) -> list[Message]:
    """Read items as messages, and add those of type `additional_tools` to `tools`.

    Raises a 400 that names the field at fault.
    """
    messages: list[Message] = []
    each = (_decode_item(item, f"{param}[{at}]", tools or ClientTools()) for at, item in enumerate(items))
    for by_model, group in groupby(filter(None, each), lambda message: isinstance(message, Assistant)):
        run: list[Any] = list(group)
        messages += _turns(run) if by_model else run
    return messages


def _decode_item(item: Json, param: str, tools: ClientTools) -> Message | None:
    match kind_of(item):
        case "message":
            message = checked(item, _Message, param)
            content = _decode_content(message.content, f"{param}.content")
            if message.role == "assistant":
                return Assistant(content)
            return User(content) if message.role == "user" else System(content)
        case "function_call":
            call = checked(item, _FunctionCall, param)
            return _decode_call(call, call.arguments)
        case "custom_tool_call":
            custom = checked(item, _CustomCall, param)
            return _decode_call(custom, free_text_arguments(custom.input))
        case "function_call_output" | "custom_tool_call_output":
            output = checked(item, _Output, param)
            return ToolResult(output.call_id, "", _decode_content(output.output, f"{param}.output"))
        case "tool_search_call" if is_translatable(item):
            search = checked(item | {"name": SEARCH}, _Call, param)
            return _decode_call(search, json.encode(item.get("arguments")).decode())
        case "tool_search_output" if is_translatable(item):
            call_id = checked(item | {"output": ""}, _Output, param).call_id
            return ToolResult(call_id, "", tools.add_found(item.get("tools"), f"{param}.tools"))
        case "reasoning":
            return Assistant([decode_reasoning(item, param)])
        case "additional_tools":
            tools.add(item.get("tools"), f"{param}.tools")
            return None
        case other:
            raise invalid(param, f"is of type {other[:200]!r}, which this model cannot be shown")


def _decode_call(call: _Call, arguments: str) -> Assistant:
    extra = {"extra_content": call.extra_content} if call.extra_content else {}
    name = joined_name(call.name, call.namespace)
    return Assistant([ToolCall(call.call_id, name, arguments, extra).presentable()])


def decode_reasoning(item: Json, param: str = "") -> Reasoning:
    """Read a reasoning item. One that a provider made is its own signature, since it must go back whole."""
    reasoning = checked(item, _Reasoning, param)
    if packed := signatures.unpack(reasoning.encrypted_content):
        return packed
    text = "\n\n".join(part.text for part in reasoning.content or reasoning.summary or ())
    can_go_back = (reasoning.encrypted_content or reasoning.content) and not has_our_id(item)
    return Reasoning(text, Native(NAME, item) if can_go_back else None)


def _turns(run: list[Assistant]) -> Iterator[Assistant]:
    """Join neighbouring items of the model into turns.

    Items around a call are one turn. Otherwise each message is a turn, with the reasoning before it. What
    is left with nothing to show is dropped, because providers refuse an empty turn.
    """
    parts: list[AssistantPart] = []
    has_calls = any(message.calls for message in run)
    for message in run:
        parts += [part for part in message.parts if part != Reasoning("")]
        if message.content and not has_calls:
            yield Assistant(parts)
            parts = []
    if has_calls:
        yield Assistant(parts)


def _decode_content(content: str | list[Json], param: str) -> Content:
    if isinstance(content, str):
        return content
    return content_of([_decode_part(part, f"{param}[{at}]") for at, part in enumerate(content)])


def _decode_part(part: Json, param: str) -> Part:
    def optional(field: str) -> str | None:
        return checked(part.get(field) or "", str, f"{param}.{field}") or None

    match part:
        case {"type": "input_text" | "output_text" | "text", "text": str(text)} | {"refusal": str(text)}:
            return text
        case {"type": "input_image", "image_url": str(url)}:
            return Image(url, optional("detail"))
        case {"type": "input_file", "file_url": str(url)}:
            return File(url, optional("filename"))
        case {"type": "input_file", "file_data": str(data)}:
            name = optional("filename")
            if not data.startswith("data:"):
                data = f"data:{mimetypes.guess_type(name or '')[0] or 'application/pdf'};base64,{data}"
            return File(data, name)
        case {"type": "input_file" | "input_image", "file_id": str()}:
            return Native(NAME, part)
        case {"type": "input_audio" | "file"}:
            return Native("chat", part)
    kind = str(part.get("type"))[:200]
    raise invalid(param, f"({kind}) must be input_text, input_image or input_file, with its content")


def encode_message(message: Message, *, to_provider: bool = False) -> Iterator[Json]:
    """Spell a message as items without ids. A provider gets only the parts that it can take."""

    def encode(content: Content) -> list[Any]:
        parts = parts_for(content, NAME) if to_provider else parts_of(content)
        return [_encode_part(part, isinstance(message, Assistant)) for part in parts]

    if isinstance(message, Event):
        yield from encode_message(message.as_user())
    elif isinstance(message, ToolResult):
        output = message.content if isinstance(message.content, str) else encode(message.content)
        yield {"type": "function_call_output", "call_id": message.call_id, "output": output}
    elif not isinstance(message, Assistant):
        role = "user" if isinstance(message, User) else "system"
        yield {"type": "message", "role": role, "content": encode(message.content or ("",))}
    else:
        for is_content, run in groupby(
            message.parts or [""], lambda p: not isinstance(p, Reasoning | ToolCall)
        ):
            parts: tuple[Any, ...] = tuple(run)
            if is_content:
                yield {"type": "message", "role": "assistant", "content": encode(parts)}
            else:
                yield from _encode_actions(parts, to_provider)


def _encode_actions(parts: Iterable[Reasoning | ToolCall], to_provider: bool) -> Iterator[Json]:
    for part in parts:
        if isinstance(part, ToolCall):
            fields = {"call_id": part.id, "name": part.name, "arguments": part.arguments}
            yield {**({} if to_provider else part.extra), "type": "function_call", **fields}
        elif item := signatures.signed_by(part, NAME):
            yield item


def _encode_part(part: Part, by_model: bool) -> Any:
    match part:
        case str():
            return output_text(part) if by_model else {"type": "input_text", "text": part}
        case Image():
            return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
        case File() if part.url.startswith("data:"):
            return {"type": "input_file", "file_data": part.url, "filename": part.name or "file"}
        case File():
            return {"type": "input_file", "file_url": part.url}
        case Native() if part.dialect != NAME and part.stand_in:
            return _encode_part(part.stand_in, by_model)
    return dict(part.fields)


def output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}
