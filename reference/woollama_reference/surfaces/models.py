"""The list of models: each provider's, then the recipes. OpenAI's and Anthropic's clients share the route."""

import time
from datetime import UTC, datetime

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..engine import Engine
from ..errors import InferenceError, invalid
from ..providers.discovery import Entry
from ..values import Json
from .http.endpoint import route
from .http.replies import json_reply, speaks_messages

_PAGE_SIZE = 20
_MAX_PAGE_SIZE = 1000


def routes(engine: Engine) -> list[Route]:
    started = int(time.time())

    async def models(request: Request) -> list[Json]:
        listing = await engine.models.listing() | {
            "woollama": [Entry(name, None, {}) for name in engine.recipes]
        }
        entry = _anthropic_entry if speaks_messages(request.scope) else _openai_entry
        return [
            entry(f"{owner}/{model.id}", model.created if type(model.created) is int else started)
            | model.facts
            for owner, listed in listing.items()
            for model in listed
        ]

    async def list_all(request: Request, body: bytes) -> Response:
        if speaks_messages(request.scope):
            return json_reply(_anthropic_page(await models(request), request.query_params))
        return json_reply({"object": "list", "data": await models(request)})

    async def get_one(request: Request, body: bytes) -> Response:
        for model in await models(request):
            if model["id"] == request.path_params["id"]:
                return json_reply(model)
        raise InferenceError("not_found", "no such model is listed in GET /v1/models", param="model")

    return [route("GET", "/v1/models", list_all), route("GET", "/v1/models/{id:path}", get_one)]


def _openai_entry(id: str, created: int) -> Json:
    return {"id": id, "object": "model", "created": created, "owned_by": id.partition("/")[0]}


def _anthropic_entry(id: str, created: int) -> Json:
    # Some providers count milliseconds, and no model is from the future.
    date = datetime.fromtimestamp(max(min(created, time.time()), 0), UTC)
    return {"type": "model", "id": id, "display_name": id, "created_at": date, "lifecycle": "active"}


def _anthropic_page(models: list[Json], query: QueryParams) -> Json:
    limit = query.get("limit", str(_PAGE_SIZE))
    if not (limit.isdecimal() and len(limit) < 5 and 1 <= (size := int(limit)) <= _MAX_PAGE_SIZE):
        raise invalid("limit", f"must be a number from 1 to {_MAX_PAGE_SIZE}")
    places = {model["id"]: at for at, model in enumerate(models)}
    for cursor in ("after_id", "before_id"):
        if cursor in query and query[cursor] not in places:
            raise invalid(cursor, "names no listed model")
    rest = models[places.get(query.get("after_id"), -1) + 1 : places.get(query.get("before_id"))]
    page = rest[-size:] if "before_id" in query else rest[:size]
    first, last = (page[0]["id"], page[-1]["id"]) if page else (None, None)
    return {"data": page, "has_more": len(rest) > size, "first_id": first, "last_id": last}
