"""Writes a prompt as a Responses request."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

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
    Text,
    Tool,
    ToolCall,
    ToolResult,
    without_nulls,
)

from ..chat.requests import arguments_as_text


def write(prompt: Prompt) -> Json:
    settings = prompt.settings
    fields = {
        "model": prompt.model,
        "input": [item for message in prompt.messages for item in _items(message)],
        "tools": [_tool(tool) for tool in prompt.tools] or None,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "max_output_tokens": settings.max_tokens,
        "tool_choice": _tool_choice(settings.tool_choice),
        "parallel_tool_calls": settings.parallel_tool_calls,
        "text": settings.output and {"format": _format(settings.output)},
        "reasoning": settings.reasoning_effort and {"effort": settings.reasoning_effort},
        "stream": prompt.stream or None,
    }
    return without_nulls(fields) | prompt.native.get("responses", {})


def _items(message: Message) -> Iterator[Json]:
    """Split a message into items. Reasoning, calls and results are items of their own."""
    for separate, run in groupby(message.parts, lambda p: isinstance(p, Reasoning | ToolCall | ToolResult)):
        if separate:
            yield from map(_item, run)
        else:
            yield {"role": message.role, "content": _content(list(run), message.role)}


def _item(part: Part) -> Json:
    if isinstance(part, ToolCall):
        arguments = arguments_as_text(part)
        return {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": arguments}
    if isinstance(part, ToolResult):
        return {
            "type": "function_call_output",
            "call_id": part.call_id,
            "output": _content(part.parts, "tool"),
        }
    assert isinstance(part, Reasoning)
    summary = [{"type": "summary_text", "text": part.text}]
    return without_nulls({"type": "reasoning", "summary": summary, "encrypted_content": part.signature})


def _content(parts: Sequence[Part], role: str) -> str | list[Any]:
    match parts:
        case []:
            return ""
        case [Text(text)]:
            return text
    return [_part(part, role) for part in parts]


def _part(part: Part, role: str) -> Any:
    match part:
        case Text(text) if role == "assistant":
            return {"type": "output_text", "text": text, "annotations": []}
        case Text(text):
            return {"type": "input_text", "text": text}
        case Image(url, detail):
            return without_nulls({"type": "input_image", "image_url": url, "detail": detail})
        case Refusal(text):
            return {"type": "refusal", "refusal": text}
    assert isinstance(part, Native)
    return part.value


def _tool(tool: Tool | Native) -> Any:
    if isinstance(tool, Native):
        return tool.value
    # Left out, `strict` means "strict if possible" here, and "not strict" in a chat request.
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return without_nulls({"type": "function", **function, "strict": tool.strict})


def _tool_choice(choice: str | ForcedTool | Native | None) -> Any:
    if isinstance(choice, ForcedTool):
        return {"type": "function", "name": choice.name}
    return choice.value if isinstance(choice, Native) else choice


def _format(output: JsonOutput | Native) -> Any:
    if isinstance(output, Native):
        return output.value
    if output.schema is None:
        return {"type": "json_object"}
    return {"type": "json_schema", "name": "answer", "strict": True, "schema": output.schema}
