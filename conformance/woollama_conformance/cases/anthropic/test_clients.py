"""What a Messages client sends, and what it must get back."""

from woollama_fixtures import Refusal, Thought, call, calls, says
from woollama_fixtures.prompts import ToolResult

from .. import clause, needs, whole_and_streamed
from ..messages import HI, assistant, system, text_part, user
from ..routes import on
from ..routes.prompts import CITY, WEATHER, asking
from ..streams import completion
from . import FROM_MESSAGES, RELAYED, TO_CHAT, TO_OTHERS, post

CACHED = {"cache_control": {"type": "ephemeral"}}
TOOL = {"name": "weather", "input_schema": CITY}
USE = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Oslo"}}
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "no such city"}
REMOVAL = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "weather"}}


@clause("MSG-1")
@on([*TO_CHAT, *RELAYED])
@whole_and_streamed
def test_a_message(route, provider, stream, golden):
    provider.script(says("Let me ", "check.", call("weather", {"city": "Malmö"}), call("weather")))

    assert route.send(asking([WEATHER]), stream=stream).transcript == golden


@clause("MSG-3")
@on(FROM_MESSAGES)
def test_a_stream_that_begins_with_reasoning_starts_once(route, provider):
    provider.script(says(Thought("hm"), "ok"))

    events = [event.name for event in route.send(stream=True).events if event.name != "ping"]

    assert [events[0], events[-1]] == ["message_start", "message_stop"], "the stream starts and stops"


@clause("MSG-4")
@on(FROM_MESSAGES)
def test_each_change_of_kind_has_a_new_block(route, provider):
    made = [call("weather", fragments=['{"city":', f'"{city}"}}']) for city in ("Oslo", "Rome")]
    provider.script(says(Thought("hm"), "a", Thought("so"), "b", *made))

    result = route.send(asking([WEATHER]), stream=True).result

    assert result.text == "ab", "the text blocks hold the text, and no reasoning"
    assert [each.arguments["city"] for each in result.calls] == ["Oslo", "Rome"], "each call has its block"


@clause("MSG-8")
@on(TO_OTHERS, "later", last=[], among_the_turns=[assistant("b"), user("c")])
def test_a_system_message_among_the_turns_reaches_the_model(route, provider, later):
    provider.enforce("one_leading_system_message")
    provider.script(says("ok"))

    reply = post(route, system="Be brief.", messages=[user("a"), system("Rhyme."), *later])

    assert reply.result.error is None, "the request is served"
    shown = " ".join(text for _, text in provider.prompt.texts)
    assert [text for text in ("Be brief.", "Rhyme.") if text not in shown] == [], "no instruction is lost"


@clause("MSG-9")
@on(TO_CHAT)
@whole_and_streamed
def test_cached_tokens_are_counted_once(route, provider, stream):
    usage = {"prompt_tokens": 100, "completion_tokens": 3, "total_tokens": 103}
    cached = {"prompt_tokens_details": {"cached_tokens": 80}}
    provider.script(completion({"message": assistant("ok")}, usage=usage | cached))

    assert route.send(stream=stream).result.usage == (100, 3, 103), "the three input counts add up to 100"


@clause("MSG-10")
@on(TO_CHAT)
@whole_and_streamed
def test_calls_end_in_tool_use_whatever_the_provider_says(route, provider, stream):
    provider.script(says(call("weather", {"city": "Oslo"}), finish="stop"))

    message = route.send(asking([WEATHER]), stream=stream).message

    assert message.get("stop_reason") == "tool_use", "the stop reason tells the client to run the call"


@clause("MSG-11")
@on(TO_OTHERS)
def test_the_model_can_tell_a_failed_call(route, provider):
    provider.always(says("ok"))

    for result in RESULT, RESULT | {"is_error": True}:
        post(route, messages=[*HI, assistant([USE]), user([result])], tools=[TOOL])

    results = {repr(part) for p in provider.prompts for _, part in p.parts if isinstance(part, ToolResult)}
    assert len(results) == 2, "the failed result and the sound one look different to the model"


