"""Finds the wire violations for which a router is to blame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from woollama_fixtures.http import Request

from .. import wire
from ..client import Reply
from ..wire import params


def violations_in(replies: Iterable[Reply], provider_requests: Sequence[Request]) -> set[wire.Violation]:
    found: set[wire.Violation] = set()
    for reply in replies:
        if (exchange := reply.exchange) and (flaws := wire.check(exchange)):
            found |= flaws - _relayed_flaws(reply, exchange, provider_requests, flaws)
    return found


def unfounded_params(
    replies: Sequence[Reply], provider_requests: Sequence[Request], config_dir: Path
) -> set[wire.Violation]:
    """Find each 400 whose `param` comes from nowhere. A provider or the config may name a field too."""

    def said() -> Iterator[bytes]:
        for reply in replies:
            yield " ".join([reply.target, *reply.request.headers]).encode()
            yield from map(str.encode, map(ascii, reply.asked))  # The body may be compressed.
            yield reply.request.content
        yield from (b"".join(request.sent) for request in provider_requests)
        yield from (file.read_bytes() for file in config_dir.glob("*.toml") if file.is_file())

    exchanges = filter(None, (reply.exchange for reply in replies if not _builds_on_stored_items(reply)))
    return {flaw for exchange in exchanges for flaw in params.check(exchange, said())}


def _builds_on_stored_items(reply: Reply) -> bool:
    """Tell whether the fault may be in a member that an earlier request has left in the router."""
    links = ("previous_response_id", "conversation", "key")
    return any(map(reply.asked.get, links)) or b"item_reference" in reply.request.content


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
        # A router may pass on a last event that lacks its blank line, and complete it.
        relayed |= wire.check(sent) | wire.check(replace(sent, body=sent.body + b"\n\n"))
        if request.prompt and request.prompt.stream and not exchange.streamed:
            # The router has built a whole reply from a stream, where a wrong field has another place.
            wrong = wire.check(replace(sent, streamed=True, content_type="text/event-stream"))
            relayed |= {flaw for flaw in flaws if _field_of(flaw) in map(_field_of, wrong)}
            relayed |= {flaw for flaw in flaws if _is_a_name_that_never_came(flaw, sent.body)}
    # A router that leaves out null fields turns the provider's wrong null into a missing field.
    places = {flaw.detail.partition(":")[0] for flaw in relayed}
    return relayed | {flaw for flaw in flaws if flaw.detail.replace(": lacks ", ".") in places}


def _field_of(flaw: wire.Violation) -> str:
    return flaw.detail.partition(":")[0].rpartition(".")[2]


def _is_a_name_that_never_came(flaw: wire.Violation, stream: bytes) -> bool:
    """Tell whether a call lacks a name that the stream did not give. No single chunk has to hold one."""
    return flaw.detail.endswith(".function: lacks name") and b'"name"' not in stream
