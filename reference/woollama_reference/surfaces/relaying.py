"""What the routes that can relay have in common."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import NamedTuple, Self

from msgspec import Raw
from msgspec.json import Decoder
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from ..dialects.base import Fields, peek
from ..errors import invalid
from ..providers.fallbacks import first_to_answer
from ..providers.relay import Relay
from .http.bodies import read_json
from .http.endpoint import note_model
from .http.replies import EventStream

_UNREAD = Decoder(dict[str, Raw])


class Unread(NamedTuple):
    """Holds a request of which only the model and `stream` have been read. A relay needs no more."""

    model_id: str
    stream: bool
    fields: Fields

    @classmethod
    def of(cls, request: Request, body: bytes) -> Self:
        fields = read_json(body, _UNREAD)
        if not isinstance(model_id := peek(fields, "model"), str):
            raise invalid("model", "is required, as a string; GET /v1/models lists them")
        note_model(request, model_id)
        if not isinstance(stream := peek(fields, "stream"), bool | None):
            raise invalid("stream", "must be true or false")
        return cls(model_id, bool(stream), fields)


async def first_reply(
    model_ids: Sequence[str],
    ask: Callable[[str], Awaitable[ASGIApp]],
    streamed: Callable[..., EventStream] | None = None,
) -> ASGIApp:
    """Reply with the first of the models that answers. `streamed` builds the reply if it is to be a stream.

    A stream fails only once it is read. So one outer stream reads each model's in turn, and its keep-alives
    go on meanwhile.
    """
    if len(model_ids) == 1:
        return await ask(model_ids[0])
    headers: dict[str, str] = {}

    async def whole(model_id: str) -> AsyncGenerator[ASGIApp]:
        yield await ask(model_id)

    async def chunks(model_id: str) -> AsyncGenerator[bytes]:
        reply = await ask(model_id)
        assert isinstance(reply, EventStream)
        async with aclosing(reply.chunks):
            async for chunk in reply.chunks:
                headers.update(reply.headers or {})
                yield chunk

    if streamed:
        return streamed(first_to_answer(model_ids, chunks), headers=headers)
    [reply] = [reply async for reply in first_to_answer(model_ids, whole)]
    return reply


async def whole_reply(relay: Relay) -> Response:
    return Response(await relay.whole(), headers=relay.headers or None, media_type="application/json")
