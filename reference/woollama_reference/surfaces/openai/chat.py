"""Chat, embeddings and images. A request that needs no translation is relayed, with its fields unread."""

from collections.abc import AsyncGenerator, Mapping
from functools import partial
from typing import Any

from msgspec import Struct
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp

from ...dialects import chat
from ...dialects.base import Fields, WholeReplyWatcher
from ...dialects.chat.reply import chunks, completion
from ...engine import RECIPE_PREFIX, Engine
from ...errors import checked, invalid
from ...lm import RunEvent, collect
from ...providers.relay import Relay
from ..http.bodies import read_json
from ..http.endpoint import route
from ..http.replies import EventStream, json_reply
from ..relaying import Unread, first_reply, whole_reply
from .reasoning_memory import ReasoningMemory


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Delivery(Struct):
    stream: bool | None = None
    stream_options: _StreamOptions | None = None


def routes(engine: Engine) -> list[Route]:
    return [
        route("POST", "/v1/chat/completions", partial(_chat, engine, ReasoningMemory())),
        route("POST", "/v1/embeddings", partial(_relay_only, engine, "embeddings", False)),
        # An image is stored and billed as a whole, so a request for one is never sent twice.
        route("POST", "/v1/images/generations", partial(_relay_only, engine, "images/generations", True)),
    ]


async def _chat(engine: Engine, memory: ReasoningMemory, request: Request, body: bytes) -> ASGIApp:
    model_id, stream, unread = Unread.of(request, body)
    ask = partial(_ask, engine, memory, body, stream, unread)
    return await first_reply(engine.models.candidates(model_id), ask, EventStream if stream else None)


async def _ask(
    engine: Engine, memory: ReasoningMemory, body: bytes, stream: bool, unread: Fields, model_id: str
) -> ASGIApp:
    if relay := engine.models.relay(chat.DIALECT, model_id, unread):
        return EventStream(relay.stream(), headers=relay.headers) if stream else await whole_reply(relay)
    if not model_id.startswith(RECIPE_PREFIX):
        engine.check(model_id)  # An unknown provider is the likelier mistake, so it is named first.
    fields = read_json(body)
    conversation, tools = chat.decode_messages(fields.get("messages")), chat.decode_tools(fields.get("tools"))
    events = engine.events(
        model_id, memory.restored(model_id, conversation), chat.decode_params(fields), tools
    )
    if tools:
        events = memory.remembering(model_id, conversation, events)
    # A provider's model goes by its bare name, as it does when the reply is relayed.
    name = model_id if model_id.startswith(RECIPE_PREFIX) else model_id.partition("/")[2]
    return await chat_reply(events, name, fields)


async def _relay_only(engine: Engine, path: str, has_effects: bool, request: Request, body: bytes) -> ASGIApp:
    model_id, stream, unread = Unread.of(request, body)
    if stream:
        raise invalid("stream", "is supported for chat only")

    async def ask(model_id: str) -> ASGIApp:
        provider, name = engine.models.provider(model_id)
        fields = {**unread, "model": name}
        return await whole_reply(Relay(provider, path, fields, WholeReplyWatcher, has_effects=has_effects))

    return await first_reply(engine.models.candidates(model_id), ask)


async def chat_reply(events: AsyncGenerator[RunEvent], model: str, request: Mapping[str, Any]) -> ASGIApp:
    """Answer with a run's events as a chat completion, streamed if the request asks for that."""
    delivery = checked(request, _Delivery)
    if not delivery.stream:
        return json_reply(completion(await collect(events), model))
    with_usage = bool(delivery.stream_options and delivery.stream_options.include_usage)
    return EventStream(chunks(events, model, with_usage))
