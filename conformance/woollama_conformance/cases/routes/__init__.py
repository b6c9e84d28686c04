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
DIRECT = [route for route in ROUTES if not route.recipe]
EACH_CLIENT = [route for route in DIRECT if route.provider == "chat"]
"""For what the provider has no part in."""
RELAYS = [route for route in ROUTES if route.may_relay]
CHAT_TO_CHAT = [Route("chat", "chat")]


def on(
    routes: Iterable[Route], name: str = "", /, about: Iterable[str] = (), **values: object
) -> pytest.MarkDecorator:
    """Run the case on each of these routes that the target claims, through the fixture `route`.

    With `name`, it also runs once for each value, as with `each`. A `Prompt` or a `Turn` is left out on the
    routes that cannot carry it. `about` names further traits of routes/limits.toml that the case depends on.
    """
    return pytest.mark.routes.with_args(list(routes), list(about), name, values)
