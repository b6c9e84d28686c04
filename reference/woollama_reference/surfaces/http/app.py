"""The HTTP application: the routes that it is given, behind the guard and the limits."""

from collections.abc import Iterable, Sequence

from starlette.requests import Request
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from ...config import Settings
from ...errors import InferenceError
from .endpoint import route
from .guard import Guard
from .intake import Intake
from .replies import error_reply, json_reply

_MAX_BASE_URL_SEGMENTS = 4


def application(routes: Sequence[Route], settings: Settings) -> ASGIApp:
    served = [*routes, route("GET", "/health", _health)]
    # The last route takes every path and method, so it gets each request that no other one serves.
    unserved = Route("/{path:path}", _Unserved(served))

    def router_of(candidates: Iterable[Route]) -> Router:
        return Router([*candidates, unserved], redirect_slashes=False, default=unserved.app)

    # A router tries its routes one by one. So each fixed path gets a router with only those that fit it.
    fixed_paths = {each.path for each in served if not each.param_convertors}
    routers = {
        path: router_of(each for each in served if each.path_regex.match(path)) for path in fixed_paths
    }
    general = router_of(served)

    async def with_keep_alives(scope: Scope, receive: Receive, send: Send) -> None:
        scope["keep_alive"] = settings.keep_alive  # EventStream reads it.
        await routers.get(scope["path"], general)(scope, receive, send)

    return Guard(Intake(with_keep_alives), settings.token, settings.origins)


async def _health(request: Request, body: bytes) -> ASGIApp:
    return json_reply({"status": "ok"})


class _Unserved:
    """Answers with a 405 that lists the path's methods, or a 404 that names the likely cause."""

    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        asked = f"{scope['method']} {scope['path'][:200]}"
        if allowed := ", ".join(sorted(self._methods(scope["path"]))):
            message = f"{asked} is not allowed; use {allowed}"
            error = InferenceError("method_not_allowed", message, headers={"Allow": allowed})
        elif meant := self._under_the_right_base_url(scope["method"], scope["path"]):
            message = f"{asked} is not a route, but {meant[:200]} is; correct the client's base URL"
            error = InferenceError("not_found", message)
        else:
            error = InferenceError("not_found", f"{asked} is not a route of this router")
        await error_reply(error)(scope, receive, send)

    def _methods(self, path: str) -> set[str]:
        return {
            method for each in self._routes if each.path_regex.match(path) for method in each.methods or ()
        }

    def _under_the_right_base_url(self, method: str, path: str) -> str | None:
        """Find the route that was meant, if the path lacks /v1, has it twice, or has another prefix."""
        segments = path.split("/")[1:]
        guesses = ("/".join(["/v1", *segments[start:]]) for start in range(_MAX_BASE_URL_SEGMENTS))
        return next((guess for guess in guesses if method in self._methods(guess)), None)