@clause("MSG-12")
@on(
    TO_OTHERS,
    "history",
    redacted_thinking=[assistant([{"type": "redacted_thinking", "data": "QUJD"}, text_part("b")])],
    unsigned_thinking=[assistant([{"type": "thinking", "thinking": "hm", "signature": ""}, text_part("b")])],
    a_server_tool=[assistant([USE | {"type": "server_tool_use", "name": "web_search"}, text_part("b")])],
    a_new_type=[assistant([{"type": "block_of_the_future"}, text_part("b")])],
    a_change_of_tools=[system([text_part("Rhyme."), REMOVAL]), assistant("b")],
)
def test_an_unusual_block_does_not_end_the_session(route, provider, history):
    provider.script(says("ok"))

    reply = post(route, messages=[user("a"), *history, user("c")])

    assert reply.result.error is None, "the request is served"
    assert provider.prompt.texts[-1] == ("user", "c"), "the model gets the new question"


@clause("MSG-13")
@on(FROM_MESSAGES)
def test_cache_marks_and_metadata_are_accepted(route, provider):
    provider.script(says("ok"))
    marked = {"system": [text_part("s") | CACHED], "messages": [user([text_part("a") | CACHED])]}

    reply = post(route, **marked, tools=[TOOL | CACHED], metadata={"user_id": "u" * 176})

    assert reply.result.error is None, "the request is served"
    assert provider.prompt.texts == [("system", "s"), ("user", "a")], "the model gets the marked text"


@clause("MSG-14")
@on(TO_CHAT)
@whole_and_streamed
def test_broken_arguments_do_not_become_a_sound_call(route, provider, stream):
    route.prove()
    provider.always(calls("weather", fragments=['{"city": "Os']))

    result = route.send(asking([WEATHER]), stream=stream).result

    sound = [made.arguments for made in result.calls if isinstance(made.arguments, dict)]
    assert sound == [], "the client gets no call with arguments that the model did not give"


@clause("MSG-15")
@on(
    RELAYED,
    "fields",
    cache_marks={"system": [text_part("s") | {"cache_control": {"type": "ephemeral", "ttl": "1h"}}]},
    thinking={"thinking": {"type": "enabled", "budget_tokens": 2000}},
    a_server_tool={"tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": 2}]},
    a_beta_field={"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}},
)
def test_anthropics_own_fields_reach_anthropic(route, provider, fields):
    provider.script(says("ok"))
    beta = "context-management-2025-06-27"

    reply = route.post(route.body() | fields, headers={"anthropic-beta": beta})

    if provider.requests or not reply.refuses(*fields):
        assert reply.result.error is None, "the provider accepts the request"
        received = {name: provider.request.json.get(name) for name in fields}
        for tool in received.get("tools") or []:
            tool.pop("cache_control", None)  # A gateway may turn caching on by itself.
        assert received == fields, "the field is unchanged"


@clause("CHAT-23")
@on([route for route in TO_OTHERS if route.provider != "ollama"])
@whole_and_streamed
def test_a_refusal_has_its_stop_reason(route, provider, stream):
    provider.script(says(Refusal("I will not.")))

    assert route.send(stream=stream).message.get("stop_reason") == "refusal", "the stop reason says so"


@clause("CHAT-7")
@on(FROM_MESSAGES)
def test_a_document_reaches_the_model_or_is_refused(route, provider):
    provider.script(says("ok"))
    source = {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0xLjQK"}

    reply = post(route, messages=[user([{"type": "document", "source": source}, text_part("Read it.")])])

    if not reply.refuses("document", "file", control=route.body()):
        assert source["data"].encode() in provider.request.body, "the provider gets the document"


@clause("CHAT-18")
@on([*TO_CHAT, *RELAYED])
@needs("provider.key")
def test_the_clients_x_api_key_stays(route, router, provider):
    provider.script(says("ok"))

    route.send(headers={"x-api-key": router.client_key})

    headers = provider.request.headers
    assert [name for name in headers if router.client_key in headers[name]] == [], "the client's key stays"
