"""Controls: what must not count as a caught bug."""

import pytest

from proof.bugs import Bug
from proof.builds import edited
from proof.faults import failing_without_a_bug, sampled, trial
from proof.trials import crash_in

RELAY_A_REPLY = "return Response(await relay.whole(),"
A_TYPE_ERROR = [RELAY_A_REPLY, "return Response(await relay.whole() + 1,"]


def test_the_proxy_alone_breaks_no_case():
    bug = Bug("CHAT-16", rules=["proof.proxy.idle:CLIENT", "proof.proxy.idle:UPSTREAM"])

    assert trial(bug).outcome == "SURVIVED"


def test_a_build_that_cannot_start_is_not_caught():
    bug = Bug("CHAT-1", [["logs.set_up()", "raise SystemExit(1)"]])

    assert trial(bug)[:2] == ("BROKEN", "the build does not start")


@pytest.mark.parametrize(
    "edit",
    [A_TYPE_ERROR, [RELAY_A_REPLY, f"__import__('os')._exit(3)\n{RELAY_A_REPLY}"]],
    ids=["raises", "dies"],
)
def test_a_crash_is_not_caught(edit):
    assert trial(Bug("CHAT-1", [edit])).outcome == "CRASHED"


def test_a_crash_is_caught_if_the_bug_is_about_it():
    assert trial(Bug("CHAT-1", [A_TYPE_ERROR], crashes=True)).outcome == "caught"


def test_a_bug_must_be_caught_on_each_of_its_routes():
    only_on_chat = ["proof.bugs.replies:gives_every_call_index_zero"]

    result = trial(Bug("CHAT-12", rules=only_on_chat, routes="chat>chat responses>chat"))

    assert result[:2] == ("SURVIVED", "on responses>chat")


def test_the_control_vouches_only_for_cases_that_it_saw_pass():
    cases = {"CHAT-1/a-completion", "CHAT-1/no-such-case"}

    assert failing_without_a_bug(cases) == {"CHAT-1/no-such-case": "it did not run"}


def test_a_tool_servers_own_traceback_is_no_crash_of_the_router():
    log = 'Traceback (most recent call last):\n  File "/srv/{}/a.py", line 1, in f\n    f()\nKeyError: 1\n'

    assert crash_in(log.format("server")) == ""
    assert crash_in(log.format("woollama_reference")).endswith("KeyError: 1")


def test_the_sample_changes_with_its_seed():
    names = [f"bug-{number}" for number in range(400)]

    assert sampled(names, 6, "one commit") == sampled(names, 6, "one commit")
    assert sampled(names, 6, "one commit") != sampled(names, 6, "the next commit")


def test_an_edit_that_fits_twice_is_refused_until_it_names_its_place():
    with pytest.raises(ValueError, match="not once"):
        edited([["async def __aenter__(", "async def enter("]])

    assert len(edited([["Exchange", "async def __aenter__(", "async def enter("]])) == 1
