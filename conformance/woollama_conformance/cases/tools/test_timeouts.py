"""Calls that take longer than the tool timeout."""

from woollama_fixtures import STALL, Gate
from woollama_fixtures.toolbox import Asks, Sends, Tool, Toolbox

from ...target import Config
from ...wire.mcp import STATELESS
from .. import clause, configured, needs
from ..mcp import has
from ..mcp.servers import ANSWERS, ELICIT, QUESTIONS, answering, serve_everything
from . import tool_timeout
from .tasks import DONE, NEEDS_TASKS, STARTED, state


def short_timeout(sandbox):
    # One call must finish within the limit, on a busy machine too.
    return Config(servers={"box": sandbox.fake(Toolbox).serve("box")}, env=tool_timeout(2))


def short_timeout_with_a_url(sandbox):
    """Configure a `url` server and a short tool timeout.

    This is a set-up of its own, because a router without `url` servers may refuse to start.
    """
    far = sandbox.fake(Toolbox).serve("far", [Tool("t")], "http", expendable=True)
    # A call to `clock` shows that the timeout has passed, also if a router runs one call at a time on `far`.
    clock = sandbox.fake(Toolbox).serve("clock", [Tool("t")], "http", expendable=True)
    servers = {"far": far, "clock": clock}
    if has(sandbox, "mcp.upstream.stateless"):
        servers["new"] = sandbox.fake(Toolbox).serve("new", [Tool("t")], "http", revision=STATELESS)
        servers["tasks"] = serve_everything(sandbox, "tasks", transport="http")
    return Config(servers=servers, env=tool_timeout(1))


@clause("TOOLS-15")
@configured(short_timeout_with_a_url)
def test_a_call_to_a_url_server_times_out_too(mcp, toolbox):
    toolbox.script("far.t", (late := Gate(), "late"))

    assert mcp.call("far.t").ending == "failure"
    late.open()


@clause("MCPX-40")
@configured(short_timeout_with_a_url)
def test_the_time_that_a_user_takes_does_not_count(connect, toolbox):
    client = connect(answers=answering(ELICIT))
    client.answer_to = lambda _: None
    toolbox.script("far.t", Asks(ELICIT, QUESTIONS[ELICIT]))
    toolbox.script("clock.t", late := Gate())
    asking = client.call("far.t", wait=False)
    question = client.wait_for_notification(ELICIT, 0)

    assert client.call("clock.t").ending == "failure", "a later call without a question times out"
    late.open()
    client.respond(question["id"], {"result": ANSWERS[ELICIT]})

    assert asking.ending == "success"


@clause("MCPX-40")
@configured(short_timeout_with_a_url)
@needs("mcp.tasks")
def test_the_time_that_a_user_takes_for_a_task_does_not_count(connect, toolbox):
    client = connect(answers=answering(ELICIT))
    client.answer_to = lambda _: None
    as_a_task = Sends(ELICIT, QUESTIONS[ELICIT] | {"task": {}}, "s1")
    toolbox.script("far.t", (as_a_task, late := Gate()))
    toolbox.script("clock.t", (as_a_task, late), late)
    asking = client.call("far.t", wait=False)
    client.wait_for_notification(ELICIT, 0)
    answered = (quick := connect(answers=answering(ELICIT))).call("clock.t", wait=False)
    quick.wait_for("a question", lambda: quick.received(ELICIT) or answered.answered)

    assert client.call("clock.t").ending == "failure", "a later call without a question times out"
    assert answered.ending == "failure", "so does a call whose question has been answered"
    late.open()

    assert asking.ending == "success"


@clause("BRIDGE-2")
@configured(short_timeout_with_a_url)
@needs("mcp.upstream.stateless", "mcp.upstream.http", "mcp.translation")
def test_a_task_is_polled_at_its_own_pace_until_it_times_out(mcp, connect, toolbox):
    # The task of a server with a session runs out of time alongside.
    toolbox.script("tasks.tasks/result", late := Gate())
    alongside = connect("2025-06-18").call("tasks.must_wait", {"hold": True}, wait=False)
    toolbox.script("new.t", NEEDS_TASKS, STARTED)
    toolbox.script("new.tasks/get", *[state("working", pollIntervalMs=260)] * 6, DONE)

    assert mcp.call("new.t").ending == "failure"

    toolbox.wait_for_requests("new", "tasks/cancel")
    assert len(toolbox.servers["new"].requests("tasks/get")) in range(2, 6)
    assert alongside.ending == "failure"
    toolbox.wait_for_requests("tasks", "tasks/cancel")
    late.open()


@clause("TOOLS-26")
@configured(short_timeout)
def test_a_late_result_goes_to_no_other_call(mcp, toolbox, sandbox):
    late, own = Gate(), Gate()
    toolbox.script("box.ping", (late, "late"), (own, "own"))
    assert mcp.call("box.ping").ending == "failure"

    second = mcp.call("box.ping", wait=False)
    first, _ = toolbox.wait_for_calls(2)
    late.open()
    sandbox.journal.wait_for("the late result", lambda: first.finished)
    own.open()

    assert second.text == "own"


@clause("TOOLS-16")
@configured(short_timeout)
def test_a_call_that_times_out_is_cancelled(mcp, toolbox):
    toolbox.script("box.ping", STALL)

    mcp.call("box.ping")

    toolbox.wait_for_cancellation(*toolbox.wait_for_calls(1))
