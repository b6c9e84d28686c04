from collections import deque

import pytest

from ..mcp.conftest import channel, connect, mcp

__all__ = ["channel", "connect", "mcp"]


@pytest.fixture
def intercept(toolbox):
    """Give a function that answers a server's next requests of one method, and returns all such requests.

    The method is that of MCP, GET, DELETE, or None for a response.
    An answer may be a function of the request.
    """
    servers = []

    def intercept(server, method, *answers):
        left, seen = deque(answers), []

        def answer(request):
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
