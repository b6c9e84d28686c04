from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeAlias

import pytest

from woollama_fixtures.http import Request, Response
from woollama_fixtures.toolbox import Toolbox

from ..mcp.conftest import channel, connect, mcp

__all__ = ["channel", "connect", "mcp"]

Answer: TypeAlias = Response | Callable[[Request], Response | None] | None


@pytest.fixture
def intercept(toolbox: Toolbox) -> Iterator[Callable[..., list[Request]]]:
    """Give a function that answers a server's next requests of one method, and returns all such requests.

    The method is that of MCP, GET, DELETE, or None for a response.
    An answer may be a function of the request.
    """
    servers = []

    def intercept(server: str, method: str | None, *answers: Answer) -> list[Request]:
        left, seen = deque(answers), list[Request]()

        def answer(request: Request) -> Response | None:
            if method != (request.json.get("method") if request.method == "POST" else request.method):
                return None
            seen.append(request)
            toolbox.journal.wake()
            response = left.popleft() if left else None
            return response(request) if callable(response) else response

        servers.append(toolbox.http[server])
        servers[-1].intercept = answer
        return seen

    yield intercept
    for server in servers:
        server.intercept = lambda _: None
