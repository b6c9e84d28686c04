"""The HTTP application: the routes it is given, behind the guard."""

from collections.abc import Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp

from ...errors import InferenceError
from .guard import Guard
from .replies import error_reply


def application(routes: Sequence[BaseRoute], token: str | None) -> ASGIApp:
    app = Starlette(routes=routes, exception_handlers={404: _no_route, 405: _no_route})
    app.router.redirect_slashes = False
    return Guard(app, token)


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    asked = f"{request.method} {request.scope['path'][:200]}"
    if error.status_code == 405:
        return error_reply(
            InferenceError("method_not_allowed", f"{asked} is not allowed", headers=error.headers)
        )
    return error_reply(
        InferenceError("not_found", f"{asked} is not a route; a client's base URL ends in /v1")
    )
