"""Chat, embeddings and images. A request that needs no translation is relayed, its fields unread."""

from functools import partial
from typing import Any

from msgspec import Raw
from msgspec.json import Decoder
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ...engine import RECIPE_PREFIX, Engine
from ...errors import invalid
from ...providers import ollama_chat, relay
from ...providers.openai_chat import ROUTE as CHAT
from ...wire.chat import decode_messages, decode_params, decode_tools
from ..http.bodies import ANY, read_json
from ..http.endpoint import note_model, route
from ..http.replies import EventStream
from .completions import completion

_UNREAD = Decoder(dict[str, Raw])


def routes(engine: Engine) -> list[Route]:
    paths = (CHAT, "embeddings", "images/generations")
    return [route("POST", f"/v1/{path}", partial(_serve, engine, path)) for path in paths]


async def _serve(engine: Engine, path: str, request: Request, body: bytes) -> ASGIApp:
    fields: dict[str, Any] = read_json(body, _UNREAD)
    peeked: dict[str, Any] = {
        name: read_json(fields[name], ANY)
        for name in ("model", "stream", "n", "options", "num_ctx")
        if name in fields
    }
    model_id, stream = peeked.get("model"), peeked.get("stream")
    if not isinstance(model_id, str):
        raise invalid("model", "is required, as a string; GET /v1/models lists them")
    note_model(request, model_id)
    if not isinstance(stream, bool | None):
        raise invalid("stream", "must be true or false")
    if path == CHAT and model_id.startswith(RECIPE_PREFIX):
        return await _run(engine, model_id, read_json(body))
    backend, fields["model"] = engine.models.backend(model_id)
    if path == CHAT:
        if ollama_chat.is_needed(backend, peeked):
            return await _run(engine, model_id, read_json(body))
        fields["stream"] = bool(stream)
        if stream:
            choices = n if isinstance(n := peeked.get("n"), int) and n > 1 else 1
            return EventStream(relay.stream(backend, fields, choices))
    elif stream:
        raise invalid("stream", "is supported for chat only")
    return Response(await relay.whole(backend, path, fields), media_type="application/json")


async def _run(engine: Engine, model_id: str, request: dict[str, Any]) -> ASGIApp:
    conversation = decode_messages(request.get("messages"))
    events = engine.events(model_id, conversation, decode_params(request), decode_tools(request.get("tools")))
    # A provider's model goes by its bare name, as it does when the reply is relayed.
    name = model_id if model_id.startswith(RECIPE_PREFIX) else model_id.partition("/")[2]
    return await completion(events, name, request)
