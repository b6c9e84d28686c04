"""Builds a request for Ollama's /api/chat."""

import base64
from dataclasses import replace
from urllib.parse import unquote_to_bytes

from msgspec import Raw

from ...errors import checked, invalid
from ...lm import Assistant, GenParams, Image, LmError, System, ToolCall, ToolDefinition, ToolResult
from ...values import Json, present, without
from ..base import Fields, Prompt, peek
from ..chat import encode_tool
from ..history import Turn, errors_as_text, media_after_results, one_system_message, results_after_calls
from ..native import native_settings, text_and_images, unsupported
from ..schemas import object_schema, self_contained

NAME = "ollama"

# Options that a request may have at its top level. Ollama's /v1 reads only OpenAI's.
_OPENAI_OPTIONS = ("seed", "frequency_penalty", "presence_penalty")
_OWN_OPTIONS = (
    "min_p",
    "num_ctx",
    "num_keep",
    "num_predict",
    "repeat_last_n",
    "repeat_penalty",
    "top_k",
    "typical_p",
)
_OWN_FIELDS = ("format", "keep_alive", "shift", "think", "truncate")
_DROPPED_BY_V1 = frozenset(
    [*_OWN_OPTIONS, *_OWN_FIELDS, "options", "max_completion_tokens", "logit_bias", "web_search_options"]
) | {"tool_choice", "parallel_tool_calls"}
_THINK: dict[str, object] = {"none": False, "minimal": "low", "xhigh": "max", "ultra": "max"}


def v1_honours(fields: Fields) -> bool:
    """Tell whether Ollama's /v1 would honour all of a chat request, so that it can be relayed there."""
    if any(_asks_for_something(fields, name) for name in _DROPPED_BY_V1.intersection(fields)):
        return False
    return not _has_own_images(fields)


def _has_own_images(fields: Fields) -> bool:
    """Tell whether a message has Ollama's `images`. The messages are decoded only if they hold that word."""
    if isinstance(raw := fields.get("messages"), Raw) and b'"images"' not in bytes(raw):
        return False
    messages = peek(fields, "messages")
    return isinstance(messages, list) and any(
        isinstance(each, dict) and each.get("images") for each in messages
    )


def _asks_for_something(fields: Fields, name: str) -> bool:
    match name, peek(fields, name):
        case (_, None) | ("tool_choice", "auto") | ("parallel_tool_calls", True):
            return False
        case "tool_choice" | "parallel_tool_calls", _:
            return bool(peek(fields, "tools"))
        case "options" | "logit_bias", dict(values):
            return bool(present(values))
    return True


def request(prompt: Prompt) -> Json:
    params = prompt.params
    own = native_settings(params, NAME, takes=(*_OPENAI_OPTIONS, *_OWN_OPTIONS, *_OWN_FIELDS, "options"))
    if params.tool_choice not in (None, "auto", "none"):
        raise unsupported("tool_choice", NAME)
    history = results_after_calls(one_system_message(prompt.conversation))
    # Unless told not to, Ollama drops the oldest messages of a prompt that does not fit (`truncate`), and
    # the start of the prompt when the answer fills the context (`shift`). The reply shows neither.
    may_cut = bool(own.get("truncate", params.truncate))
    body = {
        "format": params.format and (params.format.schema or "json"),
        "think": _THINK.get(params.effort or "", params.effort),
        "truncate": may_cut,
        "shift": may_cut,
        **{name: own[name] for name in _OWN_FIELDS if name in own},
        "model": prompt.model,
        "messages": list(map(_message, media_after_results(errors_as_text(history)))),
        "stream": params.stream,
        "options": _options(params, without(own, *_OWN_FIELDS)),
        "tools": list(map(_tool, prompt.tools)) if prompt.tools and params.tool_choice != "none" else None,
    }
    return present(body)


def _options(params: GenParams, own: Json) -> Json:
    """Gather the options. The request's `options` win over its top level, which wins over OpenAI's names."""
    options = {
        "temperature": params.temperature,
        "num_predict": params.max_tokens,
        "top_p": params.top_p,
        "stop": params.stop,
        **without(own, "options"),
        **present(own.get("options", {})),
    }
    if isinstance(options["stop"], str):
        options["stop"] = [options["stop"]]
    if type(options.get("num_ctx", 0)) is not int:
        raise invalid("num_ctx", "must be an integer")
    return present(options)


def _tool(tool: ToolDefinition) -> Json:
    return encode_tool(replace(tool, parameters=self_contained(object_schema(tool.parameters))))


def _message(message: Turn) -> Json:
    text, images = text_and_images(message.content)
    fields: Json = {"role": "system" if isinstance(message, System) else "user", "content": text}
    if images or "images" in message.extra:
        own = checked(message.extra.get("images") or [], list[str], "images")
        fields["images"] = [*map(_base64, images), *own]
    if isinstance(message, ToolResult):
        fields.update(role="tool", tool_name=message.name, tool_call_id=message.call_id)
    elif isinstance(message, Assistant):
        fields["role"] = "assistant"
        if message.reasoning:
            fields["thinking"] = message.reasoning
        if message.calls:
            fields["tool_calls"] = list(map(_call, message.calls))
    return fields


def _base64(image: Image) -> str:
    header, comma, data = image.url.partition(",")
    if not header.startswith("data:") or not comma:
        raise invalid("image_url", "must be a data URI, because Ollama does not fetch images")
    return data if header.endswith(";base64") else base64.b64encode(unquote_to_bytes(data)).decode()


def _call(call: ToolCall) -> Json:
    try:
        arguments = call.parse() if call.arguments.strip() else {}
    except LmError as error:
        raise invalid("tool_calls", f"holds a call to {call.name!r} in which {error}") from error
    return {"id": call.id, "function": {"name": call.name, "arguments": arguments}}
