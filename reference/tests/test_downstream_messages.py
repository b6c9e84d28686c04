"""Whatever a tool server writes, the router reads it without raising and passes on only what is sound."""

import json

from hypothesis import example, given, settings
from hypothesis import strategies as st
from mcp_types import JSONRPCError, JSONRPCResponse
from mcp_types.methods import validate_server_result

from woollama_reference.downstream.results import checked_result, checked_tool
from woollama_reference.downstream.servers import as_text
from woollama_reference.downstream.stdio import _decode

quick = settings(derandomize=True, max_examples=150, deadline=None)
words = st.sampled_from(["type", "object", "properties", "required", "text", "uri", "a", ""])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
blocks = st.sampled_from(
    [
        {"type": "text", "text": "a"},
        {"type": "audio", "data": "QUJD", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "file:///a", "name": "a"},
        {"type": "resource", "resource": {"uri": "file:///a", "blob": "QUJD"}},
        {"type": "resource", "resource": {"uri": "file:///a", "text": "a"}},
    ]
)


@quick
@given(st.binary(max_size=20) | values.map(lambda value: json.dumps(value).encode()))
@example(b'{"id": true}')
def test_a_line_that_is_no_message_is_skipped(line):
    assert _decode(line) is None


@quick
@given(st.sampled_from(["result", "error", "neither"]), values | st.just({"a": "\ud83d"}))
def test_any_reply_to_a_call_ends_that_call(key, value):
    message = _decode(json.dumps({"jsonrpc": "2.0", "id": 7, key: value}).encode()).message

    assert isinstance(message, JSONRPCResponse | JSONRPCError)
    assert message.id == 7


@quick
@given(
    values | st.fixed_dictionaries({"name": words}, optional={"inputSchema": values, "outputSchema": values})
)
def test_a_tool_that_is_kept_suits_clients_of_both_eras(tool):
    page = {"tools": list(filter(None, [checked_tool(tool)])), "resultType": "complete"}

    for revision in "2025-11-25", "2026-07-28":
        validate_server_result("tools/list", revision, page | {"ttlMs": 0, "cacheScope": "private"})


@quick
@given(st.lists(blocks, max_size=3), values)
def test_every_sound_result_has_text_for_the_model(content, structured):
    text = as_text(checked_result({"content": content, "structuredContent": structured}))

    assert bool(text) == (bool(content) or structured is not None)
    assert "QUJD" not in text
