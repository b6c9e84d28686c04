import json

from woollama_fixtures import INSIDE_CHARACTERS, STALL, Gate, call, calls, says
from woollama_fixtures.toolbox import RpcError, Toolbox

from ...target import Config, recipe
from .. import clause, configured, each, whole_and_streamed
from ..mcp import IMAGE, block
from ..tools import tool_timeout
from . import tool_results, with_tools

pytestmark = configured(with_tools)

SPLIT = [call("box.echo", fragments=['{"x":', f"{x}}}"]) for x in (1, 2)]


def echoed(toolbox):
    """Return the tool calls in sorted order, because a router may start them in any order."""
    return sorted(toolbox.calls, key=str)


@clause("LOOP-6")
@whole_and_streamed
def test_a_call_runs_and_its_result_goes_back(router, provider, toolbox, stream):
    provider.script(says("Let me count.", call("box.count_to", {"n": 3}, id="call_a")), says("Done."))

    reply = router.chat("woollama/counter", stream=stream)

    assert toolbox.calls == [("count_to", {"n": 3})]
    assert tool_results(provider) == [("call_a", "counted to 3")]
    assert reply.text.endswith("Done.")


@clause("LOOP-6")
@whole_and_streamed
def test_the_model_sees_its_own_call_before_the_result(router, provider, stream):
    provider.script(says("Let me count.", call("box.count_to", {"n": 3}, id="call_a")), says("Done."))

    router.chat("woollama/counter", stream=stream)

    provider.wait_for_requests(2)
    name = provider.requests[0].json["tools"][0]["function"]["name"]
    turn = provider.requests[1].json["messages"][-2]
    made = [
        (c["id"], c["type"], c["function"]["name"], json.loads(c["function"]["arguments"]))
        for c in turn["tool_calls"]
    ]
    assert turn["role"] == "assistant", "the turn is the assistant's"
    assert turn["content"] == "Let me count.", "it keeps its text"
    assert made == [("call_a", "function", name, {"n": 3})]


@clause("LOOP-6")
def test_arguments_reach_the_tool_unchanged(router, provider, toolbox):
    arguments = {"text": 'é🙂"\n', "big": 2**53 + 1, "nested": {"a": [None, False, 0.5]}, "": ""}
    provider.script(calls("box.echo", arguments), says("ok"))

    router.chat("woollama/handy")

    assert toolbox.calls == [("echo", arguments)]


@clause("LOOP-6")
def test_tools_of_one_name_run_on_their_own_servers(router, provider, toolbox):
    provider.script(calls("shed.echo", {"x": 1}), calls("box.echo", {"x": 2}), says("ok"))

    router.chat("woollama/two-servers")

    assert toolbox.calls_to("shed") == [("echo", {"x": 1})], "the first call runs on its server"
    assert toolbox.calls_to("box") == [("echo", {"x": 2})], "the second call runs on its server"
    assert [id for id, _ in tool_results(provider)] == ["call_1_1", "call_2_1"]


@clause("LOOP-7")
def test_a_call_split_across_chunks_is_dispatched_once(router, provider, toolbox, golden):
    provider.script(calls("box.count_to", fragments=['{"n"', ": 3}"]), says("Counted ", "to 3."))

    reply = router.chat("woollama/counter", "count to three", stream=True)

    assert toolbox.calls == [("count_to", {"n": 3})]
    assert reply.text == "Counted to 3."
    assert reply.transcript == golden


@clause("LOOP-7")
@each(
    "turn",
    by_the_character=calls("box.echo", fragments=list('{"x": "é日🙂"}')),
    inside_an_escape=calls("box.echo", fragments=['{"x": "é日\\ud83', "d\\", 'ude42"}']),
    inside_characters=calls("box.echo", fragments=['{"x": "é日', '🙂"}']).styled(cut=INSIDE_CHARACTERS),
    with_null_fields=calls("box.echo", fragments=['{"x": ', '"é日🙂"}']).styled(nulls=True),
    ending_on_the_finish_chunk=calls("box.echo", fragments=['{"x": ', '"é日🙂"}']).styled(
        crowded_finish=True
    ),
)
def test_arguments_survive_any_fragmenting(router, provider, toolbox, turn):
    provider.script(turn, says("ok"))

    router.chat("woollama/handy", stream=True)

    assert toolbox.calls == [("echo", {"x": "é日🙂"})]


@clause("LOOP-7")
@each("style", in_turn={}, interleaved={"interleaved": True})
def test_fragments_of_two_calls_stay_apart(router, provider, toolbox, style):
    provider.script(says(*SPLIT).styled(**style), says("ok"))

    router.chat("woollama/handy", stream=True)

    assert echoed(toolbox) == [("echo", {"x": 1}), ("echo", {"x": 2})]
    results = [(id, json.loads(text)) for id, text in tool_results(provider)]
    assert results == [("call_1_1", {"x": 1}), ("call_1_2", {"x": 2})]


