"""Writes a prompt as a Messages request."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

from woollama_fixtures.dialects.messages.signatures import sign
from woollama_fixtures.prompts import (
    ForcedTool,
    Image,
    Json,
    JsonOutput,
    Message,
    Native,
    Part,
    Prompt,
    Reasoning,
    Refusal,
    Settings,
    Text,
    Tool,
    ToolCall,
    ToolResult,
    without_nulls,
)

DEFAULT_MAX_TOKENS = 4096
"""Every request must state a limit."""


def write(prompt: Prompt) -> Json:
    settings = prompt.settings
    systems = list(takewhile(lambda message: message.role == "system", prompt.messages))
    thinks = settings.reasoning_effort != "none"
    output = {"effort": settings.reasoning_effort if thinks else None, "format": _format(settings.output)}
    fields = {
        "model": prompt.model,
        "max_tokens": DEFAULT_MAX_TOKENS if settings.max_tokens is None else settings.max_tokens,
        "system": _content([part for message in systems for part in message.parts]) or None,
        "messages": _messages(prompt.messages[len(systems) :]),
        "tools": [_tool(tool) for tool in prompt.tools] or None,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "stop_sequences": settings.stop,
        "tool_choice": _tool_choice(settings),
        "thinking": settings.reasoning_effort and {"type": "adaptive" if thinks else "disabled"},
        "output_config": without_nulls(output) or None,
        "stream": prompt.stream or None,
    }
    return without_nulls(fields) | prompt.native.get("messages", {})


def _messages(messages: Iterable[Message]) -> list[Json]:
    """Write neutral messages as Anthropic's.

    The results of one turn share a user's message with whatever the user says next.
    """
    turns: list[tuple[str, list[Part]]] = []
    after_a_result = False
    for message in messages:
        if after_a_result and message.role in ("tool", "user"):
            turns[-1][1].extend(message.parts)
        else:
            turns.append(("user" if message.role == "tool" else message.role, list(message.parts)))
        after_a_result = message.role == "tool"
    return [{"role": role, "content": _content(parts)} for role, parts in turns]


def _content(parts: Sequence[Part]) -> str | list[Any]:
    match [part for part in parts if part != Text("")]:
        case [Text(text)]:
            return text
        case several:
            return [_block(part) for part in several]


def _block(part: Part) -> Any:
    match part:
        case Text(text) | Refusal(text):
            return {"type": "text", "text": text}
        case Image(url):
            kind, inline, data = url.removeprefix("data:").partition(";base64,")
            encoded = {"type": "base64", "media_type": kind, "data": data}
            return {"type": "image", "source": encoded if inline else {"type": "url", "url": url}}
        case Reasoning(text, label):
            # A history holds only thinking that a provider gave, so it is signed as the fake signs it.
            return {"type": "thinking", "thinking": text, "signature": sign(text, label)}
        case ToolCall(id, name, arguments):
            return {"type": "tool_use", "id": id, "name": name, "input": arguments}
        case ToolResult(id, parts, is_error):
            optional = {"content": _content(parts) or None, "is_error": is_error or None}
            return {"type": "tool_result", "tool_use_id": id, **without_nulls(optional)}
    return part.value


def _tool(tool: Tool | Native) -> Any:
    if isinstance(tool, Native):
        return tool.value
    optional = without_nulls({"description": tool.description, "strict": tool.strict or None})
    return {"name": tool.name, "input_schema": tool.parameters or {"type": "object"}, **optional}


def _tool_choice(settings: Settings) -> Any:
    choice, parallel = settings.tool_choice, settings.parallel_tool_calls
    if isinstance(choice, Native):
        return choice.value
    if choice is None and parallel is None:
        return None
    if isinstance(choice, ForcedTool):
        fields: Json = {"type": "tool", "name": choice.name}
    else:
        fields = {"type": "any" if choice == "required" else choice or "auto"}
    return (
        fields
        if parallel is None or choice == "none"
        else fields | {"disable_parallel_tool_use": not parallel}
    )


def _format(output: JsonOutput | Native | None) -> Any:
    if isinstance(output, JsonOutput):
        return {"type": "json_schema", "schema": output.schema}
    return output and output.value
