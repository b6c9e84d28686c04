"""POST /v1/responses. Each field is translated, known to leave the answer alone, or refused by name."""

import time
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp

from ...conversations.backend import Turn
from ...conversations.conversations import Conversations, Link
from ...engine import Engine
from ...errors import checked, invalid
from ...lm import GenParams, ToolDefinition
from ...values import Json, Name, new_id, without
from ...wire.chat import Function, decode_params, decode_tools
from ..http.bodies import read_json
from ..http.endpoint import note_model, route
from ..http.replies import EventStream, json_reply
from .conversations import Label
from .items import decode_items
from .writer import Events, ResponseWriter

# These ask OpenAI's own servers for work that no chat backend does, unless they are empty.
_REFUSED = (
    *("access_programs", "background", "background_options", "context_management", "image"),
    *("max_tool_calls", "messages", "moderation", "prompt", "storage_routing", "top_logprobs"),
)
_NO_EFFECT = (
    *("client_metadata", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
    *("safety_identifier", "service_tier", "truncation", "user"),
)


class _Conversation(Struct):
    id: Name


class _Text(Struct):
    format: Json | None = None
    verbosity: str | None = None


class _Reasoning(Struct):
    effort: str | None = None


class _Request(Struct):
    """Fields that are not listed go to the backend, as on a chat request: `options`, `seed`, `stop`."""

    model: Label | None = None
    input: str | list[Any] | None = None
    instructions: str | None = None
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
    include: list[str] | None = None
    metadata: dict[str, str] | None = None


def routes(engine: Engine, conversations: Conversations) -> list[Route]:
    return [route("POST", "/v1/responses", partial(_respond, engine, conversations))]


async def _respond(engine: Engine, conversations: Conversations, request: Request, body: bytes) -> ASGIApp:
    fields = read_json(body)
    asked = checked(fields, _Request)
    note_model(request, model_id := asked.model or "")
    conversation = (
        asked.conversation.id if isinstance(asked.conversation, _Conversation) else asked.conversation
    )
    link = Link(conversation, asked.previous_response_id, asked.key or None)
    messages = decode_items([] if asked.input is None else asked.input, "input")
    turn = Turn(messages, asked.instructions or "", _params(asked, fields), _tools(asked.tools or []))
    id, stored = new_id("resp_"), any(link) if asked.store is None else asked.store
    events: Events
    if stored or any(link):
        events = conversations.turn(link, model_id, turn, id if stored else None)
    elif not model_id:
        raise invalid("model", "is required; GET /v1/models lists them")
    elif not messages:
        raise invalid("input", "must hold at least one message")
    else:
        events = engine.events(model_id, turn.after(), turn.params, turn.tools)
    writer = ResponseWriter(
        {
            "id": id,
            "object": "response",
            "created_at": int(time.time()),
            "model": model_id,
            **dict.fromkeys(["conversation", "error", "incomplete_details", "usage"]),
            "store": stored,
            "previous_response_id": asked.previous_response_id,
            "instructions": asked.instructions,
            "max_output_tokens": asked.max_output_tokens,
            "temperature": turn.params.temperature,
            "top_p": asked.top_p,
            "tools": asked.tools or [],
            "tool_choice": asked.tool_choice or "auto",
            "parallel_tool_calls": asked.parallel_tool_calls is not False,
            "metadata": asked.metadata or {},
        }
    )
    return (
        EventStream(writer.stream(events)) if turn.params.stream else json_reply(await writer.whole(events))
    )


def _params(asked: _Request, fields: Json) -> GenParams:
    for name in _REFUSED:
        if fields.get(name) or (name == "max_tool_calls" and fields.get(name) == 0):
            raise invalid(name, "is not supported by this router; leave it out")
    if "message.output_text.logprobs" in (asked.include or ()):
        raise invalid("include", "cannot ask for logprobs; send a chat request for those")
    text = asked.text or _Text()
    translated = {
        "max_completion_tokens": asked.max_output_tokens,
        "top_p": asked.top_p,
        "response_format": _response_format(text.format),
        "verbosity": text.verbosity,
        "reasoning_effort": (asked.reasoning or _Reasoning()).effort,
        "tool_choice": _tool_choice(asked.tool_choice),
        "parallel_tool_calls": asked.parallel_tool_calls,
    }
    rest = without(fields, *_Request.__struct_fields__, *_REFUSED, *_NO_EFFECT)
    return decode_params(rest | {name: value for name, value in translated.items() if value is not None})


def _response_format(format: Json | None) -> Json | None:
    match format:
        case None | {"type": "text" | "json_object"}:
            return format
        case {"type": "json_schema", "schema": dict()}:
            return {"type": "json_schema", "json_schema": without(format, "type")}
    raise invalid("text.format", "must be of type text, json_object, or json_schema with a `schema`")


def _tool_choice(choice: str | Json | None) -> object:
    match choice:
        case None | "auto" | "none" | "required":
            return choice
        case {"type": "function", "name": str(name)}:
            return {"type": "function", "function": {"name": name}}
    raise invalid("tool_choice", "must be auto, none, required, or one function by its `name`")


def _tools(tools: list[Json]) -> tuple[ToolDefinition, ...]:
    for at, tool in enumerate(tools):
        if (kind := tool.get("type")) != "function":
            raise invalid(
                f"tools[{at}]", f"is of type {str(kind)[:200]!r}; only function tools are supported"
            )
        checked(tool, Function, f"tools[{at}]")
    return decode_tools([{"type": "function", "function": tool} for tool in tools]) if tools else ()
