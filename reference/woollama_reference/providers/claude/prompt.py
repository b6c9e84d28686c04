"""What Claude can be told through the CLI or as a managed agent: one user message, and no settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...dialects.chat import encode_settings, typed
from ...dialects.history import Turn, errors_as_text
from ...dialects.messages.blocks import encode_part
from ...dialects.native import changes_the_answer, text_and_images
from ...errors import invalid
from ...lm import Assistant, Conversation, Event, GenParams, Image, System, ToolDefinition, ToolResult, User
from ...values import Json

# These values are what Claude does anyway.
_DEFAULTS = {"temperature": 1, "tool_choice": "auto", "top_p": 1}
_ROLES = {System: "system", User: "user", Assistant: "assistant", ToolResult: "tool"}
_ALSO_SPELLED = {
    "max_tokens": "`max_completion_tokens` or `max_output_tokens`",
    "reasoning_effort": "`reasoning`",
    "response_format": "`text.format`",
}


def refuse_settings(executor: str, params: GenParams, tools: Sequence[ToolDefinition]) -> None:
    """Raise a 400 for the first setting that the executor would have to ignore."""
    params = typed(replace(params, effort=None) if params.effort_is_hint else params)
    params = replace(params, parallel_tool_calls=None)  # The client gets no calls.
    named = {"max_tokens": params.max_tokens, "temperature": params.temperature, "tools": tools or None}
    native = params.native.fields if params.native else {}
    for name, value in {**named, **encode_settings(params), **params.extra, **native}.items():
        if changes_the_answer(name, value) and value != _DEFAULTS.get(name):
            also = f"(or {_ALSO_SPELLED[name]}) " if name in _ALSO_SPELLED else ""
            raise invalid(name, f"{also}cannot be set on {executor}; leave it out, or use anthropic/<model>")


def blocks(messages: Conversation) -> list[Json]:
    """Write the messages as the content of one. Several become a transcript, in which each is labelled."""
    alone = len(messages) == 1 and isinstance(messages[0], User)
    content: list[Json] = []
    for message in errors_as_text(m.as_user() if isinstance(m, Event) else m for m in messages):
        text, images = text_and_images(message.content)
        content += map(encode_part, images)
        if text := text if alone else "\n".join(_labelled(message, text)):
            content.append({"type": "text", "text": text})
    if not content:
        raise invalid("messages", "(or `input`) must hold something to answer")
    return content


def _labelled(message: Turn, text: str) -> Iterator[str]:
    role = message.extra.get("role") or _ROLES[type(message)]
    yield f"<{role}>"
    yield text
    if isinstance(message, Assistant):
        yield from (f"(called {call.name} with {call.arguments})" for call in message.calls)
    yield f"</{role}>"


def mcp_image(image: Image) -> Json:
    """Write an image from a tool's result as MCP does, which is how the CLI gets such results."""
    source = encode_part(image)["source"]
    if source["type"] == "url":
        return {"type": "text", "text": f"[image: {image.url}]"}
    return {"type": "image", "mimeType": source["media_type"], "data": source["data"]}
