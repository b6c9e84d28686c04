import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_reference.dialects import chat, framing
from woollama_reference.dialects.chat.calls import CallAssembler
from woollama_reference.dialects.chat.messages import encode_for_provider
from woollama_reference.dialects.deltas import Deltas
from woollama_reference.dialects.framing import EVENT_END, LINE_END, Framer, events
from woollama_reference.errors import InferenceError
from woollama_reference.lm import CallDelta, GenParams, Text, ToolCall

quick = settings(derandomize=True, deadline=None)
endings = st.sampled_from([b"\n", b"\r\n", b"\r"])
lines = st.text(st.characters(codec="utf-8", exclude_characters="\r\n")).map(lambda text: f"x{text}".encode())


def cut(draw, whole):
    cuts = sorted(draw(st.sets(st.integers(0, len(whole)), max_size=12)) | {0, len(whole)})
    return [whole[start:end] for start, end in pairwise(cuts)]


@quick
@given(st.lists(st.lists(lines, min_size=1, max_size=3), max_size=5), endings, st.data())
def test_events_survive_any_spelling_and_any_cuts(sent, ending, data):
    stream = data.draw(st.sampled_from([b"", b"\xef\xbb\xbf"]))
    for event in sent:
        stream += data.draw(st.sampled_from([b"", b": wait\n", b": wait\n\n", b"id: 7\n", b"\n"]))
        stream += b"".join(data.draw(st.sampled_from([b"data: ", b"data:"])) + line + b"\n" for line in event)
        stream += b"\n"
    framer = Framer(EVENT_END)

    blocks = [framer.feed(piece) for piece in cut(data.draw, stream.replace(b"\n", ending))]

    assert [data for block in blocks for _, data in events(block)] == [b"\n".join(event) for event in sent]


@quick
@given(st.lists(lines, min_size=1), endings, st.data())
def test_lines_survive_any_cuts_and_a_missing_last_ending(sent, ending, data):
    framer = Framer(LINE_END)
    blocks = [*map(framer.feed, cut(data.draw, ending.join(sent))), framer.finish()]
    assert b"".join(blocks).splitlines() == sent


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_last_event_needs_no_blank_line(ending):
    framer = Framer(EVENT_END)
    assert framer.feed(b"data: a" + ending) + framer.finish() == b"data: a\n\n"


def test_an_event_keeps_its_name():
    assert list(events(b"event: error\ndata: a\n\ndata: b\n\n")) == [(b"error", b"a"), (b"", b"b")]


def test_the_size_limit_is_on_one_event_and_not_on_the_stream(monkeypatch):
    monkeypatch.setattr(framing, "MAX_EVENT_BYTES", 10)
    framer = Framer(EVENT_END)
    assert framer.feed(b"data: a\n\n" * 5 + b"data: ") == b"data: a\n\n" * 5
    with pytest.raises(InferenceError, match="limit"):
        framer.feed(b"endless")


arguments = st.dictionaries(st.text("a{}", max_size=3), st.text('a{}"é', max_size=6), max_size=3).map(
    json.dumps
)
calls = st.lists(st.tuples(st.sampled_from(["ab", "cd"]), arguments), min_size=1, max_size=3)
QUIRKS = {
    "by the book": lambda at, name, first: {"index": at, "id": first and f"c{at}", "name": first and name},
    "no id": lambda at, name, first: {"index": at, "name": first and name},
    "one id for all": lambda at, name, first: {"index": at, "id": "c", "name": first and name},
    "no index": lambda at, name, first: {"id": first and f"c{at}", "name": first and name},
    "index 0 for all": lambda at, name, first: {"index": 0, "id": first and f"c{at}", "name": first and name},
    "neither id nor index": lambda at, name, first: {"name": first and name},
    "everything repeated": lambda at, name, first: {"index": at, "id": f"c{at}", "name": name},
}


def fragments_of(draw, quirk, at, name, text):
    for number, piece in enumerate(cut(draw, text)):
        fields = QUIRKS[quirk](at, name, number == 0 or None)
        yield {**fields, "function": {"name": fields["name"], "arguments": piece}}


def assembled(fragments):
    """Join the fragments, and check that each call's live pieces come just before it and start it."""
    assembler, deltas = CallAssembler(), []
    for fragment in fragments:
        assembler.add([fragment])
        deltas += assembler.ready()
    joined, live = [], []
    for delta in [*deltas, *assembler.finish()]:
        if isinstance(delta, ToolCall):
            assert {(piece.id, piece.name) for piece in live} <= {(delta.id, delta.name)}
            assert delta.arguments.startswith("".join(piece.arguments for piece in live))
            joined.append(delta)
        live = [*live, delta] if isinstance(delta, CallDelta) else []
    assert live == []
    assert len({call.id for call in joined}) == len(joined)
    return [(call.name, call.arguments) for call in joined]


