"""What Claude can be told through the CLI or as a managed agent: one user message, and no settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...dialects.chat import encode_message, encode_settings, typed
from ...dialects.native import text_and_images
from ...errors import invalid
from ...lm import Assistant, Conversation, Event, GenParams, Image, Message, ToolDefinition, User
from ...values import Json

_NO_EFFECT = ("metadata", "parallel_tool_calls", "prompt_cache_key", "safety_identifier", "store", "user")
_DEFAULTS = {
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "response_format": {"type": "text"},
    "temperature": 1,
    "tool_choice": "auto",
    "top_p": 1,
}
_ALSO_SPELLED = {
    "max_tokens": "`max_completion_tokens` or `max_output_tokens`",
    "reasoning_effort": "`reasoning`",
    "response_format": "`text.format`",
}


def refuse_settings(executor: str, params: GenParams, tools: Sequence[ToolDefinition]) -> None:
    """Raise a 400 for the first setting that the executor would have to ignore."""
    params = typed(replace(params, effort=None) if params.effort_is_hint else params)
    named = {"max_tokens": params.max_tokens, "temperature": params.temperature, "tools": tools or None}
    native = params.native.fields if params.native else {}
    for name, value in {**named, **encode_settings(params), **params.extra, **native}.items():
        if name not in _NO_EFFECT and value not in (None, _DEFAULTS.get(name)):
            also = f"(or {_ALSO_SPELLED[name]}) " if name in _ALSO_SPELLED else ""
            raise invalid(name, f"{also}cannot be set on {executor}; leave it out, or use anthropic/<model>")


def blocks(messages: Conversation) -> list[Json]:
    """Anything but one user message becomes a transcript, in which each message is labelled."""
    alone = len(messages) == 1 and isinstance(messages[0], User)
    content: list[Json] = []
    for message in messages:
        text, images = text_and_images("" if isinstance(message, Event) else message.content)
        content += map(_image, images)
        if text := text if alone else "\n".join(_labelled(message, text)):
            content.append({"type": "text", "text": text})
    if not content:
        raise invalid("messages", "(or `input`) must hold something to answer")
    return content


def _labelled(message: Message, text: str) -> Iterator[str]:
    fields = encode_message(message)
    yield f"<{fields['role']}>"
    yield fields["content"] if isinstance(message, Event) else text
    if isinstance(message, Assistant):
        yield from (f"(called {call.name} with {call.arguments})" for call in message.calls)
    yield f"</{fields['role']}>"


def _image(image: Image) -> Json:
    head, inline, data = image.url.partition(";base64,")
    if inline and head.startswith("data:"):
        return {"type": "image", "source": {"type": "base64", "media_type": head[5:], "data": data}}
    if image.url.startswith(("http://", "https://")):
        return {"type": "image", "source": {"type": "url", "url": image.url}}
    raise invalid("image_url", "must be an http(s) address or a base64 data URI")
