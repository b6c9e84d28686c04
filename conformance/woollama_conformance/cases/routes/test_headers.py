"""The headers by which clients pace themselves, and by which a provider's support finds a request."""

from dataclasses import replace

from woollama_fixtures import refuses, says

from .. import clause, whole_and_streamed
from . import EACH_SIDE, RELAYS, on

OPENAIS = [
    "x-request-id",
    *(
        f"x-ratelimit-{measure}-{unit}"
        for measure in ("limit", "remaining", "reset")
        for unit in ("requests", "tokens")
    ),
]
ANTHROPICS = [
    "request-id",
    *(
        f"anthropic-ratelimit-{unit}-{measure}"
        for unit in ("requests", "tokens", "input-tokens", "output-tokens")
        for measure in ("limit", "remaining", "reset")
    ),
]
NAMES = {"chat": OPENAIS, "responses": OPENAIS, "messages": ANTHROPICS}


def headers_of(route):
    """Return the headers of the route's provider, each with a value of its own."""
    return {name: str(number) for number, name in enumerate(NAMES[route.route.provider], 101)}


def lost(headers, reply):
    return [name for name in headers if reply.headers.get(name) != headers[name]]


@clause("FIT-18")
@on([route for route in RELAYS if route.provider in NAMES])
@whole_and_streamed
def test_a_relayed_answer_keeps_each_header(route, provider, stream):
    headers = headers_of(route)
    provider.always(replace(says("ok"), headers=headers))

    assert lost(headers, route.send(stream=stream)) == [], "the client gets each header"


@clause("FIT-18")
@on([route for route in EACH_SIDE if route.provider in NAMES])
def test_an_error_keeps_each_header(route, provider):
    route.prove()
    headers = headers_of(route)
    provider.always(refuses(429, "slow down", headers))

    assert lost(headers, route.send()) == [], "the client gets each header"
