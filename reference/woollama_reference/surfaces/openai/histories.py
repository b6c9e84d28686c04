"""The routes that work on a history without adding to it: one counts its tokens, and one compacts it.

Only a provider that speaks Responses can do either. It gets the whole history, as it does for a turn.
"""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...conversations.conversations import Conversations
from ...conversations.responses import referred_to
from ...conversations.turns import Link, open_turn
from ...dialects.base import Dialect
from ...dialects.responses import COMPACTING, COUNTING
from ...dialects.responses.items import as_items
from ...dialects.responses.relay import relayed_request
from ...dialects.responses.request import Asked
from ...engine import Engine
from ...errors import InferenceError, checked
from ..http.bodies import read_json
from ..http.endpoint import note_model, route
from ..http.intake import count_loaded
from ..relaying import whole_reply


def routes(engine: Engine, state: Conversations) -> list[Route]:
    return [
        route("POST", f"/v1/{dialect.route}", partial(_relay, engine, state, dialect))
        for dialect in (COMPACTING, COUNTING)
    ]


async def _relay(
    engine: Engine, state: Conversations, dialect: Dialect, http: Request, body: bytes
) -> Response:
    asked = checked(fields := read_json(body), Asked)
    note_model(http, asked.model or "")
    given = as_items(asked.input, "input")
    items = await state.storage.responses.resolved(given)
    link = Link(asked.conversation_id, asked.previous_response_id, asked.key or None)
    # The turn is opened only for its history, and is never kept.
    async with open_turn(state, link, asked.model or "", store=None) as turn:
        history = [*turn.history, *items]
        count_loaded(http, [turn.history, referred_to(items, given)])
    if relay := engine.models.relay(dialect, turn.model_id, relayed_request(fields, history)):
        return await whole_reply(relay)
    if not turn.executor:
        engine.check(turn.model_id)
    message = f"/v1/{dialect.route} needs a model whose provider speaks the Responses API"
    raise InferenceError("not_implemented", message, param="model")
