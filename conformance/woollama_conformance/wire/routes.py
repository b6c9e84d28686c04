"""Lists the schema and the checks for each endpoint's successful reply."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from . import chat, messages, responses
from .sse import Event
from .violation import Violation

StreamCheck: TypeAlias = Callable[[Sequence[Event], bool], Iterator[Violation]]


class Route(NamedTuple):
    pattern: str
    clause: str
    schema: str
    stream: StreamCheck | None = None
    error_clause: str = "ERR-1"
    error_schema: str = "error"


_ANTHROPICS_ERROR = messages.ERROR, "message_error"
_ANTHROPICS_MODELS = Route("GET /v1/models", "MSG-7", "message_model_list", None, *_ANTHROPICS_ERROR)


ROUTES = [
    Route("GET /v1/models", "MODELS-1", "model_list"),
    Route("POST /v1/chat/completions", "CHAT-1", "chat_completion", chat.check),
    Route("POST /v1/embeddings", "EMBED-1", "embedding_list"),
    Route("POST /v1/images/generations", "IMAGE-1", "image_list"),
    Route("POST /v1/responses", "RESP-1", "response", responses.check),
    Route("POST /v1/messages", "MSG-1", "message", messages.check, *_ANTHROPICS_ERROR),
    Route("POST /v1/messages/count_tokens", "MSG-6", "message_token_count", None, *_ANTHROPICS_ERROR),
    Route("GET /v1/conversations", "CONV-1", "conversation_list"),
    Route("POST /v1/conversations", "CONV-1", "conversation"),
    Route("(GET|POST) /v1/conversations/[^/]+", "CONV-1", "conversation"),
    Route("DELETE /v1/conversations/[^/]+", "CONV-1", "conversation_deleted"),
    Route("(GET|POST) /v1/conversations/[^/]+/items", "CONV-1", "conversation_items"),
    Route("GET /v1/tools", "TOOLS-1", "tool_list"),
    Route("GET /w1/patterns", "PATTERN-1", "pattern_list"),
    Route("POST /w1/patterns/[^/]+/render", "PATTERN-2", "pattern_prompt"),
    Route("POST /w1/patterns/[^/]+/run", "CHAT-1", "chat_completion", chat.check),
]


@lru_cache(256)
def find(method: str, path: str, for_anthropic: bool = False) -> Route | None:
    routes = [_ANTHROPICS_MODELS, *ROUTES] if for_anthropic else ROUTES
    return next((route for route in routes if re.fullmatch(route.pattern, f"{method} {path}")), None)
