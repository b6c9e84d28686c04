"""Whatever a server or a client writes, the router reads it without raising and passes on what is sound.

The SDK's own types judge what is sound.
"""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp_types.methods import validate_server_result

from woollama_reference.downstream.servers import as_text
from woollama_reference.mcp_protocol import messages, shapes
from woollama_reference.mcp_protocol.headers import check_headers, headers_for, marked_arguments
from woollama_reference.mcp_protocol.lines import Lines
from woollama_reference.mcp_protocol.messages import EDGE, RpcError
from woollama_reference.mcp_protocol.revisions import LATEST_HANDSHAKE, STATELESS, TOOLS

quick = settings(derandomize=True, max_examples=100, deadline=None)
words = st.sampled_from(["type", "object", "properties", "required", "text", "uri", "a", "", "é\n"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
AUDIO = {"type": "audio", "data": "QUJD", "mimeType": "audio/wav"}
LINK = {"type": "resource_link", "uri": "file:///a", "name": "a"}
BLOB = {"type": "resource", "resource": {"uri": "file:///a", "blob": "QUJD"}}
blocks = st.lists(st.sampled_from([{"type": "text", "text": "a"}, AUDIO, LINK, BLOB]), max_size=3)


def relayed(revision, result):
    fields = messages.parse(json.dumps({"id": 1, "result": result}).encode()).result
    shapes.check_tool_result(fields)
    return json.loads(messages.encode(shapes.result_for(revision, "tools/call", fields)))


def with_property(schema):
    return {"type": "object", "properties": {"a": schema}}


@quick
@given(values, st.sampled_from([None, 2]))
def test_unread_params_are_written_unchanged_on_one_line(value, indent):
    sent = json.dumps({"id": 1, "method": "m", "params": {"arguments": value}}, indent=indent)

    line = messages.request(2, "m", messages.parse(sent.encode()).params)

    assert json.loads(line)["params"] == {"arguments": value}
    assert len(line.splitlines()) == 1


def test_text_that_is_not_utf8_is_refused_even_where_it_is_not_read():
    with pytest.raises(RpcError):
        messages.parse(b'{"id": 1, "method": "m", "params": {"a": "\xff"}}')


@quick
@given(st.fixed_dictionaries({"name": words}, optional={"inputSchema": values, "outputSchema": values}))
def test_a_tool_that_is_kept_suits_clients_of_both_eras(tool):
    kept = []
    with suppress(ValueError):
        kept.append(shapes.checked_entry(TOOLS, tool))

    for revision in LATEST_HANDSHAKE, STATELESS:
        page = {"tools": [shapes.tool_for(revision, each) for each in kept]}
        validate_server_result("tools/list", revision, shapes.result_for(revision, "tools/list", page))
    assert kept or len(tool) > 1


@quick
@given(blocks, values, st.sampled_from([LATEST_HANDSHAKE, STATELESS]))
def test_a_result_suits_its_client_and_has_text_for_a_model(content, structured, revision):
    result = relayed(revision, {"content": content, "structuredContent": structured})

    validate_server_result("tools/call", revision, result)
    assert result["content"] == content
    assert bool(as_text(result)) == (bool(content) or structured is not None)
    assert "QUJD" not in as_text(result)


@pytest.mark.parametrize(
    ("revision", "types"),
    [("2024-11-05", "text text"), ("2025-03-26", "audio text"), ("2025-06-18", "audio resource_link")],
)
def test_a_client_gets_only_the_blocks_of_its_revision(revision, types):
    content = relayed(revision, {"content": [AUDIO, LINK]})["content"]

    assert [block["type"] for block in content] == types.split()
    assert "file:///a" in str(content[1])


@quick
@given(st.text() | st.integers() | st.booleans() | st.just("=?base64?YQ==?="))
def test_a_header_matches_the_argument_that_it_repeats_and_no_other(value):
    tool = {"inputSchema": with_property({"type": "string", "x-mcp-header": "A"})}
    params = {"name": "é", "arguments": {"a": value}}

    headers = headers_for("tools/call", params, tool)

    assert all(text.isascii() and text.isprintable() for text in headers.values())
    check_headers(headers, "tools/call", params, tool)
    with pytest.raises(RpcError, match="mcp-param-a"):
        check_headers(headers, "tools/call", params | {"arguments": {"a": f"{value}x"}}, tool)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "number", "x-mcp-header": "A"},
        {"type": "string", "x-mcp-header": "a b"},
        {"type": "array", "items": {"type": "string", "x-mcp-header": "A"}},
        {"properties": {name: {"type": "string", "x-mcp-header": name} for name in "Aa"}},
    ],
)
def test_a_bad_header_mark_is_refused(schema):
    with pytest.raises(ValueError, match="x-mcp-header"):
        marked_arguments(with_property(schema))


@quick
@given(st.lists(st.lists(st.sampled_from([b"a", b"\n", b"bc"])).map(b"".join)))
def test_lines_do_not_depend_on_how_the_input_is_cut(pieces):
    lines = Lines(1000)

    assert [line for piece in pieces for line in lines.feed(piece)] == b"".join(pieces).split(b"\n")[:-1]


def test_a_line_over_the_limit_is_not_held_but_keeps_its_id():
    lines = Lines(1000)
    for piece in b'{"params": {"a": "', *[b"x" * 900] * 50, b'"}, "id": 7}':
        lines.feed(piece)

    [line] = lines.feed(b"\n")

    assert 1000 < len(line) <= 1001 + EDGE
    assert messages.guess_id(line) == 7