@quick
@given(arguments, st.sampled_from([[], ["{}"]]), st.integers(0, 2), st.data())
def test_a_call_that_is_said_again_is_one_call(text, placeholder, repeats, data):
    pieces = [*placeholder, *cut(data.draw, text), *[text] * repeats]
    fragments = [{"index": 0, "id": "c", "function": {"name": "f", "arguments": piece}} for piece in pieces]
    assert assembled(fragments) == [("f", text)]


def test_arguments_go_out_while_the_model_still_writes_them():
    assembler = CallAssembler()
    assembler.add([{"index": 0, "id": "c", "function": {"name": "f", "arguments": '{"x": '}}])
    assert list(assembler.ready()) == [CallDelta("c", "f", '{"x": ')]


@quick
@given(calls, st.sampled_from(list(QUIRKS)), st.data())
def test_calls_are_joined_whatever_a_providers_quirk(sent, quirk, data):
    fragments = [f for at, call in enumerate(sent) for f in fragments_of(data.draw, quirk, at, *call)]
    # The same id, name and arguments are one call that was sent twice.
    assert assembled(fragments) == (list(dict.fromkeys(sent)) if quirk == "one id for all" else sent)


@quick
@given(calls, st.sampled_from(["by the book", "no id", "everything repeated"]), st.data())
def test_indexed_calls_may_be_interleaved(sent, quirk, data):
    queues = [list(fragments_of(data.draw, quirk, at, *call)) for at, call in enumerate(sent)]
    order = data.draw(st.permutations([at for at, queue in enumerate(queues) for _ in queue]))
    assert assembled([queues[at].pop(0) for at in order]) == sent


def test_messages_come_back_from_the_neutral_form_as_they_went_in():
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{ }"}, "signature": "s"}
    parts = [
        {"type": "text", "text": "a"},
        {"type": "text", "text": "b", "cache_control": {"type": "ephemeral"}},
        {"type": "image_url", "image_url": {"url": "data:,x", "detail": "low"}},
        {"type": "file", "file": {"file_id": "f"}},
    ]
    messages = [
        {"role": "developer", "content": "d"},
        {"role": "user", "content": parts, "name": "n"},
        {"role": "assistant", "content": "", "tool_calls": [call], "reasoning_content": "r"},
        {"role": "tool", "content": "t", "tool_call_id": "c"},
    ]
    stored = list(map(chat.encode_message, chat.decode_messages(messages)))
    assert list(map(encode_for_provider, chat.decode_messages(stored))) == messages


VOCABULARY = """role user assistant tool content type text image_url url tool_calls tool_call_id id function
name arguments parameters options max_tokens n stream"""
WORDS = st.sampled_from(VOCABULARY.split())
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@quick
@given(st.dictionaries(WORDS, junk), st.sampled_from(["user", "assistant", "tool"]))
def test_junk_in_a_request_is_taken_or_refused_with_a_400(fields, role):
    decoders = [
        lambda: list(map(chat.encode_message, chat.decode_messages([{**fields, "role": role}]))),
        lambda: chat.decode_tools([{"type": "function", "function": fields}]),
        lambda: chat.decode_params(fields),
    ]
    refusals = []
    for decode in decoders:
        try:
            decode()
        except InferenceError as error:
            refusals.append((error.status, bool(error.payload["error"]["param"])))
    assert set(refusals) <= {(400, True)}


def test_text_in_the_middle_of_a_call_follows_the_call_and_keeps_its_order():
    def fragment(index, arguments):
        return {
            "tool_calls": [
                {"index": index, "id": f"c{index}", "function": {"name": "f", "arguments": arguments}}
            ]
        }

    sent = [fragment(0, '{"x"'), {"content": "a"}, fragment(0, ":1}"), fragment(1, "{}"), {"content": "b"}]
    chunks = [{"choices": [{"delta": delta, "finish_reason": "stop"}]} for delta in sent]
    reader = chat.DIALECT.reader(GenParams(detailed=True), True)

    for chunk in chunks:
        reader.read(b"", json.dumps(chunk).encode())
    deltas = reader.deltas.take()
    reader.finish()

    assert deltas == [CallDelta("c0", "f", '{"x"'), ToolCall("c0", "f", '{"x":1}'), Text("ab")]
    assert reader.deltas.take() == [ToolCall("c1", "f", "{}")]


def test_only_neighbouring_pieces_of_one_subject_are_joined_and_none_is_held_back():
    deltas = Deltas()
    for piece, subject in ("a", "reasoning"), ("b", "reasoning"), ("c", "answer"), ("{", ("1", "f")):
        deltas.add_piece(piece, subject)
    deltas.add_piece("}", ("1", "f"))
    deltas.add(ToolCall("1", "f", "{}"))
    deltas.add_piece("d")

    assert deltas.take() == [
        Text("ab", "reasoning"),
        Text("c"),
        CallDelta("1", "f", "{}"),
        ToolCall("1", "f", "{}"),
        Text("d"),
    ]
    deltas.add_piece("e")
    assert deltas.take() == [Text("e")]
    assert deltas.take() == []
