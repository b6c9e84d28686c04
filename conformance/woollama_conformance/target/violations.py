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
            found |= flaws - _relayed_flaws(reply, exchange, provider_requests, flaws)
    return found


def _relayed_flaws(
    reply: Reply, exchange: wire.Exchange, requests: Sequence[Request], flaws: set[wire.Violation]
) -> set[wire.Violation]:
    """Return the flaws of what the provider sent. A router that passes them on is not blamed for them."""
    relayed: set[wire.Violation] = set()
    for request in [] if str(reply.asked.get("model")).startswith("woollama/") else requests:
        response = request.response
        if not (response and response.status == exchange.status and request.path.endswith(exchange.path)):
            continue
        sent = replace(exchange, body=b"".join(request.sent))
        relayed |= wire.check(sent)
        if request.prompt and request.prompt.stream and not exchange.streamed:
            # The router has built a whole reply from a stream, where a wrong field has another place.
            wrong = wire.check(replace(sent, streamed=True, content_type="text/event-stream"))
            relayed |= {flaw for flaw in flaws if _field_of(flaw) in map(_field_of, wrong)}
    return relayed


def _field_of(flaw: wire.Violation) -> str:
    return flaw.detail.partition(":")[0].rpartition(".")[2]
