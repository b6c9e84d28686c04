"""Tools that run as tasks, which the revision 2025-11-25 has."""

from woollama_fixtures.toolbox.session import Task, message

from ...client.mcp import META
from .. import clause, configured, each, needs
from . import start_task
from .servers import one_server

pytestmark = configured(one_server)

STATUS = "notifications/tasks/status"


@clause("RELAY-16")
@each("tool, support", optional=("box.may_wait", "optional"), required=("box.must_wait", "required"))
def test_a_task_runs_to_its_result(connect, toolbox, tool, support):
    mcp = connect()
    assert mcp.tool(tool).get("execution") == {"taskSupport": support}

    task = start_task(mcp, tool, {"x": 1})
    mcp.until("the task to complete", lambda: mcp.request("tasks/get", task).result["status"] == "completed")
    reply = mcp.request("tasks/result", task)

    assert reply.text == '{"x": 1}'
    assert reply.result.get("_meta", {}).get(META + "related-task") == task, "the result names its task"
    assert len(toolbox.calls) == 1, "the tool runs once"


@clause("RELAY-16")
def test_a_task_is_cancelled_on_its_server(connect, toolbox):
    task = start_task(mcp := connect(), "box.may_wait", {"hold": True})

    cancelled = mcp.request("tasks/cancel", task).result

    assert cancelled["status"] == "cancelled"
    assert cancelled["taskId"] == task["taskId"]
    assert list(toolbox.log[0].session.tasks.values())[-1].status == "cancelled", (
        "the server's task is cancelled"
    )


@clause("RELAY-17")
def test_a_task_is_listed_to_no_other_client(connect):
    owner, other = connect(), connect()
    task = start_task(owner, "box.may_wait", {"hold": True})
    assert owner.request("tasks/get", task).result["status"] == "working"

    reply = other.request("tasks/list")

    # A gateway need not list tasks at all.
    assert reply.response.get("result", {}).get("tasks", []) == [], "the other client sees no task"


@clause("RELAY-18")
def test_a_tool_that_requires_a_task_works_or_is_not_listed(mcp, connect):
    mcp.tool("box.ping")
    client = connect()
    tasks = client.open().result["capabilities"].get("tasks") or {}
    takes_tasks = "call" in tasks.get("requests", {}).get("tools", {})

    if (listed := client.find("box.must_wait")) is None:
        reply = client.call("box.may_wait", {"x": 1})
    elif takes_tasks and listed.get("execution", {}).get("taskSupport") in ("optional", "required"):
        reply = client.request("tasks/result", start_task(client, "box.must_wait", {"x": 1}))
    else:
        reply = client.call("box.must_wait", {"x": 1})

    assert reply.ending == "success", "a tool that is listed can be run"


@clause("RELAY-18")
@needs("extras.mcp")
def test_a_client_without_tasks_can_run_each_tool_that_it_is_shown(mcp, connect):
    mcp.tool("box.ping")
    client = connect("2025-06-18")

    reply = client.call("box.must_wait" if client.find("box.must_wait") else "box.may_wait", {"x": 1})

    assert reply.ending == "success", "a tool that is listed can be run"


@clause("RELAY-16")
@needs("extras.mcp")
def test_each_message_about_a_task_has_the_id_that_its_reader_knows(connect, toolbox):
    mcp, own = connect(), Task("the server's own", (), "working")
    meta = {META + "related-task": {"taskId": own.id}}
    toolbox.script("box.may_wait", {"task": own.state(), "_meta": meta})
    mcp.listen()

    started = mcp.request("tools/call", {"name": mcp.tool("box.may_wait")["name"], "task": {}}).result
    session, own.status = toolbox.log[0].session, "failed"
    session.tasks[own.id] = own
    session.send(message(method=STATUS, params=own.state()))
    states = [mcp.wait_for_notification(STATUS, 0)["params"], *mcp.request("tasks/list").result["tasks"]]

    public = started["task"]["taskId"]
    assert started.get("_meta", {}).get(META + "related-task") == {"taskId": public}
    assert [(each["taskId"], each["status"]) for each in states] == [(public, "failed")] * 2
