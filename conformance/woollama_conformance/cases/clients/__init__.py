"""Plays a client's captured conversation on a gateway."""

import json

import pytest

from woollama_fixtures.provider import Provider

from ...dialects import CLIENT_DIALECTS
from ...plugin.routes import parametrize_routes
from ...real_clients import REAL_CLIENTS, captures
from ...real_clients.readers import READERS, Reading
from ...real_clients.script import ANSWERS, model_that_calls, model_was_told_all
from ...routes import ROUTES, Route
from ...target import Router

PAIRS = [
    (route, name)
    for name, client in REAL_CLIENTS.items()
    for route in ROUTES
    if route == Route(client.dialect, route.provider)
]
"""Each client, with each route that it can take."""
LARGE_CONTEXT = 1 << 17


def prepare(provider: Provider, client: str) -> None:
    """Script the model. As an Ollama, it has been started with a context that any client fits into."""
    provider.always(model_that_calls(REAL_CLIENTS[client].tool))
    provider.ollama_context = LARGE_CONTEXT


def replay(client: str, router: Router, provider: Provider, model: str, steps: int = 3) -> None:
    """Send the first requests of the conversation. Raise where the real client would fail or be misled."""
    capture, tool = captures.load(client), REAL_CLIENTS[client].tool
    kind = CLIENT_DIALECTS[REAL_CLIENTS[client].dialect].reply
    readings: list[Reading] = []
    for step in range(steps):
        call_id = readings[0].calls[0].id if readings else ""
        body = capture.body(step, model, [reading.echo_at(step) for reading in readings], call_id)
        reply = router.send(kind, "POST", capture.target, body, headers=capture.headers)
        if reply.result.failed:
            how = (
                reply.summary if reply.status >= 400 else (reply.result.error or "a broken connection")[:200]
            )
            raise AssertionError(f"expected an answer, received {how}")
        readings.append(reading := READERS[client](reply))
        model_was_told_all(provider.prompts, step, tool)
        if step == 0:
            calls = [(call.name, call.arguments) for call in reading.calls]
            assert calls == [(tool.tool, json.loads("".join(tool.fragments)))], (
                "the client gets the model's call"
            )
        else:
            assert reading.text == ANSWERS[step - 1], "the client gets the model's answer"


def for_each_client(metafunc: pytest.Metafunc) -> None:
    """Run a case that takes `route` once for each client and each dialect of provider."""
    if "route" in metafunc.fixturenames:
        parametrize_routes(metafunc, "client", [(route, name, name, {"calls"}) for route, name in PAIRS])
