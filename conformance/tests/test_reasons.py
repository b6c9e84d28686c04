"""What a failure says: the expectation in words, the right way round, and a reason without Python."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from woollama_conformance.plugin.explain import Comparison, explain
from woollama_conformance.verdict.reasons import UNMET, masked

REPLY = SimpleNamespace(status=502, models=["a"])


@pytest.fixture
def failure_of(pytestconfig):
    """Run a check as the suite runs a case, and explain its failure."""
    comparisons = []

    class Recorder:
        def pytest_assertrepr_compare(self, op, left, right):
            comparisons.append(Comparison(left, op, right))

    def failure_of(check, status=None):
        try:
            check()
        except Exception:
            error = pytest.ExceptionInfo.from_current()
        error.traceback = error.traceback[1:]
        return explain(error, comparisons, Path(__file__).parent, status)

    pytestconfig.pluginmanager.register(recorder := Recorder())
    yield failure_of
    pytestconfig.pluginmanager.unregister(recorder)


def test_a_status_among_the_allowed_ones_is_what_was_received(failure_of):
    def check(reply=REPLY, allowed=[429]):  # noqa: B006
        assert reply.status in allowed, "the status is the provider's"

    failure = failure_of(check, 502)

    assert failure.reason == "received HTTP 502"
    assert failure.message == "the status is the provider's"
    assert (failure.expected, failure.received) == ("one of [429]", "502")


def test_a_list_that_is_searched_is_what_was_received(failure_of):
    def check(reply=REPLY):
        assert "m" in reply.models

    failure = failure_of(check)

    assert (failure.reason, failure.received) == ('received a list without "m"', '["a"]')


def test_a_check_without_words_is_told_by_the_name_of_its_case(failure_of):
    def test_the_model_is_listed(reply=REPLY):
        assert "m" in reply.models

    failure = failure_of(test_the_model_is_listed)

    assert failure.message == 'the model is listed\nat "m" in reply.models'


def test_a_reason_survives_a_rewrite_of_the_case(failure_of):
    def before(header=None):
        assert (429, header) == (429, "7")

    def after(retry_after=None):
        assert retry_after == "7", "Retry-After reaches the client"

    assert failure_of(before, 429).reason == failure_of(after, 429).reason == "received null (HTTP 429)"


def test_a_reason_names_only_the_values_that_are_wrong(failure_of):
    def check(calls=2):
        assert {"text": "hi", "calls": calls} == {"text": "hi", "calls": 1}

    assert failure_of(check).reason == 'received {"calls": 2}'


def test_a_chained_comparison_is_the_right_way_round(failure_of):
    def check(status=200):
        assert 400 <= status < 500

    failure = failure_of(check)

    assert (failure.reason, failure.expected) == ("received 200", "at least 400")


def test_a_check_that_is_only_true_or_false_still_has_a_reason(failure_of):
    def check(reply=REPLY):
        assert not reply.models, "no model is listed"

    failure = failure_of(check, 200)

    assert failure.reason == f"{UNMET} (HTTP 200)"
    assert failure.message.startswith("no model is listed")


def test_a_reason_holds_a_replys_status_and_leaves_out_its_wording(failure_of):
    def check():
        raise AssertionError('expected an answer, received 502 {"error": {"message": "in sevt_38')

    failure = failure_of(check, 502)

    assert (failure.reason, failure.expected) == ("received HTTP 502", "an answer")
    assert failure.received.endswith("sevt_38")


def unpack():
    (_,) = [1, 2]


def raise_nothing_to_read():
    raise AssertionError


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        (unpack, "received more items than expected"),
        (lambda: {}["usage"], 'received an object without "usage"'),
        (lambda: REPLY.models[1], "received fewer items than expected"),
        (lambda: json.loads("null")["a"], "received null where an object or a list is expected"),
        (lambda: json.loads('"E1"')["message"], "received text where an object is expected"),
        (lambda: json.loads("[]").get("a"), "received a list where an object is expected"),
        (lambda: json.loads("<html>"), "received text that is not JSON"),
        (lambda: json.dumps({1j}), "the json library failed: type error"),
        (raise_nothing_to_read, "the case ended with an error: assertion error"),
    ],
)
def test_an_exception_is_put_into_words(failure_of, check, reason):
    assert failure_of(check).reason == reason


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
    assert masked(first) == masked(second)


def test_a_reason_keeps_what_tells_failures_apart():
    reasons = ["received 500", "received HTTP 502", "received 'stop'", "received 'invalid_request_error'"]

    assert [masked(reason) for reason in reasons] == reasons
