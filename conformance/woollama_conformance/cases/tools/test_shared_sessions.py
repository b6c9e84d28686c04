"""Calls that overlap on one session with a server, while it asks questions or replaces its roots."""

from contextlib import contextmanager

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import DIE, RpcError
from woollama_fixtures.toolbox.session import message

from .. import clause, each, needs
from ..mcp.asking import held_call
from ..mcp.servers import ANSWERS, ELICIT, question
from .lookalikes import MARKS, restart
from .test_second_sessions import ROOTS, ROOTS_CHANGED, with_roots

pytestmark = [*MARKS, needs("mcp.roots", "mcp.cancellation")]


@contextmanager
def replacing_roots(connect, toolbox, *then):
    """Give a client, its call and the session, while the server holds back the ping that follows a change."""
    holder, other = with_roots(connect, "holder"), with_roots(connect, "other")
    holder.call("edited.ask", question(ROOTS))
    toolbox.script("edited.on/ping", (slow := Gate(), *then))
    reply = other.call("edited.echo", {"n": 1}, wait=False)
    other.wait_for("a ping", lambda: not toolbox.servers["edited"].scripts["on/ping"])
    try:
        yield other, reply, toolbox.log[0].session
    finally:
        slow.open()


@clause("MCPX-57")
def test_no_call_overtakes_the_replacement_of_roots(connect, toolbox):
    with replacing_roots(connect, toolbox) as (other, first, _):
        second = other.call("edited.echo", {"n": 2}, wait=False)
        other.call("near.ping")
        other.call("near.ping")
        assert len(toolbox.calls_to("edited")) == 1, "both calls wait"

    assert [first.text, second.text] == ['{"n": 1}', '{"n": 2}']


@clause("MCPX-57")
def test_a_replacement_of_roots_that_is_cancelled_is_made_again(connect, toolbox):
    with replacing_roots(connect, toolbox) as (other, reply, session):
        other.cancel(reply)
        other.call("near.ping")
    since, third = len(session.received), with_roots(connect, "third")

    assert third.call("edited.ping").text == "pong"

    assert ROOTS_CHANGED in [each.get("method") for each in session.received[since:]]
    restart(third, toolbox, "edited")


@clause("MCPX-57")
@each("answer", refused=RpcError(-32601, "Method not found"), dies=DIE)
def test_a_call_runs_once_although_the_replacement_of_roots_fails(connect, toolbox, answer):
    with replacing_roots(connect, toolbox, answer) as (_, reply, _):
        pass

    assert reply.text == '{"n": 1}'
    assert toolbox.calls[1:] == [("echo", {"n": 1})]


@clause("SERVER-9")
def test_a_call_runs_although_its_server_refuses_a_log_level(connect, toolbox):
    restart(mcp := connect(), toolbox, "far")
    toolbox.script("far.logging/setLevel", RpcError(-32603, "E1"))
    mcp.request("logging/setLevel", {"level": "info"})

    assert mcp.call("far.ping").text == "pong"


@clause("RELAY-19")
@needs("mcp.elicitation")
def test_a_question_may_have_the_id_zero(connect, toolbox):
    with held_call(mcp := connect(), toolbox, "near") as held:
        session, since = held.call.session, len(held.call.session.received)

        session.send(message(id=0, **question(ELICIT)))
        mcp.respond(mcp.wait_for_notification(ELICIT, 0)["id"], {"result": ANSWERS[ELICIT]})

        answer = message(id=0, result=ANSWERS[ELICIT])
        mcp.wait_for("the answer", lambda: answer in session.received[since:])


@clause("ASK-3")
def test_a_cancelled_call_takes_only_its_own_question_with_it(connect, toolbox):
    mcp = connect()
    with held_call(mcp, toolbox, "near") as first:
        withdrawn, _ = first.ask()
        with held_call(mcp, toolbox, "near") as second:
            kept, arrived = second.ask()

            mcp.cancel(first.reply)

            assert "error" in first.response_to(withdrawn)
            mcp.respond(arrived["id"], {"result": ANSWERS[ELICIT]})
            assert second.response_to(kept).get("result") == ANSWERS[ELICIT]
