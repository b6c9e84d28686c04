"""One harmless request through the gateway, which shows whether a route leads to the fake provider."""

import secrets
from contextlib import suppress
from typing import Any, NamedTuple

from woollama_fixtures.http import Request
from woollama_fixtures.journal import Overdue
from woollama_fixtures.provider import Provider

from ..client import Reply
from .gateway import Route
from .router import Router

PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "embeddings": "/v1/embeddings",
    "images": "/v1/images/generations",
    "ollama": "/api/chat",
}
"""Where a request of each dialect goes, on the gateway and on the provider alike."""


class Greeting(NamedTuple):
    arrived: Request | None
    """What reached the fake provider."""
    status: int | None
    outcome: str
    """How the gateway answered, in words."""

    @property
    def succeeded(self) -> bool:
        return self.arrived is not None and self.status == 200

    def asks_for(self, model: str) -> bool:
        """Tell whether the provider was asked for the model of this name."""
        return bool(self.arrived and self.arrived.prompt and self.arrived.prompt.model == model)

    @property
    def dialect(self) -> str | None:
        """Name the dialect in which the provider was asked."""
        path = self.arrived.path if self.arrived else ""
        return next((dialect for dialect, end in PATHS.items() if path.endswith(end)), None)


def greet(router: Router, provider: Provider, route: Route) -> Greeting:
    """Send one short request. If it goes to a paid provider by mistake, it costs a few tokens."""
    # No cache can answer this request, and no other request can be taken for it.
    token = secrets.token_hex(8)
    body = {"model": router.model(route.kind), **_question(route.client, f"Say OK. {token}")}
    headers = {"anthropic-version": "2023-06-01"} if route.client == "messages" else {}
    status, outcome = None, "no reply"
    with provider.aside() as requests:
        reply = router.send(Reply, "POST", PATHS[route.client], body, headers=headers, wait=False)
        with suppress(AssertionError):
            status, outcome = reply.status, " ".join(reply.summary.split())
        with suppress(Overdue):
            reply.disconnect()
    arrived = next((request for request in requests if token.encode() in request.body), None)
    return Greeting(arrived, status, outcome)


def _question(dialect: str, text: str) -> dict[str, Any]:
    messages = [{"role": "user", "content": text}]
    questions: dict[str, dict[str, Any]] = {
        "chat": {"messages": messages, "max_tokens": 16},
        "responses": {"input": messages, "max_output_tokens": 16, "store": False},
        "messages": {"messages": messages, "max_tokens": 16},
        "ollama": {"messages": messages, "stream": False, "options": {"num_predict": 16}},
        "embeddings": {"input": text},
        "images": {"prompt": text},
    }
    return questions[dialect]
