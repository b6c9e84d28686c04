"""Turns with an unusual order or ending, and their token counts, whole and streamed."""

from dataclasses import replace

from woollama_fixtures import Refusal, Thought, call, says
from woollama_fixtures.quirks import QUIRKS
from woollama_fixtures.turns import Shares

from ...oracle.data import at
from ...routes import Route
from ...routes.traits import traits_of_turn
from .. import clause, configured, needs
from ..recipes import with_tools
from . import DIRECT, on
from .test_endings import events_of
from .test_odd_streams import PROMPT, gist
from .test_usage import COUNTED, PLACES, usage_in

pytestmark = needs("woollama.config", "extras.hardening")

TRANSLATED = [route for route in DIRECT if not route.may_relay]
ONE, TWO, LARGE = call("f", {"a": 1}), call("g", {"a": 2}), call("f", {"a": 2**64 + 1})
TURNS = {
    "only a thought": (says(Thought("hm"), finish="length"), "hm; length"),
    "a thought at the end": (says("a", Thought("hm", signature="s")), "hm a; stop"),
    "text after a call": (says(ONE, "a", TWO, "b"), "ab f(1) g(2); tool_calls"),
    "a call without arguments, then another": (says(call("f", fragments=[]), TWO), "f() g(2); tool_calls"),
    "a large number": (says(LARGE), f"f({2**64 + 1}); tool_calls"),
    "a limit after two calls": (says(ONE, TWO, finish="length"), "f(1) g(2); length"),
    "a filter after a call": (says("a", ONE, finish="content_filter"), "a f(1); content_filter"),
    "a filter before any text": (says(finish="content_filter"), "; content_filter"),
    "a refusal that is cut": (says("a", Refusal("No"), finish="length"), "aNo; length"),
}


@clause("FIT-29")
@on(TRANSLATED)
def test_each_shape_of_a_turn_arrives_with_its_ending(route):
    # A signature or a refusal's own place may be lacking in the client's dialect, but the words still arrive.
    turns = {name: row for name, row in TURNS.items() if route.route.can_deliver(traits_of_turn(row[0]))}
    wrong = {}
    for name, (turn, expected) in turns.items():
        for stream in False, True:
            outcome = route.play(turn, PROMPT, stream=stream).outcome
            told = "; ".join([gist(replace(outcome, text=outcome.text + outcome.refusal)), *outcome.finishes])
            if told != expected:
                wrong[name, stream] = told

    assert wrong == {}, "the client gets each part, and the provider's ending"


@clause("FIT-28")
@on([Route("messages", "responses"), Route("responses", "messages")])
def test_the_parts_of_a_turn_keep_their_order(route, provider):
    """Both dialects list a turn's parts, so a client shows them and sends them back in that order."""
    provider.always(says("a", Thought("hm", signature="s"), ONE, "b", TWO, Thought("so", signature="t")))
    names = {"message": "text", "reasoning": "thinking", "function_call": "tool_use"}

    for stream in False, True:
        reply = route.send(PROMPT, stream=stream)
        parts = reply.message["content"] if route.route.client == "messages" else reply.response["output"]
        kinds = " ".join(names.get(part["type"], part["type"]) for part in parts)
        assert kinds == "text thinking tool_use text tool_use thinking"


@clause("FIT-24")
@on([Route("messages", "chat"), Route("messages", "responses")])
def test_arguments_that_are_no_json_object_are_a_failure(route):
    route.prove()

    for arguments in "[1]", '"a"', '{"a": NaN}', '{"a": 1} x', r'{"a": "\ud83d"}':
        for stream in False, True:
            outcome = route.play(says(call("f", fragments=[arguments])), PROMPT, stream=stream).outcome
            assert outcome.failed, f"the client is told of a failure, for {arguments}"
            assert outcome.status in (200, 502), "the status does not blame the client"


def shares_in(reply, client):
    return tuple(at(usage_in(reply), place) or 0 for place in PLACES[client].values())


COUNTS = {
    "chat": {
        "deepseeks cache counts": (100, 0, 0),
        "cache writes": (0, 75, 0),
        **dict.fromkeys(["usage so far in each chunk", "usage in x groq"], (0, 0, 0)),
    },
    "messages": dict.fromkeys(["input counted only at the start", "the counts in a second delta"], (0, 0, 0)),
}
"""Other ways to report 300 tokens of input and 9 of output, each with the parts of those counts."""


@clause("USAGE-1")
@on([Route("responses", dialect) for dialect in COUNTS])
def test_counts_are_found_wherever_a_provider_puts_them(route, provider):
    dialect = route.route.provider
    for name, shares in COUNTS[dialect].items():
        quirk = QUIRKS[f"{dialect}: {name}"]
        provider.always(says("o", "k", usage=(300, 9)).with_quirks(quirk))
        for stream in [False, True] if quirk.in_whole_replies else [True]:
            reply = route.send(stream=stream)
            assert (reply.result.usage, shares_in(reply, "responses")) == ((300, 9, 309), shares), name


@clause("USAGE-1")
@on([Route(client, "chat", recipe=True) for client in PLACES])
@configured(with_tools)
def test_each_part_of_the_counts_is_summed_over_a_recipes_turns(route, provider, toolbox):
    first = replace(says(call("box.count_to", {"n": 1}), usage=(50, 20)), shares=Shares(1, 2, 3))

    for stream in False, True:
        provider.script(first, COUNTED)
        reply = route.post(
            route.body(replace(PROMPT, tools=(), stream=stream)) | {"model": "woollama/counter"}
        )
        assert reply.result.usage == (751, 322, 1073), "the counts are those of both turns"
        assert shares_in(reply, route.route.client) == (401, 132, 20), "so are their parts"


@clause("FIT-46")
@on([Route("chat", "messages"), Route("chat", "chat", recipe=True)])
def test_a_chat_stream_has_a_chunk_for_usage_only_if_it_asks(route, provider):
    provider.always(says("ok"))

    for options in None, {}, {"include_usage": False}:
        reply = route.post(route.body() | {"stream": True, "stream_options": options})
        assert reply.result.text == "ok", "the client gets the text"
        counts = [each for each in events_of(reply) if each.get("usage") and not each["choices"]]
        assert counts == [], "no chunk holds only the counts"
