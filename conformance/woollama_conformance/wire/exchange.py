"""Puts one finished HTTP exchange through the checks that apply to it."""

from collections.abc import Iterator
from dataclasses import dataclass

from . import routes, schema, sse
from .violation import Violation

JSON_BODY = "WIRE-1"


@dataclass(frozen=True)
class Exchange:
    method: str
    path: str
    streamed: bool
    """Whether the client asked for a stream."""
    status: int
    content_type: str
    body: bytes
    aborted: bool = False
    for_anthropic: bool = False
    """Whether the request named a version of Anthropic's API, whose model list shares OpenAI's path."""

    @property
    def media_type(self) -> str:
        return self.content_type.partition(";")[0].strip().lower()


def check(exchange: Exchange) -> set[Violation]:
    return set(_violations(exchange))


def _violations(exchange: Exchange) -> Iterator[Violation]:
    route = routes.find(exchange.method, exchange.path, exchange.for_anthropic)
    # Other paths are answered by the router's web framework, or checked by the MCP client.
    if route is None:
        return
    if exchange.status >= 400:
        yield from _check_json(exchange, route.error_clause, route.error_clause, route.error_schema)
    elif not (exchange.streamed and route.stream):
        yield from _check_json(exchange, JSON_BODY, route.clause, route.schema)
    elif exchange.media_type != "text/event-stream":
        yield Violation(sse.FRAMING, f"a stream is sent as {exchange.media_type!r}")
    else:
        events = sse.parse(exchange.body)
        if not exchange.aborted:
            yield from sse.check(exchange.body, events)
        yield from route.stream(events, exchange.aborted)


def _check_json(exchange: Exchange, framing: str, shape: str, name: str) -> Iterator[Violation]:
    if exchange.aborted:
        return
    try:
        value = sse.strict_json(exchange.body)
    except ValueError:
        yield Violation(framing, f"a reply with status {exchange.status} is not JSON")
        return
    if exchange.media_type != "application/json":
        yield Violation(framing, f"a JSON reply is sent as {exchange.media_type!r}")
    yield from (Violation(shape, flaw) for flaw in schema.flaws(name, value))
