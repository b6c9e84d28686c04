"""Token counts that have parts. Each dialect adds the parts up in its own way."""

from dataclasses import asdict, replace

from woollama_fixtures import says
from woollama_fixtures.turns import Shares

from ...oracle.data import at
from ...routes.properties import usage_arrives
from .. import clause, whole_and_streamed
from . import EVERY_ROUTE, on

SHARES = Shares(cache_read=400, cache_written=130, reasoning=17)
COUNTED = replace(says("ok", usage=(701, 302)), shares=SHARES)
PLACES = {
    "chat": {
        "cache_read": ["prompt_tokens_details", "cached_tokens"],
        "cache_written": ["prompt_tokens_details", "cache_write_tokens"],
        "reasoning": ["completion_tokens_details", "reasoning_tokens"],
    },
    "responses": {
        "cache_read": ["input_tokens_details", "cached_tokens"],
        "cache_written": ["input_tokens_details", "cache_write_tokens"],
        "reasoning": ["output_tokens_details", "reasoning_tokens"],
    },
    "messages": {
        "cache_read": ["cache_read_input_tokens"],
        "cache_written": ["cache_creation_input_tokens"],
        "reasoning": ["output_tokens_details", "thinking_tokens"],
    },
}
WITH_SHARES = [route for route in EVERY_ROUTE if {route.client, route.provider} <= PLACES.keys()]


def usage_in(reply):
    """Return a reply's counts. In a stream, a later count replaces an earlier one."""
    usage = {}
    for body in [event.json for event in reply.events] if reply.streamed else [reply.json]:
        for place in ["usage"], ["message", "usage"], ["response", "usage"]:
            usage |= {name: count for name, count in (at(body, place) or {}).items() if count is not None}
    return usage


@clause("CHAT-11")
@on(WITH_SHARES, about=["usage"])
@whole_and_streamed
def test_each_token_is_counted_once(route, stream):
    route.ask_for_usage()

    usage_arrives(route.play(COUNTED, stream=stream))


@clause("USAGE-1")
@on(WITH_SHARES, about=["usage"])
def test_the_parts_of_the_counts_arrive(route, provider):
    route.ask_for_usage()
    provider.always(COUNTED)

    for stream in False, True:
        usage = usage_in(route.send(stream=stream))

        shares = {name: at(usage, place) for name, place in PLACES[route.route.client].items()}
        assert shares == asdict(SHARES), "each part has the provider's count"
