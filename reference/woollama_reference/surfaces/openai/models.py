"""The list of models: each provider's, then the recipes."""

import time
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...engine import Engine
from ...errors import InferenceError
from ...providers.discovery import Listed
from ..http.endpoint import route
from ..http.replies import json_reply


def routes(engine: Engine) -> list[Route]:
    started = int(time.time())

    async def models() -> list[dict[str, Any]]:
        listing = await engine.models.listing() | {"woollama": list(map(Listed, engine.recipes))}
        return [
            {
                "id": f"{owner}/{model.id}",
                "object": "model",
                "created": model.created if type(model.created) is int else started,
                "owned_by": owner,
            }
            for owner, listed in listing.items()
            for model in listed
        ]

    async def list_all(request: Request, body: bytes) -> Response:
        return json_reply({"object": "list", "data": await models()})

    async def get_one(request: Request, body: bytes) -> Response:
        for model in await models():
            if model["id"] == request.path_params["id"]:
                return json_reply(model)
        raise InferenceError("not_found", "no such model is listed in GET /v1/models", param="model")

    return [route("GET", "/v1/models", list_all), route("GET", "/v1/models/{id:path}", get_one)]
