"""Tests that the MCP wire checks accept every correct dialogue, and that each check can fail."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from woollama_conformance.wire import schema
from woollama_conformance.wire.mcp import HANDSHAKE, RESULTS, STATELESS, Dialogue

quick = settings(derandomize=True, max_examples=100, deadline=None)
scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=3)
keys = st.sampled_from(["jsonrpc", "id", "method", "params", "result", "error", "progress", "progressToken"])
junk = st.recursive(
    scalars | st.sampled_from(["2.0", "notifications/progress"]), lambda x: st.dictionaries(keys, x)
)

TEXT = {"type": "text", "text": "a"}
SAMPLES = {
    "initialize": {
        "protocolVersion": HANDSHAKE,
        "capabilities": {},
        "serverInfo": {"name": "a", "version": "1"},
    },
    "tools/list": {
        "tools": [{"name": "t", "inputSchema": {"type": "object"}, "annotations": {"title": "T"}}]
    },
    "tools/call": {
        "content": [
            TEXT,
            {"type": "image", "data": "QUJD", "mimeType": "image/png"},
            {"type": "resource_link", "uri": "file:///a", "name": "a"},
        ]
    },
    "prompts/list": {"prompts": [{"name": "p", "description": "d", "arguments": [{"name": "a"}]}]},
    "prompts/get": {"messages": [{"role": "user", "content": TEXT}]},
    "resources/list": {"resources": [{"uri": "file:///a", "name": "a", "mimeType": "text/plain"}]},
    "resources/templates/list": {"resourceTemplates": [{"uriTemplate": "file:///{a}", "name": "a"}]},
    "resources/read": {"contents": [{"uri": "file:///a", "text": "a"}, {"uri": "file:///b", "blob": "QUJD"}]},
    "completion/complete": {"completion": {"values": ["a"]}},
}


def request(id, method="tools/call"):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": {"_meta": {"progressToken": id}}}


def response(id, **members):
    return {"jsonrpc": "2.0", "id": id, **(members or {"result": {"content": []}})}


def progress(token, value):
    params = {"progressToken": token, "progress": value}
    return {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}


def clauses_broken(asked, messages, revision=HANDSHAKE):
    dialogue = Dialogue(revision)
    for message in asked:
        dialogue.sent(message)
    return {violation.clause for message in messages for violation in dialogue.received(message)}


@quick
@given(st.lists(st.sampled_from([0, 1, "1", "é"])))
def test_any_interleaving_of_progress_and_responses_is_sound(turns):
    messages = [progress(id, at) if id in turns[at + 1 :] else response(id) for at, id in enumerate(turns)]

    assert clauses_broken(map(request, set(turns)), messages) == set()


@quick
@given(st.lists(junk, max_size=3))
def test_junk_is_judged_and_never_raises(messages):
    broken = clauses_broken([request(1)], [*messages, {}])

    assert "MCP-1" in broken


@pytest.mark.parametrize(
    ("messages", "clause"),
    [
        ([response("1")], "MCP-1"),
        ([response(1), response(1)], "MCP-1"),
        ([response(1, result={"content": []}, error={"code": 1, "message": ""})], "MCP-1"),
        ([response(1, error={"code": "1", "message": ""})], "MCP-1"),
        ([response(1, result={})], "MCP-2"),
        ([progress("1", 1)], "MCP-27"),
        ([progress(1, 1), progress(1, 1)], "MCP-28"),
        ([response(1), progress(1, 1)], "MCP-27"),
        ([request("s1", "roots/list")], "RELAY-22"),
        ([response(1, result={"task": {}})], "MCP-2"),
    ],
)
def test_each_breach_names_its_clause(messages, clause):
    assert clauses_broken([request(1)], messages) == {clause}


def test_a_stateless_result_needs_its_type():
    assert clauses_broken([request(1)], [response(1)], STATELESS) == {"MCPX-1"}


def damaged(value):
    """Yield copies of a value in which one field, at any depth, is missing or has the wrong type."""
    if isinstance(value, dict):
        for key, field in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            yield from (value | {key: other} for other in [7, *damaged(field)])
    elif isinstance(value, list):
        yield from ([other] for item in value for other in damaged(item))


@pytest.mark.parametrize("method", SAMPLES)
def test_a_schema_refuses_what_the_sdk_refuses(method):
    def sdk_accepts(result):
        try:
            validate_server_result(method, HANDSHAKE, result)
        except ValidationError:
            return False
        return True

    results = [SAMPLES[method], *damaged(SAMPLES[method])]

    assert [r for r in results if sdk_accepts(r) == any(schema.flaws(RESULTS[method], r))] == []