@clause("LOOP-8")
def test_one_call_without_an_index(router, provider, toolbox):
    provider.script(says(SPLIT[0]).styled(call_index="none"), says("ok"))

    router.chat("woollama/handy", stream=True)

    assert toolbox.calls == [("echo", {"x": 1})]


@clause("LOOP-8")
@each(
    "style",
    no_index={"call_index": "none"},
    always_index_zero={"call_index": "zero"},
    counting_from_one={"call_index": "from_one"},
    repeated_headers={"call_header": "every"},
    blank_headers={"call_header": "blank"},
)
def test_two_sloppy_calls(router, provider, toolbox, style):
    provider.script(says(*SPLIT).styled(**style), says("ok"))

    router.chat("woollama/handy", stream=True)

    assert echoed(toolbox) == [("echo", {"x": 1}), ("echo", {"x": 2})]


@clause("LOOP-8")
@whole_and_streamed
def test_arguments_as_an_object(router, provider, toolbox, stream):
    provider.script(calls("box.echo", {"x": 1}).styled(object_arguments=True), says("ok"))

    router.chat("woollama/handy", stream=stream)

    assert toolbox.calls == [("echo", {"x": 1})]


@clause("LOOP-8")
@whole_and_streamed
def test_calls_without_ids_are_given_distinct_ones(router, provider, stream):
    provider.script(says(*(call("box.echo", {"x": x}, id=None) for x in (1, 2))), says("ok"))

    router.chat("woollama/handy", stream=stream)

    answered = [id for id, _ in tool_results(provider)]
    assert len(set(answered) - {None, ""}) == 2
    assert [call.get("id") for call in provider.requests[1].json["messages"][-3]["tool_calls"]] == answered


@clause("LOOP-9")
@whole_and_streamed
def test_results_keep_the_order_of_the_calls(router, provider, toolbox, stream):
    slow = Gate()
    toolbox.script("box.count_to", (slow, "first"))
    provider.script(says(call("box.count_to", {"n": 1}), call("box.ping")), says("ok"))

    reply = router.chat("woollama/handy", stream=stream, wait=False)
    toolbox.wait_for_calls(1)
    # This request lets time pass, in which a router that runs both calls at once finishes the second.
    router.get("/v1/models")
    slow.open()
    reply.wait()

    assert tool_results(provider) == [("call_1_1", "first"), ("call_1_2", "pong")]


@clause("LOOP-9")
def test_the_same_call_twice_runs_twice(router, provider, toolbox):
    provider.script(says(call("box.echo", {"x": 1}), call("box.echo", {"x": 1})), says("ok"))

    router.chat("woollama/handy")

    assert toolbox.calls == [("echo", {"x": 1})] * 2


@clause("LOOP-10")
def test_calls_run_side_by_side(router, provider, toolbox):
    both_are_in = Gate()
    toolbox.script("box.echo", (both_are_in, "a"), (both_are_in, "b"))
    provider.script(says(*SPLIT), says("ok"))

    reply = router.chat("woollama/handy", wait=False)
    toolbox.wait_for_calls(2)
    both_are_in.open()

    assert reply.text == "ok"


@clause("LOOP-11")
@each(
    "name",
    dotted="box.secret",
    prefixed="mcp__box__secret",
    bare="secret",
    on_another_server="mcp__shed__count_to",
    dotted_on_another_server="shed.count_to",
    unknown="nothing",
)
def test_a_tool_outside_the_list_never_runs(router, provider, toolbox, name):
    provider.script(calls(name, {"n": 1}, id="call_a"), says("ok"))

    reply = router.chat("woollama/counter")

    assert toolbox.calls == []
    assert [id for id, text in tool_results(provider) if text] == ["call_a"], (
        "the model is told under the call's id"
    )
    assert reply.text == "ok", "the run goes on"


@clause("LOOP-11")
@whole_and_streamed
def test_a_forbidden_call_does_not_ride_along_with_an_allowed_one(router, provider, toolbox, stream):
    forbidden = [call(name) for name in ("box.secret", "mcp__box__secret")]
    provider.script(says(call("box.count_to", {"n": 1}), *forbidden), says("ok"))

    router.chat("woollama/counter", stream=stream)

    assert toolbox.calls == [("count_to", {"n": 1})]
    assert len(tool_results(provider)) == 3


@clause("LOOP-11")
def test_a_recipe_without_tools_runs_none(router, provider, toolbox):
    provider.script(says(call("box.ping"), call("mcp__box__ping")), says("ok"))

    router.chat("woollama/plain")

    assert toolbox.calls == [], "no tool runs"
    assert provider.requests != [], "the model was asked"


