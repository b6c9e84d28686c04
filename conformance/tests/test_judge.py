import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_conformance.plugin.explain import explain, steady
from woollama_conformance.verdict.baseline import EMPTY, Baseline, Entry, updated
from woollama_conformance.verdict.judge import judge
from woollama_conformance.verdict.results import Case, Failure, Stale

IDS = {"a", "b", "c"}


def case(id, reason=None, level="MUST", seen_in=()):
    failure = Failure(reason, seen_in=list(seen_in)) if reason else None
    return Case(id, "CHAT-1", level, "chat", "failed" if reason else "passed", 0, failure)


def listing(id, reason="why", **fields):
    return Baseline(1, [Entry(id, "CHAT-1", reason, **fields)])


@pytest.mark.parametrize(
    ("found", "baseline", "strict", "outcome", "verdict"),
    [
        (case("a"), EMPTY, True, "passed", "conforms"),
        (case("a", "why"), EMPTY, False, "failed", "does not conform"),
        (case("a", "why", "SHOULD"), EMPTY, False, "warned", "conforms"),
        (case("a", "why", "SHOULD"), EMPTY, True, "failed", "does not conform"),
        (case("a", "why"), listing("a"), True, "known", "conforms"),
        (case("a", "another reason"), listing("a"), False, "failed", "does not conform"),
        (case("a", "why"), listing("b"), False, "failed", "does not conform"),
        (case("a"), listing("b"), False, "passed", "conforms"),
    ],
)
def test_outcome_and_verdict(found, baseline, strict, outcome, verdict):
    judgement = judge([found], IDS, baseline, strict)

    assert (judgement.cases[0].outcome, judgement.verdict) == (outcome, verdict)


@pytest.mark.parametrize(("id", "why"), [("a", "now passes"), ("gone", "matches nothing")])
def test_a_stale_entry_breaks_the_run(id, why):
    judgement = judge([case("a")], IDS, listing(id), False)

    assert (judgement.stale, judgement.verdict) == ([Stale(id, why)], "does not conform")


def test_a_wire_finding_is_stale_only_once_all_its_witnesses_have_run():
    baseline = listing("wire::x", seen_in=["a", "b"])

    assert judge([case("a")], IDS, baseline, False).stale == []
    assert judge([case("a"), case("b")], IDS, baseline, False).stale == [Stale("wire::x", "now passes")]


def test_a_run_without_a_case_has_no_verdict():
    unclaimed = Case("a", "CHAT-1", "MUST", "chat", "not_claimed", 0)

    assert (
        judge([], IDS, EMPTY, False).verdict == judge([unclaimed], IDS, EMPTY, False).verdict == "no verdict"
    )


def test_rewriting_keeps_notes_and_the_entries_of_cases_that_did_not_run():
    old = Baseline(1, [Entry(id, "CHAT-1", "why", note=f"of {id}") for id in "abc"])
    judgement = judge([case("a", "why"), case("b", "another reason")], IDS, old, False)

    new = updated(old, judgement.cases, judgement.unexamined)

    assert [(e.id, e.reason, e.note) for e in new.known] == [
        ("a", "why", "of a"),
        ("b", "another reason", ""),
        ("c", "why", "of c"),
    ]


runs = st.dictionaries(
    st.sampled_from(sorted(IDS)),
    st.tuples(st.sampled_from([None, "x", "y"]), st.sampled_from(["MUST", "SHOULD"])),
    min_size=1,
).map(lambda found: [case(id, *how) for id, how in found.items()])


@settings(derandomize=True, database=None)
@given(st.lists(runs, min_size=1, max_size=3), st.booleans())
def test_a_run_always_conforms_to_the_baseline_written_from_it(history, strict):
    baseline = EMPTY
    for cases in history:
        judgement = judge(cases, IDS, baseline, strict)
        baseline = updated(baseline, judgement.cases, judgement.unexamined)

        assert judge(cases, IDS, baseline, strict).verdict == "conforms"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("http://127.0.0.1:41234/v1", "http://127.0.0.1:5/v1"),
        ("/tmp/wc-ab_12xyz/k2j3h4g5/config/mcp.json", "/var/t/wc-00000000/aaaaaaaa/config/mcp.json"),
        ("resp_" + "0123456789abcdef" * 2, "resp_" + "f" * 32),
        ("chatcmpl-AbC123dEf456GhI789", "chatcmpl-zzzzzzzzzzzzzzzzz1"),
        ('"created": 1798872891', '"created": 1798872999'),
    ],
)
def test_a_reason_ignores_what_changes_between_runs(first, second):
    assert steady(first) == steady(second)


def test_a_reason_holds_a_replys_status_and_leaves_its_wording_to_the_message(tmp_path):
    with pytest.raises(AssertionError) as error:
        raise AssertionError('expected an answer, received 502 {"error": {"message": "in sevt_38')

    failure = explain(error, [], tmp_path)

    assert (failure.reason, failure.message[-7:]) == ("expected an answer, received 502", "sevt_38")


def test_a_reason_keeps_what_tells_failures_apart():
    reasons = ["received 500", "received 502", "received 'stop'", "received 'invalid_request_error'"]

    assert [steady(reason) for reason in reasons] == reasons
