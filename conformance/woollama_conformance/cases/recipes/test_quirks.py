"""Cases on quirks that only a few providers have."""

from woollama_fixtures import call, calls, says
from woollama_fixtures.turns import offered_name

from .. import clause, configured, each
from ..messages import text_part
from ..streams import completion, event
from . import tool_results, with_tools

pytestmark = configured(with_tools)

MADE = {"index": 0, "id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}


def answer(message, **fields):
    return completion({"message": {"role": "assistant", **message}}, **fields)


def calling(function):
    return event({"delta": {"tool_calls": [{"index": 0, "id": "c1", "function": function}]}})


@clause("LOOP-32")
@each("between", a_ping=b"event: ping\ndata: alive\n\n", no_delta=event({"content_filter_results": {}}))
def test_an_event_that_says_nothing_is_passed_over(router, provider, between):
    provider.script(says("a", between, "b"))

    assert router.chat("woollama/plain", stream=True).text == "ab"


@clause("LOOP-39")
@each(
    "first, index",
    by_name=(call("box.ping", fragments=[""], id=None), "none"),
    by_arguments=(call("box.echo", {"x": 1}, id=None), "zero"),
)
def test_calls_with_no_id_and_no_index_of_their_own_stay_apart(router, provider, toolbox, first, index):
    provider.script(says(first, call("box.echo", {"x": 2}, id=None)).styled(call_index=index), says("ok"))

    router.chat("woollama/handy", stream=True)

    assert len(toolbox.calls) == 2, "both calls run"
    assert toolbox.calls.count(("echo", {"x": 2})) == 1, "the second has its own arguments"


@clause("LOOP-39")
def test_a_nested_object_under_a_repeated_header_is_no_new_call(router, provider, toolbox):
    pieces = ['{"a": ', '{"b": "}', '{"}}']
    provider.script(calls("box.echo", fragments=pieces).styled(call_header="every"), says("ok"))

    router.chat("woollama/handy", stream=True)

    assert toolbox.calls == [("echo", {"a": {"b": "}{"}})]


@clause("LOOP-40")
def test_a_link_in_a_result_reaches_the_model(router, provider, toolbox):
    toolbox.script("box.ping", {"content": [{"type": "resource_link", "uri": "memo://a", "name": "a"}]})
    provider.script(calls("box.ping"), says("ok"))

    router.chat("woollama/handy")

    assert "memo://a" in "".join(text for _, text in tool_results(provider)), "the model sees the address"


@clause("LOOP-44")
def test_an_event_named_error_is_a_failure(router, provider):
    provider.always(says("a", b'event: error\ndata: {"message": "E1"}\n\n', "b"))

    assert router.chat("woollama/plain", stream=True).ending == "failure"


@clause("LOOP-33")
@each(
    "broken",
    no_name=calling({"arguments": "{}"}),
    wrong_shape=calling("box.ping"),
    nan=call("box.echo", fragments=['{"x": NaN}']),
)
def test_an_unusable_call_fails_the_run_or_is_answered(router, provider, toolbox, broken):
    provider.script(says(broken, finish="tool_calls"), says("ok"))

    reply = router.chat("woollama/handy", stream=True)

    assert toolbox.calls == [], "no tool runs"
    assert reply.failed or len(tool_results(provider)) == 1, "the run fails, or the model is told"


@clause("LOOP-30")
@each(
    "field, value",
    text=("reasoning_content", "hm"),
    ollamas_text=("reasoning", "hm"),
    details=("reasoning_details", [{"data": "c2ln"}]),
)
def test_a_turns_reasoning_goes_back_to_the_provider(router, provider, field, value):
    provider.script(answer({field: value, "tool_calls": [MADE]}), says("ok"))

    assert router.chat("woollama/handy").text == "ok"
    assert provider.requests[1].json["messages"][-2].get(field) == value


@clause("LOOP-17")
def test_cached_and_reasoning_tokens_are_reported(router, provider):
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    usage |= {
        "prompt_tokens_details": {"cached_tokens": 5},
        "completion_tokens_details": {"reasoning_tokens": 2},
    }
    provider.script(answer({"content": "ok"}, usage=usage))

    reported = router.chat("woollama/plain").json["usage"]

    assert reported.get("prompt_tokens_details", {}).get("cached_tokens") == 5
    assert reported.get("completion_tokens_details", {}).get("reasoning_tokens") == 2


@clause("LOOP-41")
@each("word", max_tokens="max_tokens", model_length="model_length")
def test_another_word_for_the_token_limit_is_length(router, provider, word):
    provider.script(says("par", finish=word))

    assert router.chat("woollama/plain").finishes == ["length"]


@clause("LOOP-42")
def test_an_event_of_several_lines_may_be_cut_inside_each_crlf(router, provider):
    provider.script(says("ok").styled(multiline=True, newline="\r\n", cut=r"(?<=\{\r)"))

    assert router.chat("woollama/plain", stream=True).text == "ok"


@clause("LOOP-40")
def test_a_result_may_be_structured_content_alone(router, provider, toolbox):
    toolbox.script("box.ping", {"structuredContent": {"answer": 4711}})
    provider.script(calls("box.ping"), says("ok"))

    router.chat("woollama/handy")

    assert "4711" in "".join(text for _, text in tool_results(provider)), "the model sees the content"


@clause("LOOP-43")
def test_settings_that_ask_for_nothing_are_accepted(router, provider):
    provider.script(says("ok"))
    idle = {"n": 1, "logprobs": False, "modalities": ["text"], "function_call": "none"}

    assert router.chat("woollama/plain", **idle).text == "ok"


@clause("LOOP-30")
def test_reasoning_in_a_list_of_parts_is_read_and_goes_back(router, provider):
    parts = [{"type": "thinking", "thinking": [text_part("hm")]}, text_part("ok")]
    provider.script(answer({"content": parts, "tool_calls": [MADE]}), answer({"content": parts}))

    reply = router.chat("woollama/handy")

    assert reply.text == "ok", "the answer is the text part"
    assert reply.reasoning[-2:] == "hm", "the reasoning is the thinking part"
    assert provider.requests[1].json["messages"][-2]["content"] == parts


@clause("LOOP-39")
def test_fragments_that_only_their_ids_tell_apart_may_alternate(router, provider, toolbox):
    def piece(id, arguments, **function):
        return event(
            {"delta": {"tool_calls": [{"id": id, "function": {"arguments": arguments, **function}}]}}
        )

    def alternating(request):
        name = offered_name("box.echo", request.json["tools"])
        starts = [piece(id, '{"x": ', name=name) for id in "ab"]
        return says(*starts, piece("a", "1}"), piece("b", "2}"), finish="tool_calls")

    provider.script(alternating, says("ok"))

    router.chat("woollama/handy", stream=True)

    assert sorted(toolbox.calls, key=str) == [("echo", {"x": 1}), ("echo", {"x": 2})]


@clause("LOOP-37")
@each("arguments", cut_off='{"x": 1', a_list="[1]")
def test_the_model_may_mend_its_arguments(router, provider, toolbox, arguments):
    provider.script(calls("box.echo", fragments=[arguments]), calls("box.echo", {"x": 1}), says("ok"))

    assert router.chat("woollama/handy").text == "ok", "the run goes on"
    assert toolbox.calls == [("echo", {"x": 1})], "only the corrected call runs"