@clause("LOOP-12")
@each("arguments", cut_off='{"x": 1', two_objects='{"x":1}{"x":2}', an_array="[1]", a_string='"x"')
@whole_and_streamed
def test_unusable_arguments_run_nothing(router, provider, toolbox, arguments, stream):
    provider.script(calls("box.echo", fragments=[arguments]), says("ok"))

    reply = router.chat("woollama/handy", stream=stream)

    assert toolbox.calls == []
    assert reply.failed or len(tool_results(provider)) == 1


@clause("LOOP-13")
@whole_and_streamed
def test_empty_arguments_mean_none(router, provider, toolbox, stream):
    provider.script(calls("box.ping", fragments=[""]), says("ok"))

    reply = router.chat("woollama/handy", stream=stream)

    assert toolbox.calls == [("ping", {})], "the tool runs with no arguments"
    assert reply.text == "ok", "the run goes on"


@clause("LOOP-14")
@each(
    "outcome", tool_error={"content": [block("E1")], "isError": True}, protocol_error=RpcError(-32603, "E1")
)
def test_a_tools_failure_goes_back_to_the_model(router, provider, toolbox, outcome):
    toolbox.script("box.ping", outcome)
    provider.script(says(call("box.ping"), call("box.count_to", {"n": 2})), says("ok"))

    assert router.chat("woollama/handy").text == "ok"

    (_, failure), (_, success) = tool_results(provider)
    assert "E1" in failure
    assert success == "counted to 2"


@clause("LOOP-14")
def test_a_failure_does_not_read_like_a_success(router, provider, toolbox):
    toolbox.script("box.ping", {"content": [block("same")], "isError": True})
    toolbox.script("box.echo", "same")
    provider.script(says(call("box.ping"), call("box.echo")), says("ok"))

    router.chat("woollama/handy")

    assert len({text for _, text in tool_results(provider)}) == 2


def with_a_short_timeout(sandbox):
    return Config(
        servers={"box": sandbox.fake(Toolbox).serve("box")},
        recipes={"pinger": recipe(tools=["box.ping"])},
        env=tool_timeout(1),
    )


@clause("LOOP-15")
@configured(with_a_short_timeout)
def test_a_silent_tool_is_reported_to_the_model(router, provider, toolbox):
    toolbox.script("box.ping", STALL)
    provider.script(calls("box.ping", id="call_a"), says("ok"))

    assert router.chat("woollama/pinger").text == "ok"
    assert [id for id, text in tool_results(provider) if text] == ["call_a"]
    assert toolbox.calls == [("ping", {})]


@clause("LOOP-24")
@each(
    "result, wanted",
    several_blocks=({"content": [block("one é"), block("two")]}, ["one é", "two"]),
    text_beside_an_image=({"content": [IMAGE, block("one é")]}, ["one é"]),
    structured_only=({"content": [], "structuredContent": {"answer": 4711}}, ["answer", "4711"]),
    long=({"content": [block("x" * 200_000 + "end")]}, ["x" * 200_000 + "end"]),
)
def test_a_result_reaches_the_model(router, provider, toolbox, result, wanted):
    toolbox.script("box.ping", result)
    provider.script(calls("box.ping"), says("ok"))

    router.chat("woollama/handy")

    shown = "".join(text for _, text in tool_results(provider))
    assert [part[:20] for part in wanted if part not in shown] == []


@clause("LOOP-24")
def test_an_empty_result_is_still_a_result(router, provider, toolbox):
    toolbox.script("box.ping", {"content": []})
    provider.script(calls("box.ping", id="call_a"), says("ok"))

    assert router.chat("woollama/handy").text == "ok"
    assert [id for id, _ in tool_results(provider)] == ["call_a"]


@clause("LOOP-25")
@whole_and_streamed
def test_a_turn_with_calls_goes_on_even_if_it_says_stop(router, provider, toolbox, stream):
    provider.script(says(call("box.ping"), finish="stop"), says("done"))

    reply = router.chat("woollama/handy", stream=stream)

    assert toolbox.calls == [("ping", {})], "the tool runs"
    assert reply.text == "done", "the run goes on"


@clause("LOOP-27")
@whole_and_streamed
def test_runs_side_by_side_are_not_crossed(router, provider, stream):
    everyone_is_in = Gate()

    def model(request):
        last = request.json["messages"][-1]
        if last["role"] == "user":
            return says(everyone_is_in, call("box.count_to", fragments=['{"n":', last["content"] + "}"]))
        return says(last["content"])

    provider.always(model)

    replies = [router.chat("woollama/counter", str(n), stream=stream, wait=False) for n in range(1, 7)]
    provider.wait_for_requests(6)
    everyone_is_in.open()

    assert [reply.text for reply in replies] == [f"counted to {n}" for n in range(1, 7)]
