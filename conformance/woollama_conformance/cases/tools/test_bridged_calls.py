"""Calls for which the router runs a task or several rounds itself, because the client's revision cannot."""

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import RpcError

from ...client.mcp import META
from .. import clause, configured, each, needs
from ..mcp.servers import ANSWERS, ELICIT, QUESTIONS, answering, one_server
from .tasks import DONE, EXTENSION, NEEDS_TASKS, STARTED, state
from .test_stateless_servers import stateless_server

WITHOUT_TASKS = "2025-06-18"
ASKING = {"inputRequests": {"q": {"method": ELICIT, "params": QUESTIONS[ELICIT]}}}
ROUND = {"resultType": "input_required", **ASKING}


def on_a_stateless_server(case):
    return configured(stateless_server)(needs("mcp.upstream.stateless", "mcp.translation")(case))


def about_the_task(server, method, earlier):
    """Return the task and the capabilities that each request of a method has named since then."""
    sent = [each["params"] for each in server.received[earlier:] if each.get("method") == method]
    return [
        (each.get("taskId"), each["_meta"][META + "clientCapabilities"].get("extensions")) for each in sent
    ]


@clause("BRIDGE-1")
@on_a_stateless_server
def test_a_stateless_servers_task_is_followed_to_its_result(connect, toolbox):
    server, mcp = toolbox.servers["box"], connect(answers=answering(ELICIT))
    earlier = len(server.received)
    toolbox.script("box.ping", NEEDS_TASKS, STARTED)
    # The server has not yet taken the answer into account when it is polled for the third time.
    toolbox.script("box.tasks/get", state("working"), *[state("input_required", **ASKING)] * 2, DONE)
    toolbox.script("box.tasks/update", {})

    assert mcp.call("box.ping").text == "done"

    assert len(mcp.received(ELICIT)) == 1, "the client is asked once"
    assert server.requests("tasks/update")[-1]["params"]["inputResponses"] == {"q": ANSWERS[ELICIT]}
    assert about_the_task(server, "tasks/get", earlier) == [("t1", EXTENSION["extensions"])] * 4


@clause("BRIDGE-1")
@on_a_stateless_server
@each(
    "answers, polls, ending, words",
    no_task_after_all=([NEEDS_TASKS, "done"], [], "success", "done"),
    a_failed_task=(
        [NEEDS_TASKS, STARTED],
        [state("failed", error={"code": 7, "message": "E2"})],
        "failure",
        "E2",
    ),
    no_poll_interval=([NEEDS_TASKS, STARTED], [state("working", pollIntervalMs=None)], "success", "done"),
    a_cancelled_task=([NEEDS_TASKS, STARTED], [state("cancelled")], "failure", ""),
    a_task_without_a_result=([NEEDS_TASKS, STARTED], [state("completed")], "failure", ""),
    tasks_refused_twice=([NEEDS_TASKS, NEEDS_TASKS], [], "failure", "E1"),
    tasks_wanted_half_way=([ROUND, NEEDS_TASKS], [], "failure", "E1"),
    another_capability=(
        [RpcError(-32021, "E1", {"requiredCapabilities": {"roots": {}}})],
        [],
        "failure",
        "E1",
    ),
    another_error=([RpcError(7, "E1", NEEDS_TASKS.data)], [], "failure", "E1"),
    input_of_no_kind_after_a_round=([ROUND, {"resultType": "input_required"}], [], "failure", ""),
    input_of_no_kind=([{"resultType": "input_required"}], [], "failure", ""),
)
def test_a_call_ends_as_its_server_ends_it(connect, toolbox, answers, polls, ending, words):
    toolbox.script("box.ping", *answers)
    toolbox.script("box.tasks/get", *polls, DONE)

    reply = connect(answers=answering(ELICIT)).call("box.ping")

    assert reply.ending == ending
    assert words in reply.text
    assert len(toolbox.calls) == len(answers), "the call is sent no more often than the server asks"


@clause("BRIDGE-1")
@on_a_stateless_server
def test_a_server_that_never_stops_asking_fails_its_call(connect, toolbox):
    toolbox.script("box.ping", *[ROUND] * 100)

    reply = connect(answers=answering(ELICIT)).call("box.ping")

    assert reply.ending == "failure"
    assert len(toolbox.calls) > 10, "the server gets a fair number of rounds"


@clause("BRIDGE-2")
@on_a_stateless_server
@each("cause", the_client_cancels=None, a_poll_is_refused=RpcError(-32603, "E1"))
def test_a_stateless_task_that_nobody_follows_is_cancelled(connect, toolbox, cause):
    server, mcp = toolbox.servers["box"], connect()
    mcp.call("box.echo")  # What an earlier task had still to send has arrived by then.
    earlier = len(server.received)
    toolbox.script("box.ping", NEEDS_TASKS, STARTED)
    toolbox.script("box.tasks/get", cause or state("working", pollIntervalMs=5000))
    reply = mcp.call("box.ping", wait=False)
    mcp.wait_for("a poll", lambda: about_the_task(server, "tasks/get", earlier))

    if cause:
        assert reply.ending == "failure"
    else:
        mcp.cancel(reply)

    mcp.wait_for("the task's cancellation", lambda: about_the_task(server, "tasks/cancel", earlier))
    assert about_the_task(server, "tasks/cancel", earlier) == [("t1", EXTENSION["extensions"])]


@clause("BRIDGE-1")
@configured(one_server)
@each("answer", a_task=(), no_task_after_all='{"x": 1}')
def test_a_client_without_tasks_sees_nothing_of_one(connect, toolbox, answer):
    toolbox.script("box.must_wait", answer)

    reply = connect(WITHOUT_TASKS).call("box.must_wait", {"x": 1})

    assert reply.text == '{"x": 1}'
    assert META + "related-task" not in reply.result.get("_meta", {}), "the result names no task"
    assert len(toolbox.calls) == 1, "the tool runs once"


@clause("BRIDGE-2")
@configured(one_server)
def test_the_task_behind_a_cancelled_call_is_cancelled(connect, toolbox):
    mcp, fetches = connect(WITHOUT_TASKS), len(toolbox.servers["box"].requests("tasks/result"))
    toolbox.script("box.tasks/result", gate := Gate())
    reply = mcp.call("box.must_wait", {"hold": True}, wait=False)
    *_, fetch = toolbox.wait_for_requests("box", "tasks/result", fetches + 1)
    task = toolbox.log[0].session.tasks[fetch["params"]["taskId"]]

    mcp.cancel(reply)

    try:
        mcp.until("the task's cancellation", lambda: task.status == "cancelled")
    finally:
        gate.open()
