"""A baseline's entries for generated cases must not break a gate when a release generates other sessions."""

import pytest

from woollama_conformance.verdict import generated
from woollama_conformance.verdict.baseline import updated
from woollama_conformance.verdict.judge import judge
from woollama_conformance.verdict.reasons import CRASH
from woollama_conformance.verdict.results import Case, Failure

GENERATED, WRITTEN = "SESSION-1/messages-arrive[routes]", "CHAT-7/messages-reach-the-model"


def case(id, reason=None):
    outcome = "failed" if reason else "passed"
    return Case(id, id.partition("/")[0], "MUST", "chat", outcome, 0, reason and Failure(reason))


@pytest.fixture
def baseline():
    return generated.stamped(updated([case(GENERATED, "a rule"), case(WRITTEN, "received null")], []))


def verdict(baseline, *cases):
    return judge(cases, [GENERATED, WRITTEN], generated.under_this_oracle(baseline), True).verdict


@pytest.mark.parametrize("reason", [None, "another rule"])
def test_a_change_counts_only_under_the_same_oracle(baseline, monkeypatch, reason):
    assert verdict(baseline, case(GENERATED, reason)) == "does not conform"

    monkeypatch.setattr(generated, "oracle_checksum", lambda: "another")

    assert verdict(baseline, case(GENERATED, reason)) == "conforms"


def test_an_entry_that_names_no_oracle_was_written_by_another():
    assert verdict(updated([case(GENERATED, "a rule")], []), case(GENERATED)) == "conforms"


def test_another_oracle_excuses_no_crash_and_no_written_case(baseline, monkeypatch):
    monkeypatch.setattr(generated, "oracle_checksum", lambda: "another")

    assert verdict(baseline, case(GENERATED, f"{CRASH} 1")) == "does not conform"
    assert verdict(baseline, case(WRITTEN, "received 7")) == "does not conform"
    assert verdict(baseline, case(WRITTEN)) == "does not conform"


def test_an_entry_says_what_was_expected_and_does_not_compare_it():
    failed = case(WRITTEN, "received null")
    failed.failure.message, failed.failure.expected = "Retry-After is the provider's\nat x == y", '"7"'

    baseline = updated([failed], [])

    assert baseline.known[0].expected == 'Retry-After is the provider\'s: "7"'
    assert verdict(baseline, case(WRITTEN, "received null")) == "conforms"
