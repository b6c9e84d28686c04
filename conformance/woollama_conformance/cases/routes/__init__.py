"""What a gateway owes on every route, and the mark that runs a case on several."""

from collections.abc import Iterable

import pytest

from ...routes import ROUTES, Route

EVERY_ROUTE = ROUTES
"""For what a request or an answer means, which any pair of dialects can get wrong."""
EACH_SIDE = [
    route
    for route in ROUTES
    if route.may_relay or [route.client != "chat", route.provider != "chat", route.recipe].count(True) == 1
]
"""For what only one side decides, such as framing: each dialect on each side, relayed and translated."""
RELAYS = [route for route in ROUTES if route.may_relay]
CHAT_TO_CHAT = [Route("chat", "chat")]


def served_as(dialect: str) -> list[Route]:
    """Return the routes for the order and shape of what clients of this dialect get."""
    return [route for route in EACH_SIDE if route.client == dialect and not route.recipe]


def on(
    routes: Iterable[Route], name: str = "", /, about: Iterable[str] = (), **values: object
) -> pytest.MarkDecorator:
    """Run the case on each of these routes that the target claims, through the fixture `route`.

    With `name`, it also runs once for each value, as with `each`. A `Prompt` or a `Turn` is left out on the
    routes that cannot carry it. `about` names further traits of routes/limits.toml that the case depends on.
    """
    return pytest.mark.routes.with_args(list(routes), list(about), name, values)
