"""The requests that a gateway builds for Anthropic, and how it reads the answers."""

from dataclasses import replace

from woollama_fixtures import END, call, refuses, says
from woollama_fixtures.http import SSE, Response
from woollama_fixtures.prompts import JsonOutput, Message, Prompt, Text, ToolCall, ToolResult

from ...routes.properties import answer_of, error_status_arrives, says_in_its_error
from .. import clause, needs, whole_and_streamed
from ..messages import HI, text_part, tool_round
from ..routes import on
from ..routes.prompts import WEATHER, asking
from . import FROM_OTHERS, RELAYED, TO_MESSAGES, event, post, written_out

FROM_CHAT = [route for route in FROM_OTHERS if route.client == "chat"]
WITH_CACHE = {"input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15}
OK = text_part("ok")


def with_calls(*turns):
    """Build a history with a turn of calls for each list of ids. Each result repeats its call's argument."""
    messages = [Message.of("user", "a")]
    for turn, ids in enumerate(turns):
        made = [ToolCall(id, "weather", {"city": f"{turn}.{at}"}) for at, id in enumerate(ids)]
        messages.append(Message("assistant", made))
        messages += [Message.of("tool", ToolResult(id, [Text(asked["city"])])) for id, _, asked in made]
    return Prompt(messages, [WEATHER])


def results_match_their_calls(trip):
    answer_of(trip)
    parts = [part for _, part in trip.received[-1].parts]
    asked = {part.id: [Text(part.arguments["city"])] for part in parts if isinstance(part, ToolCall)}
    answered = {part.call_id: part.parts for part in parts if isinstance(part, ToolResult)}
    assert answered == asked, "each result stays with its call"
    assert len(asked) == sum(m.role == "tool" for m in trip.prompt.messages), "every call reaches the model"


FOREIGN_IDS = {
    "with_punctuation": with_calls(["functions.weather:0"]),
    "alike_but_for_punctuation": with_calls(["a.1", "a:1"]),
    "the_same_in_each_turn": with_calls(["call_0"], ["call_0"]),
}


@clause("ANTH-1")
@on(FROM_OTHERS, "prompt", **FOREIGN_IDS)
def test_another_providers_call_ids_are_made_acceptable(route, prompt):
    results_match_their_calls(route.play(prompt=prompt))


@clause("ANTH-2")
@on(RELAYED, "prompt", **FOREIGN_IDS)
def test_a_messages_client_may_bring_another_providers_ids(route, prompt):
    results_match_their_calls(route.play(prompt=prompt))


@clause("ANTH-3")
@on(
    FROM_CHAT,
    "history",
    empty_text_beside_a_call=tool_round("weather", "{}", "rain", saying=""),
    an_empty_result=tool_round("weather", "{}", ""),
    no_arguments=tool_round("weather", "", "rain"),
    unsigned_reasoning=[{"role": "assistant", "content": "b", "reasoning_content": "hm"}, *HI],
)
def test_a_sound_chat_history_is_accepted(route, provider, history):
    provider.script(says("ok"))

    reply = route.post(route.body(asking([WEATHER])) | {"messages": [*HI, *history]})

    assert reply.result.error is None, "the provider accepts the request"
    assert reply.result.text == "ok", "the client gets the answer"


@clause("ANTH-4")
@on(FROM_CHAT)
def test_a_call_that_the_client_writes_twice_goes_once(route, provider):
    provider.script(says("ok"))
    use = {"type": "tool_use", "id": "c1", "name": "weather", "input": {}}

    reply = post(route, messages=[*HI, *tool_round("weather", "{}", "rain", saying=[use])])

    if provider.requests or not reply.refuses("tool_use"):
        made = [part.name for _, part in provider.prompt.parts if isinstance(part, ToolCall)]
        assert made == ["weather"], "the model is shown one call"


@clause("ANTH-5")
@on(
    FROM_OTHERS,
    "answer",
    at_the_start=written_out(OK, usage=WITH_CACHE | {"output_tokens": 1}),
    at_the_end=written_out(
        OK, usage={"input_tokens": 0, "output_tokens": 0}, late_usage=WITH_CACHE | {"output_tokens": 3}
    ),
    at_both=written_out(
        OK, usage=WITH_CACHE | {"output_tokens": 1}, late_usage=WITH_CACHE | {"output_tokens": 3}
    ),
)
@whole_and_streamed
def test_cached_tokens_are_part_of_the_input(route, answer, stream):
    assert answer_of(route.play(answer, stream=stream)).usage == (100, 3, 103), "the input counts add up"


@clause("ANTH-6")
@on(FROM_OTHERS)
def test_the_client_learns_how_much_came_from_the_cache(route, provider):
    provider.script(written_out(OK, usage=WITH_CACHE | {"output_tokens": 1}))

    usage = route.send().json["usage"]

    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    assert details.get("cached_tokens") == 80, "the cached tokens are those that were read"
    assert details.get("cache_write_tokens", 15) == 15, "a count of cache writes is the provider's"


@clause("ANTH-7")
@on(FROM_OTHERS, "model", with_a_budget="claude-haiku-4-5", adaptive="claude-opus-5")
@needs("woollama.config")
def test_an_effort_becomes_the_thinking_that_the_model_takes(route, router, provider, model):
    provider.script(says("ok"))

    route.post(route.body(asking(reasoning_effort="low")) | {"model": router.model("messages", model)})

    assert provider.prompt.settings.reasoning_effort == "low", "the model thinks a little"


@clause("ANTH-8")
@on(FROM_OTHERS)
def test_an_output_schema_is_closed_for_anthropic(route):
    inner = {"type": "object", "properties": {"city": {"type": "string"}}}
    schema = {"type": "object", "properties": {"places": {"type": "array", "items": inner}}}

    assert answer_of(route.play(says("{}"), asking(output=JsonOutput(schema)))).text == "{}", "it is answered"


@clause("ANTH-9")
@on(FROM_OTHERS)
@needs("woollama.config")
def test_a_tool_loop_uses_the_cache(route, provider):
    answer_of(route.play(prompt=with_calls(["c1"])))

    assert b'"cache_control"' in provider.request.body, "the request has a cache mark"


@clause("CHAT-10")
@on(
    FROM_OTHERS,
    "ending",
    stop_sequence=("stop_sequence", "stop"),
    a_full_context=("model_context_window_exceeded", "length"),
)
@whole_and_streamed
def test_anthropics_stop_reasons_are_translated(route, ending, stream):
    reason, finish = ending

    outcome = answer_of(route.play(written_out(OK, reason=reason), stream=stream))

    assert outcome.finishes == [finish], "the finish reason means the same"


@clause("CHAT-10")
@on(FROM_OTHERS, "reason", paused="pause_turn", schema_failed="schema_enforcement_failed")
@whole_and_streamed
def test_an_unfinished_turn_does_not_look_complete(route, reason, stream):
    route.prove()

    outcome = route.play(written_out(OK, reason=reason), stream=stream).outcome

    assert "stop" not in outcome.finishes, "the answer does not end as a whole one does"


@clause("CHAT-10")
@on(FROM_OTHERS)
def test_a_call_that_the_limit_cut_ends_in_length(route):
    turn = says("Let me see.", call("weather", fragments=['{"city": "Os']), finish="length")

    outcome = answer_of(route.play(turn, asking([WEATHER]), stream=True))

    assert outcome.finishes == ["length"], "the client learns that the call was cut short"


@clause("CHAT-12")
@on(TO_MESSAGES)
@whole_and_streamed
def test_a_call_without_any_delta_has_no_arguments(route, stream):
    use = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}
    tool = replace(WEATHER, parameters={"type": "object", "properties": {}})

    outcome = answer_of(route.play(written_out(use, reason="tool_use"), asking([tool]), stream=stream))

    assert outcome.calls == [("toolu_1", "weather", {})], "the arguments are an empty object"


@clause("CHAT-16")
@on(TO_MESSAGES, "between", pings=event("ping"), an_unknown_event=event("event_of_the_future", text="no"))
def test_pings_and_unknown_events_are_passed_over(route, between):
    outcome = answer_of(route.play(written_out(OK, text_part("!"), between=between), stream=True))

    assert outcome.text == "ok!", "the client gets the text, and nothing else"


@clause("ERR-4")
@on(TO_MESSAGES)
def test_an_overloaded_anthropic_is_a_server_error(route):
    route.prove()

    trip = route.play(refuses(529, "Overloaded"))

    error_status_arrives(trip)
    says_in_its_error(trip.outcome, "Overloaded")


@clause("ERR-16")
@on(TO_MESSAGES)
def test_an_error_as_the_first_event_keeps_its_message(route):
    route.prove()
    overloaded = event("error", error={"type": "overloaded_error", "message": "Overloaded"})

    says_in_its_error(route.play(Response([overloaded, END], headers=SSE), stream=True).outcome, "Overloaded")
