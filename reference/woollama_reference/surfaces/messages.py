"""Anthropic's Messages API, for every provider and recipe."""

from collections.abc import AsyncGenerator
from functools import partial

from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp

from ..dialects.base import Fields
from ..dialects.messages import COUNTING, DIALECT, reply
from ..dialects.messages.errors import error_event
from ..dialects.messages.request import decode_request, estimate_tokens
from ..engine import RECIPE_PREFIX, Engine
from ..engine.recipes import render
from ..errors import invalid
from ..lm import Done, RunEvent, System, collect
from .http.bodies import read_json
from .http.endpoint import route
from .http.replies import EventStream, json_reply
from .relaying import Unread, first_reply, whole_reply


def routes(engine: Engine) -> list[Route]:
    return [
        route("POST", "/v1/messages", partial(_create, engine)),
        route("POST", "/v1/messages/count_tokens", partial(_count_tokens, engine)),
    ]


async def _create(engine: Engine, request: Request, body: bytes) -> ASGIApp:
    model_id, stream, unread = Unread.of(request, body)
    ask = partial(_ask, engine, request, body, stream, unread)
    streamed = partial(EventStream, failed=error_event, keep_alive=reply.PING) if stream else None
    return await first_reply(engine.models.candidates(model_id), ask, streamed)


async def _ask(
    engine: Engine, request: Request, body: bytes, stream: bool, unread: Fields, model_id: str
) -> ASGIApp:
    if relay := engine.models.relay(DIALECT, model_id, unread, _anthropic_headers(request)):
        if stream:
            return EventStream(relay.stream(), error_event, reply.PING, relay.headers)
        return await whole_reply(relay)
    engine.check(model_id)
    asked = decode_request(read_json(body))
    if asked.params.max_tokens is None:
        raise invalid("max_tokens", "is required")
    # A limit of 0 only warms Anthropic's cache. Other providers refuse it, or take it for no limit.
    events = engine.events(model_id, *asked) if asked.params.max_tokens else _no_tokens()
    if stream:
        return EventStream(reply.events(events, model_id), error_event, reply.PING)
    return json_reply(reply.message(await collect(events), model_id))


async def _no_tokens() -> AsyncGenerator[RunEvent]:
    yield Done("length", None)


async def _count_tokens(engine: Engine, request: Request, body: bytes) -> ASGIApp:
    model_id, _, unread = Unread.of(request, body)
    relay = engine.models.relay(COUNTING, model_id, unread, _anthropic_headers(request))
    # A pooled device counts only with the model loaded. A count is not worth a place in its queue, or a swap.
    if relay and not engine.models.provider(model_id)[0].device:
        return await whole_reply(relay)
    engine.check(model_id)
    asked = decode_request(read_json(body))
    if model_id.startswith(RECIPE_PREFIX):
        prompt = render(engine.recipe(model_id.removeprefix(RECIPE_PREFIX)))
        asked = asked._replace(conversation=[System(prompt), *asked.conversation])
    return json_reply({"input_tokens": estimate_tokens(asked)})


def _anthropic_headers(request: Request) -> dict[str, str]:
    """Pick the client's headers that say which version of the API its fields belong to."""
    headers = {
        name: ",".join(request.headers.getlist(name)) for name in ("anthropic-version", "anthropic-beta")
    }
    return {name: value for name, value in headers.items() if value}
