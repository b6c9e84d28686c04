import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_conformance.wire import responses
from woollama_conformance.wire.sse import Event

quick = settings(derandomize=True, deadline=None, database=None, max_examples=40)
deltas = st.lists(st.text(min_size=1, max_size=3), min_size=1, max_size=3)
outputs = st.lists(st.tuples(st.sampled_from(["message", "function_call"]), deltas), min_size=1, max_size=3)
HEAD = {"id": "r", "object": "response", "created_at": 1, "model": "m", "tools": []}
HEAD |= {"tool_choice": "auto", "parallel_tool_calls": True}


def message(place, pieces):
    item = {"id": place["item_id"], "type": "message", "role": "assistant", "status": "completed"}
    part = {"type": "output_text", "text": "".join(pieces), "annotations": []}
    place = place | {"content_index": 0, "logprobs": []}
    steps = [
        ("content_part.added", place | {"part": part | {"text": ""}}),
        *(("output_text.delta", place | {"delta": piece}) for piece in pieces),
        ("output_text.done", place | {"text": part["text"]}),
        ("content_part.done", place | {"part": part}),
    ]
    return item | {"content": []}, steps, item | {"content": [part]}


def function_call(place, pieces):
    item = {"id": place["item_id"], "type": "function_call", "call_id": "c", "name": "f", "arguments": ""}
    whole = {"arguments": "".join(pieces)}
    steps = [("function_call_arguments.delta", place | {"delta": piece}) for piece in pieces]
    return item, [*steps, ("function_call_arguments.done", place | whole)], item | whole


def healthy(output):
    steps, done = [("created", {"response": HEAD | {"output": []}})], []
    for index, (kind, pieces) in enumerate(output):
        at = {"output_index": index}
        make = message if kind == "message" else function_call
        first, between, last = make(at | {"item_id": f"i{index}"}, pieces)
        steps += [
            ("output_item.added", at | {"item": first}),
            *between,
            ("output_item.done", at | {"item": last}),
        ]
        done.append(last)
    steps.append(("completed", {"response": HEAD | {"output": done, "status": "completed"}}))
    events = [
        {"type": f"response.{step}", "sequence_number": n, **rest} for n, (step, rest) in enumerate(steps)
    ]
    return json.loads(json.dumps(events))


def broken(events, aborted=False, name=""):
    return {flaw.clause for flaw in responses.check([Event(json.dumps(e), name) for e in events], aborted)}


@quick
@given(outputs, st.data())
def test_a_healthy_stream_passes_and_its_beginning_passes_only_if_cut(output, data):
    events = healthy(output)
    beginning = events[: data.draw(st.integers(0, len(events) - 1))]

    assert broken(events) == broken(beginning, aborted=True) == set()
    assert broken(beginning) == {responses.ENDING}
    assert broken([*beginning, {"type": "error", "message": "no", "sequence_number": 999}]) == set()


@quick
@given(outputs, st.data())
def test_no_event_can_be_lost_or_repeated_unnoticed(output, data):
    events = healthy(output)
    at = data.draw(st.integers(0, len(events) - 1))

    assert broken(events[: at + 1] + events[at:]) != set()
    if "arguments" not in events[at]["type"]:  # A call may come whole.
        assert broken(events[:at] + events[at + 1 :]) != set()


@quick
@given(outputs, st.data())
def test_any_field_may_hold_anything_without_crashing_the_checker(output, data):
    events = healthy(output)
    node = data.draw(st.sampled_from(events))
    while isinstance(node[key := data.draw(st.sampled_from(sorted(node)))], dict) and data.draw(
        st.booleans()
    ):
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, 7, "x", [], [7], {}, [{}]]))

    assert broken(events) <= {f"RESP-{number}" for number in range(2, 8)}


@pytest.mark.parametrize(
    ("clause", "spoil"),
    [
        (responses.SHAPE, lambda e: e[3].pop("logprobs")),
        (responses.ORDER, lambda e: e[0]["response"].update(output=[e[1]["item"]])),
        (responses.NUMBERS, lambda e: e[3].pop("sequence_number")),
        (responses.NUMBERS, lambda e: e[3].update(sequence_number=2)),
        (responses.IDS, lambda e: e[3].update(item_id="other")),
        (responses.IDS, lambda e: e[-1]["response"].update(id="other")),
        (responses.IDS, lambda e: e[-1]["response"]["output"][0].update(id="other")),
        (responses.ENDING, lambda e: e[-1]["response"].update(status="failed")),
        (responses.ENDING, lambda e: e.insert(4, {"error": {"message": "no"}})),
        (responses.AGREEMENT, lambda e: e[3].update(delta="other")),
        (responses.AGREEMENT, lambda e: e[-1]["response"]["output"][0].update(content=[])),
    ],
)
def test_one_defect_breaks_one_clause(clause, spoil):
    spoil(events := healthy([("message", ["a"])]))

    assert broken(events) == {clause}


def test_an_event_named_for_another_type_is_noticed():
    assert broken(healthy([("message", ["a"])]), name="response.created") == {responses.SHAPE}
