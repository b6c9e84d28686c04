"""Writes a prompt as a chat request."""

import json
from collections.abc import Iterator, Sequence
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


def write(prompt: Prompt) -> Json:
    settings = prompt.settings.given()
    if "output" in settings:
        settings["response_format"] = _response_format(settings.pop("output"))
    if "tool_choice" in settings:
        settings["tool_choice"] = _tool_choice(settings["tool_choice"])
    messages = [written for message in prompt.messages for written in _messages(message)]
    body = {"model": prompt.model, "messages": messages, **settings}
    if prompt.tools:
        body["tools"] = [write_tool(tool) for tool in prompt.tools]
    if prompt.stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return body | prompt.native.get("chat", {})


def _messages(message: Message) -> Iterator[Json]:
    """Write one neutral message as chat messages. Each tool result is a message of its own."""
    for result in (part for part in message.parts if isinstance(part, ToolResult)):
        yield {"role": "tool", "tool_call_id": result.call_id, "content": _content(result.parts)}
    if message.role == "tool":
        return
    calls = [_call(part) for part in message.parts if isinstance(part, ToolCall)]
    reasoning = "".join(part.text for part in message.parts if isinstance(part, Reasoning))
    content = _content(message.parts) or (None if calls else "")
    optional = without_nulls({"reasoning": reasoning or None, "tool_calls": calls or None})
    yield {"role": message.role, "content": content, **optional}


def _content(parts: Sequence[Part]) -> str | list[Any]:
    match [part for part in parts if isinstance(part, Text | Image | Refusal | Native)]:
        case []:
            return ""
        case [Text(text)]:
            return text
        case several:
            return [_part(part) for part in several]


def _part(part: Text | Image | Refusal | Native) -> Any:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case Image(url, detail):
            return {"type": "image_url", "image_url": without_nulls({"url": url, "detail": detail})}
        case Refusal(text):
            return {"type": "refusal", "refusal": text}
    return part.value


def arguments_as_text(call: ToolCall) -> str:
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": arguments_as_text(call)}
    return {"id": call.id, "type": "function", "function": function}


def write_tool(tool: Tool | Native) -> Any:
    if isinstance(tool, Native):
        return tool.value
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": without_nulls(function | {"strict": tool.strict or None})}


def _tool_choice(choice: str | ForcedTool | Native) -> Any:
    if isinstance(choice, ForcedTool):
        return {"type": "function", "function": {"name": choice.name}}
    return choice.value if isinstance(choice, Native) else choice


def _response_format(output: JsonOutput | Native) -> Any:
    if isinstance(output, Native):
        return output.value
    if output.schema is None:
        return {"type": "json_object"}
    return {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": output.schema}}
