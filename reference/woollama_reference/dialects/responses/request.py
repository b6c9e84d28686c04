"""Reads a Responses request. Each field is translated, known to have no effect, or refused by name."""

import time
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ...errors import InferenceError, checked, invalid
from ...lm import GenParams, Native, OutputFormat, ToolDefinition
from ...values import Json, Name, without
from ..chat.settings import split_settings
from .tools import ClientTools, choice_among_own_tools

Label = Annotated[str, Meta(max_length=4096)]

# Unless they are empty, these ask OpenAI's own servers for work that no other dialect can express.
_REFUSED = (
    "access_programs",
    "background_options",
    "context_management",
    "image",
    "max_tool_calls",
    "messages",
    "moderation",
    "prompt",
    "storage_routing",
    "top_logprobs",
)
_NO_EFFECT = (
    "client_metadata",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "user",
)
_OWN_NAMES = {
    "max_tokens": "max_output_tokens",
    "reasoning_effort": "reasoning.effort",
    "response_format": "text.format",
    "tool_calls": "input",
}


class _Conversation(Struct):
    id: Name


class _Text(Struct):
    format: Json | None = None
    verbosity: str | None = None


class _Reasoning(Struct):
    effort: str | None = None
    mode: str | None = None


class Asked(Struct):
    """Holds the fields that the router reads. Others go to the provider as on a chat request."""

    model: Label | None = None
    input: str | list[Any] | None = None
    instructions: str | None = None
    stream: bool | None = None
    background: bool | None = None
    store: bool | None = None
    conversation: str | _Conversation | None = None
    previous_response_id: str | None = None
    key: Label | None = None
    max_output_tokens: Annotated[int, Meta(ge=1)] | None = None
    top_p: int | float | None = None
    text: _Text | None = None
    reasoning: _Reasoning | None = None
    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    truncation: Literal["auto", "disabled"] | None = None
    include: list[str] | None = None
    metadata: dict[str, str] | None = None

    @property
    def conversation_id(self) -> str | None:
        return self.conversation.id if isinstance(self.conversation, _Conversation) else self.conversation


def decode_settings(
    asked: Asked, fields: Json, tools: ClientTools, has_own_tools: bool = False
) -> tuple[GenParams, Sequence[ToolDefinition]]:
    """Give the settings and the tools that the model gets, or raise a 400 that names a field."""
    for name in _REFUSED:
        if fields.get(name) or (name == "max_tool_calls" and fields.get(name) == 0):
            raise invalid(name, "works only on a provider that speaks the Responses API; leave it out")
    if "message.output_text.logprobs" in (asked.include or ()):
        raise invalid("include", "cannot ask this model for logprobs; send a chat request for those")
    text, reasoning = asked.text or _Text(), asked.reasoning or _Reasoning()
    if reasoning.mode not in (None, "standard"):
        raise invalid(
            "reasoning.mode", "works only on a provider that speaks the Responses API; leave it out"
        )
    definitions, choice = tools.choose(None if has_own_tools else asked.tool_choice)
    others, extra = split_settings(without(fields, *Asked.__struct_fields__, *_REFUSED, *_NO_EFFECT))
    if text.format == {"type": "text"}:
        # No typed format says "plain text", yet this choice has to replace a recipe's format.
        extra["response_format"] = text.format
    params = GenParams(
        stream=bool(asked.stream),
        max_tokens=asked.max_output_tokens or others.get("max_tokens"),
        temperature=others.get("temperature"),
        extra=extra,
        stop=others.get("stop"),
        top_p=asked.top_p,
        format=_output_format(text.format) or others.get("format"),
        effort=reasoning.effort or others.get("effort"),
        tool_choice=choice_among_own_tools(asked.tool_choice) if has_own_tools else choice,
        parallel_tool_calls=asked.parallel_tool_calls if definitions or has_own_tools else None,
        truncate=asked.truncation == "auto",
        # Verbosity only nudges the length of an answer, and Codex sends it unasked.
        hints=Native("chat", {"verbosity": text.verbosity}) if text.verbosity else None,
        detailed=True,
    )
    return params, definitions


def respell_param(error: InferenceError, fields: Json) -> None:
    """A model refuses a field by its name on chat. Give the error the name that the client has used."""
    param = error.details["param"]
    own = _OWN_NAMES.get(param) if isinstance(param, str) else None
    if own and param not in fields and own.partition(".")[0] in fields:
        error.details["param"] = own


def _output_format(format: Json | None) -> OutputFormat | None:
    match format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return OutputFormat()
        case {"type": "json_schema", "schema": dict()}:
            return checked(without(format, "type"), OutputFormat, "text.format")
    raise invalid("text.format", "must be of type text, json_object, or json_schema with a `schema`")


def response_head(asked: Asked, fields: Json, tools: list[Json]) -> Json:
    """Give the fields of a response that are known before the model answers. Most repeat the request."""
    return {
        "object": "response",
        "created_at": int(time.time()),
        "error": None,
        "incomplete_details": None,
        "usage": None,
        "instructions": asked.instructions,
        "max_output_tokens": asked.max_output_tokens,
        "temperature": fields.get("temperature"),
        "top_p": asked.top_p,
        "tools": tools,
        "tool_choice": asked.tool_choice or "auto",
        "parallel_tool_calls": asked.parallel_tool_calls is not False,
        "truncation": asked.truncation or "disabled",
        "metadata": asked.metadata or {},
    }
