"""What the routes that can relay have in common."""

from typing import NamedTuple, Self

from msgspec import Raw
from msgspec.json import Decoder
from starlette.requests import Request
from starlette.responses import Response

from ..dialects.base import Fields, peek
from ..errors import invalid
from ..providers.relay import Relay
from .http.bodies import read_json
from .http.endpoint import note_model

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


async def whole_reply(relay: Relay) -> Response:
    return Response(await relay.whole(), headers=relay.headers or None, media_type="application/json")
