"""Runs in which a later round repeats something of an earlier one, or lacks it."""

from itertools import product

from woollama_fixtures import Thought, call, calls, says

from .. import clause, configured, each, needs, whole_and_streamed
from . import tool_results, with_tools
from .test_edges import BROKEN_CALL

pytestmark = [configured(with_tools), needs("extras.recipes")]


@clause("LOOP-17")
def test_usage_is_summed_over_the_turns_that_report_it(router, provider):
    for counts in list(product([(1, 2), None], [(10, 20), None], [(100, 200), None]))[1:-1]:
        provider.script(*(says(call("box.ping"), usage=n) for n in counts[:2]), says("ok", usage=counts[2]))
        spent = sum(each[0] for each in counts if each)

        assert router.chat("woollama/handy").usage == (spent, 2 * spent, 3 * spent)


@clause("LOOP-6")
@whole_and_streamed
def test_a_call_that_comes_again_under_its_id_runs_again(router, provider, toolbox, stream):
    provider.script(*[calls("box.ping", id="c1")] * 3, says("ok"))
    toolbox.script("box.ping", "first", "second", "third")

    assert router.chat("woollama/handy", stream=stream).text == "ok"

    assert [text for _, text in tool_results(provider)] == ["first", "second", "third"]


@clause("LOOP-30")
@whole_and_streamed
def test_a_later_round_does_not_inherit_what_an_earlier_one_had(router, provider, stream):
    signed = call("box.ping", extra={"extra_content": {"google": {"thought_signature": "c2ln"}}})
    provider.script(says(Thought("Pondered.", "reasoning_content"), "Spoken.", signed), calls("box.ping"))
    provider.always(says("ok"))

    assert router.chat("woollama/handy", stream=stream).finishes == ["stop"]

    turns = [str(each) for each in provider.requests[-1].json["messages"] if each["role"] == "assistant"]
    found = [[word for word in ("Pondered", "Spoken", "c2ln") if word in turn] for turn in turns]
    assert found == [["Pondered", "Spoken", "c2ln"], []]


@clause("LOOP-46")
@each("finish", length="length", content_filter="content_filter")
def test_a_whole_call_in_a_later_turn_that_is_cut_short_does_not_run(router, provider, toolbox, finish):
    provider.script(calls("box.ping"), says(call("box.count_to", {"n": 1}), finish=finish))

    assert router.chat("woollama/handy").finishes == [finish]
    assert toolbox.calls == [("ping", {})]


@clause("LOOP-34")
def test_only_the_forced_choice_ends_with_the_first_call_that_runs(router, provider):
    provider.script(BROKEN_CALL, calls("box.ping"), calls("box.ping"), says("ok"))

    router.chat(
        "woollama/handy", tool_choice="required", parallel_tool_calls=False, seed=0, stop=["x"]
    ).wait()

    sent = [request.json for request in provider.requests]
    assert [body.get("tool_choice") == "required" for body in sent] == [True, True, False, False]
    others = [[body.get(name) for name in ("parallel_tool_calls", "seed", "stop")] for body in sent]
    assert others == [[False, 0, ["x"]]] * 4, "the other settings hold for every turn"
