"""Writes a prompt as a request to Ollama's own API."""

from collections.abc import Iterator, Mapping, Sequence

from woollama_fixtures.dialects.ollama.requests import SAME_NAME
from woollama_fixtures.prompts import (
    Image,
    Json,
    JsonOutput,
    Message,
    Part,
    Prompt,
    Reasoning,
    ToolCall,
    ToolResult,
    text_of,
    without_nulls,
)

from ..chat.requests import write_tool


def write(prompt: Prompt) -> Json:
    settings, native = prompt.settings, prompt.native.get("ollama", {})
    options = {name: getattr(settings, name) for name in SAME_NAME} | {"num_predict": settings.max_tokens}
    tool_names = {part.id: part.name for _, part in prompt.parts if isinstance(part, ToolCall)}
    fields = {
        "model": prompt.model,
        "messages": [written for message in prompt.messages for written in _messages(message, tool_names)],
        "stream": prompt.stream,
        "tools": [write_tool(tool) for tool in prompt.tools] or None,
        "format": (settings.output.schema or "json") if isinstance(settings.output, JsonOutput) else None,
        "think": False if settings.reasoning_effort == "none" else settings.reasoning_effort,
        **native,
        "options": without_nulls(options) | native.get("options", {}) or None,
    }
    return without_nulls(fields)


def _messages(message: Message, tool_names: Mapping[str, str]) -> Iterator[Json]:
    for result in (part for part in message.parts if isinstance(part, ToolResult)):
        identity = {"tool_call_id": result.call_id, "tool_name": tool_names.get(result.call_id)}
        yield without_nulls({"role": "tool", **_content(result.parts), **identity})
    if message.role != "tool":
        yield without_nulls({"role": message.role, **_content(message.parts)})


def _content(parts: Sequence[Part]) -> Json:
    calls = [part for part in parts if isinstance(part, ToolCall)]
    written = [
        {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}} for call in calls
    ]
    return {
        "content": text_of(parts),
        "thinking": "".join(part.text for part in parts if isinstance(part, Reasoning)) or None,
        "images": [part.url.partition(",")[2] for part in parts if isinstance(part, Image)] or None,
        "tool_calls": written or None,
    }
