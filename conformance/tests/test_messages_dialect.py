"""The fake refuses what each of Anthropic's rules is about, and the wire checks see each flaw of a stream."""

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from woollama_conformance.wire import messages, sse
from woollama_fixtures import Thought, call, says
from woollama_fixtures.dialects.messages import RULES, render
from woollama_fixtures.dialects.messages.rules import FIELDS
from woollama_fixtures.dialects.messages.signatures import sign

HI = {"role": "user", "content": "hi"}
SOUND = {"model": "m", "max_tokens": 2000, "messages": [HI]}
USE = {"type": "tool_use", "id": "a", "name": "f", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a"}
TEXT = {"type": "text", "text": "t"}
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 1024}}


def turns(said, answered=(TEXT,)):
    return {
        "messages": [HI, {"role": "assistant", "content": said}, {"role": "user", "content": [*answered]}]
    }


BREACHES = {
    "fields_are_known": {"context_management": {}},
    "required_fields_are_given": {"max_tokens": None},
    "settings_are_in_range": {"temperature": 1.5},
    "stop_sequences_are_not_blank": {"stop_sequences": ["\n"]},
    "messages_are_well_formed": {"messages": [HI | {"role": "tool"}]},
    "blocks_are_well_formed": turns([USE | {"input": "{}"}], [RESULT]),
    "nothing_is_empty": turns([TEXT | {"text": ""}]),
    "call_ids_are_plain_and_unique": turns([USE, USE], [RESULT, RESULT]),
    "results_come_first_in_the_next_turn": turns([USE], [TEXT, RESULT]),
    "system_messages_follow_the_user": {"messages": [HI | {"role": "system"}, HI]},
    "tools_are_well_defined": {"tools": [{"name": "f", "input_schema": {"type": "object", "anyOf": []}}]},
    "thinking_is_signed": turns([{"type": "thinking", "thinking": "edited", "signature": sign("first")}]),
    "a_tool_loop_keeps_its_thinking": turns([USE], [RESULT]) | BUDGET,
    "thinking_suits_the_model": {"model": "claude-opus-5"} | BUDGET,
    "sampling_suits_the_model": {"model": "claude-opus-4-7", "temperature": 0},
    "newer_models_take_no_prefill": {
        "model": "claude-opus-4-6",
        "messages": [HI, HI | {"role": "assistant"}],
    },
    "cache_marks_are_few_and_ordered": {"system": [TEXT | {"cache_control": {"type": "ephemeral"}}] * 5},
    "output_schemas_are_closed": {
        "output_config": {"format": {"type": "json_schema", "schema": {"type": "object"}}}
    },
}


def first_broken(body, headers):
    return next((rule.name for rule in RULES if next(rule.complaints(body, headers), None)), None)


@pytest.mark.parametrize("name", [rule.name for rule in RULES])
def test_each_rule_refuses_its_own_breach(name):
    version = {"anthropic-version": "2023-06-01"}
    headers = {} if name == "the_version_is_named" else version

    assert first_broken(SOUND, version) is None
    assert first_broken(SOUND | BREACHES.get(name, {}), headers) == name


def test_the_fake_knows_every_field_that_the_sdk_sends():
    sent_as_headers = {"user_profile_id", "workspace_id"}

    assert set(MessageCreateParamsStreaming.__annotations__) - sent_as_headers <= FIELDS


def test_a_stream_cannot_lose_or_repeat_an_event_that_gives_it_structure():
    turn = says(Thought("hm"), "a", call("f", id="c1"))
    events = sse.parse(b"".join(render(turn, {"model": "m", "stream": True}).body))
    assert list(messages.check(events, aborted=False)) == []

    for at, event in enumerate(events):
        if event.name not in ("ping", "content_block_delta"):
            assert list(messages.check(events[:at] + events[at + 1 :], aborted=False)), event
        if event.name not in ("ping", "content_block_delta", "message_delta"):
            assert list(messages.check(events[: at + 1] + events[at:], aborted=False)), event
