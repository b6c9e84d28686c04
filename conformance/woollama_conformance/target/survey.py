"""Finds what a gateway offers, by sending one short request on each route."""

from contextlib import suppress
from dataclasses import dataclass, field

from woollama_fixtures.provider import Provider

from ..contract.claim import DIALECTS
from .config import KEY
from .gateway import MORE_MODELS, Gateway, Route
from .greeting import Greeting, greet
from .router import Router


@dataclass
class Survey:
    routes: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """What was tried and what came of it, for the user to read."""

    def note(self, what: str, works: bool, outcome: str) -> None:
        self.lines.append(f"yes  {what}" if works else f"no   {what}: {outcome}")


def survey(router: Router, provider: Provider, gateway: Gateway) -> Survey:
    """Try each client dialect on each model that the gateway names. All are known to lead to the fake."""
    found = Survey()
    for kind in [kind for kind in DIALECTS if kind in gateway.models]:
        for client in DIALECTS:
            greeting = greet(router, provider, Route(client, kind))
            _note_route(found, router, client, kind, greeting)
            if gateway.url and greeting.arrived and KEY in str(greeting.arrived.headers):
                found.features.append("provider.key")
    for kind in "embeddings", "images":
        if kind in gateway.models or "chat" in gateway.models:
            greeting = greet(router, provider, Route(kind, kind))
            works = greeting.succeeded and greeting.dialect == kind
            found.note(kind, works, greeting.outcome)
            found.features += [f"client.{kind}"] if works else []
    outcome = "no reply"
    with suppress(AssertionError):
        outcome = router.get("/v1/models").summary
    if lists := outcome.startswith("200"):
        found.features.append("client.models")
    found.note("the model list", lists, outcome)
    if not gateway.url:
        why = "its config does not use the template value `models`, so the cases that add one will not run"
        found.note("more than one model", MORE_MODELS in gateway.offered, why)
    return found


def _note_route(found: Survey, router: Router, client: str, kind: str, greeting: Greeting) -> None:
    """Record the route by the dialect in which the provider was really asked.

    A gateway may forward Responses as Responses under the id of its chat model. That route can be claimed
    as long as the file gives no other id for that dialect.
    """
    dialect = greeting.dialect or kind
    has_this_id = dialect in DIALECTS and router.model(dialect) == router.model(kind)
    route, works = f"{client}>{dialect}", greeting.succeeded and has_this_id
    if not greeting.succeeded or (works and route not in found.routes):
        found.note(route, works, greeting.outcome)
        found.routes += [route] if works else []
