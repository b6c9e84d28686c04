import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_conformance.verdict.baseline import EMPTY, Baseline, Entry, updated
from woollama_conformance.verdict.judge import judge
from woollama_conformance.verdict.results import Case, Failure, Stale

IDS = {"a", "b", "c"}


def case(id, reason=None, level="MUST", seen_in=()):
    failure = Failure(reason, seen_in=list(seen_in)) if reason else None
    return Case(id, "CHAT-1", level, "chat", "failed" if reason else "passed", 0, failure)


def listing(id, reason="why", **fields):
    return Baseline(2, [Entry(id, "CHAT-1", reason, **fields)])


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
    baseline = listing("CHAT-1/wire[x]", seen_in=["a", "b"])

    assert judge([case("a")], IDS, baseline, False).stale == []
    assert judge([case("a"), case("b")], IDS, baseline, False).stale == [
        Stale("CHAT-1/wire[x]", "now passes")
    ]


def test_a_run_without_a_case_has_no_verdict():
    unclaimed = Case("a", "CHAT-1", "MUST", "chat", "not_claimed", 0)

    assert (
        judge([], IDS, EMPTY, False).verdict == judge([unclaimed], IDS, EMPTY, False).verdict == "no verdict"
    )


def test_rewriting_keeps_notes_and_the_entries_of_cases_that_did_not_run():
    old = Baseline(2, [Entry(id, "CHAT-1", "why", note=f"of {id}") for id in "abc"])
    judgement = judge([case("a", "why"), case("b", "another reason")], IDS, old, False)

    new = updated(judgement.cases, judgement.kept)

    assert [(e.id, e.reason, e.note) for e in new.known] == [
        ("a", "why", "of a"),
        ("b", "another reason", "of b"),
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
        baseline = updated(judgement.cases, judgement.kept)

        assert judge(cases, IDS, baseline, strict).verdict == "conforms"


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [
        (None, "passed"),
        ("why", "known"),
        ("another reason", "known"),
        ("the router exited with status 1", "failed"),
    ],
)
def test_a_flaky_case_may_pass_or_fail_but_not_crash_the_router(reason, outcome):
    judgement = judge([case("a", reason)], IDS, listing("a", flaky=True, note="Races."), True)
    rewritten = updated(judgement.cases, judgement.kept)

    assert judgement.cases[0].outcome == outcome
    assert judgement.stale == []
    assert [(entry.id, entry.flaky, entry.note) for entry in rewritten.known] == [("a", True, "Races.")]
    assert judge([case("a", reason)], IDS, rewritten, True).verdict == "conforms"
