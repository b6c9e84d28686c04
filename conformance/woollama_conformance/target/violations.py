"""Finds the wire violations for which a router is to blame."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from woollama_fixtures.http import Request

from .. import wire
from ..client import Reply


def violations_in(replies: Iterable[Reply], provider_requests: Sequence[Request]) -> set[wire.Violation]:
    found: set[wire.Violation] = set()
    for reply in replies:
        if (exchange := reply.exchange) and (flaws := wire.check(exchange)):
            found |= flaws - _relayed_flaws(reply, exchange, provider_requests)
    return found


def _relayed_flaws(reply: Reply, exchange: wire.Exchange, requests: Sequence[Request]) -> set[wire.Violation]:
    """Return the flaws of what the provider sent. A router that passes them on is not blamed for them."""
    if str(reply.asked.get("model")).startswith("woollama/"):
        return set()
    return {
        flaw
        for request in requests
        if (response := request.response) and request.path.endswith(exchange.path)
        if response.status == exchange.status
        for flaw in wire.check(replace(exchange, body=b"".join(request.sent)))
    }
