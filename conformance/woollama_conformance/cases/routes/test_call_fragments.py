"""Every combination of the ways in which a chat provider labels, cuts and repeats the fragments of a call."""

import json
from itertools import product

from woollama_fixtures import says
from woollama_fixtures.prompts import Message, Prompt, Tool

from ...routes import Route
from .. import clause, needs
from ..streams import event
from . import on

PROMPT = Prompt([Message.of("user", "hi")], [Tool(name, "Finds it.", {"type": "object"}) for name in "fg"])
CALLS = [("f", ["", '{"a": ', '{"b": 1}', "}"]), ("f", ['{"a": 2}']), ("g", ['{"a"', ": 3}"])]
"""Two neighbours have the same name, and a piece in the middle looks like whole arguments."""
EXPECTED = [(name, json.loads("".join(pieces))) for name, pieces in CALLS]
INDEXES = {"own": [0, 1, 2], "from_one": [1, 2, 3], "zero": [0, 0, 0], "none": [None] * 3}
LABELS = [(), ("id",), ("name",), ("id", "name")]


def fragment(index, id, name, arguments, labels):
    function = {"arguments": arguments} | ({"name": name} if "name" in labels else {})
    known = {"index": index, "id": id if "id" in labels else None, "function": function}
    return {key: value for key, value in known.items() if value is not None}


def turn(indexes, has_ids, later, repeat):
    """Write the calls with the labels `later` on further pieces, and `repeat` on all the arguments again."""
    fragments = []
    for number, (index, (name, pieces)) in enumerate(zip(indexes, CALLS, strict=True)):
        labelled = [(pieces[0], LABELS[-1]), *((piece, later) for piece in pieces[1:])]
        labelled += [] if repeat is None else [("".join(pieces), repeat)]
        fragments += [fragment(index, f"c{number}" if has_ids else None, name, *each) for each in labelled]
    return streaming(fragments)


def streaming(fragments):
    events = [event({"delta": {"tool_calls": [each]}}) for each in fragments]
    return says(*events, finish="tool_calls").styled(merged=True)


def is_clear(indexes, has_ids, later, repeat):
    """Say whether the stream has one reading. A repeat with a name and nothing else may be a new call."""
    if not has_ids:
        return "id" not in later and repeat in (None, ())
    return repeat != ("name",) or indexes[0] is not None


@clause("FIT-23")
@on([Route("messages", "chat")], "indexes", **INDEXES)
@needs("extras.recipes")
def test_each_call_arrives_once_however_it_is_labelled(route, indexes):
    streams = [each for each in product([True, False], LABELS, [None, *LABELS]) if is_clear(indexes, *each)]

    outcomes = {each: route.play(turn(indexes, *each), PROMPT, stream=True).outcome for each in streams}

    wrong = [
        f"{'with' if has_ids else 'without'} ids, pieces with {later}, repeats with {repeat}"
        for (has_ids, later, repeat), outcome in outcomes.items()
        if outcome.failed or [(each.name, each.arguments) for each in outcome.calls] != EXPECTED
    ]
    assert wrong == [], "each call arrives once, whole and in its place"


def sending(*rows):
    """Write one fragment for each row, which holds an index, a name and a piece of the arguments."""
    return [fragment(index, f"c{index}", name, piece, LABELS[-1]) for index, name, piece in rows]


@clause("FIT-24")
@on(
    [Route("messages", "chat"), Route("responses", "chat")],
    "fragments",
    another_name_midway=sending((0, "f", '{"a": '), (0, "g", "1}")),
    more_after_the_next_call=sending((0, "f", '{"a": 1}'), (1, "g", '{"a": '), (0, "f", "x"), (1, "g", "1}")),
)
@needs("extras.recipes")
def test_a_call_that_changes_after_it_was_sent_is_a_failure(route, fragments):
    route.prove()

    outcome = route.play(streaming(fragments), PROMPT, stream=True).outcome

    assert outcome.failed, "the client is told of a failure"
