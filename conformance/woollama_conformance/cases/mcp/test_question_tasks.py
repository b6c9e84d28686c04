"""A server that asks its question as a task, which the router keeps in the client's place."""

from datetime import datetime

from woollama_fixtures import Gate

from ...client.mcp import META
from .. import clause, configured, each
from . import overlapping
from .asking import held_call, named
from .servers import ANSWERS, ELICIT, QUESTIONS, one_server

pytestmark = configured(one_server)

SAMPLE = "sampling/createMessage"
OWN_META = {"example.org/own": "M1"}
ABOUT_A_TASK = ("tasks/get", "tasks/result", "tasks/cancel")
REFUSAL = {"code": 7, "message": "E1", "data": {"why": "é"}}


def faults_of(task):
    """Name the members that MCP requires of a task, and that this one lacks or has in another form."""

    def is_a_time(value):
        try:
            return datetime.fromisoformat(value).tzinfo is not None
        except (TypeError, ValueError):
            return False

    sound = {
        "taskId": isinstance(task.get("taskId"), str),
        "createdAt": is_a_time(task.get("createdAt")),
        "lastUpdatedAt": is_a_time(task.get("lastUpdatedAt")),
        # A client has ten minutes for its answer, so the task may not promise less.
        "ttl": "ttl" in task and (task["ttl"] is None or task["ttl"] >= 600_000),
    }
    return [name for name, is_sound in sound.items() if not is_sound]


@clause("ASK-1")
@each("method", elicitation=ELICIT, sampling=SAMPLE)
def test_the_server_gets_a_task_and_then_its_answer(connect, toolbox, method):
    with held_call(mcp := connect("2025-06-18"), toolbox) as server:
        kind, _, verb = method.partition("/")
        declared = server.call.session.capabilities.get("tasks", {})
        assert verb in declared.get("requests", {}).get(kind, {}), "the router offers to run it as a task"

        task, question = server.ask_as_task(method)
        waiting = server.send("tasks/result", named(task))
        before = server.result("tasks/get", named(task))
        assert question["params"] | {"_meta": {}} == QUESTIONS[method] | {"_meta": {}}, (
            "the client gets a plain question"
        )
        assert waiting.response == {}, "`tasks/result` waits for the answer"
        mcp.respond(question["id"], {"result": ANSWERS[method] | {"_meta": OWN_META}})

        answer = ANSWERS[method] | {"_meta": OWN_META | {META + "related-task": named(task)}}
        assert server.response_to(waiting).get("result") == answer
        assert server.result("tasks/result", named(task)) == answer, "the answer can be fetched again"
        states = [task, before, server.result("tasks/get", named(task))]

    assert [state.get("status") for state in states] == ["working", "working", "completed"]
    assert [fault for state in states for fault in faults_of(state)] == [], "each state is a valid task"
    assert server.reply.text == "pong"


@clause("ASK-1")
def test_a_clients_error_fails_its_own_task_alone(connect, toolbox):
    with held_call(mcp := connect(), toolbox) as server:
        (spared, _), (task, question) = server.ask_as_task(), server.ask_as_task()

        mcp.respond(question["id"], {"error": REFUSAL})

        assert server.response_to(server.send("tasks/result", named(task))).get("error") == REFUSAL
        state = server.result("tasks/get", named(task))
        assert state.get("status") == "failed"
        assert "E1" in state.get("statusMessage", ""), "the task's state gives the cause"
        assert server.result("tasks/get", named(spared)).get("status") == "working"


@clause("ASK-2")
def test_a_server_cancels_its_task(connect, toolbox):
    with held_call(mcp := connect(), toolbox) as server:
        assert "cancel" in server.call.session.capabilities.get("tasks", {}), "the router offers that"
        task, question = server.ask_as_task()

        state = server.result("tasks/cancel", named(task))

        assert state.get("status") == "cancelled"
        assert named(state) == named(task)
        told = mcp.wait_for_notification("notifications/cancelled", 0)["params"]
        assert told["requestId"] == question["id"], "the client's question is withdrawn"
        assert server.error_code("tasks/result", named(task)) is not None, "the task has no result"
        assert server.error_code("tasks/cancel", named(task)) == -32602, "it cannot be cancelled twice"


@clause("ASK-2")
def test_a_request_about_no_task_is_refused(connect, toolbox):
    with held_call(connect(), toolbox) as server:
        task, _ = server.ask_as_task()

        wrong = [{"taskId": "unknown"}, {"taskId": 7}, {}]
        codes = {server.error_code(method, params) for method in ABOUT_A_TASK for params in wrong}

        assert codes == {-32602}
        assert server.error_code("tasks/unknown", named(task)) == -32601


@clause("ASK-3")
@each("as_task", plain=False, task=True)
@each("ending", cancellation="cancel", end_of_session="close", end_of_session_after_the_call="later")
def test_a_server_learns_that_no_answer_will_come(connect, toolbox, as_task, ending):
    with held_call(mcp := connect(), toolbox) as server:
        waiting = server.send("tasks/result", named(server.ask_as_task()[0])) if as_task else server.ask()[0]
        if ending == "later":
            server.end()
            assert server.reply.text == "pong"
        server.result("ping", {})
        assert waiting.response == {}, "the question stays open until then"

        mcp.cancel(server.reply) if ending == "cancel" else mcp.close()

        assert "error" in server.response_to(waiting), "the server gets an error"


@clause("ASK-3")
@each("as_task", plain=False, task=True)
def test_a_question_outlasts_the_cancellation_of_another_call(connect, toolbox, as_task):
    with held_call(mcp := connect(), toolbox) as server:
        asked, question = server.ask_as_task() if as_task else server.ask()
        waiting = server.send("tasks/result", named(asked)) if as_task else asked
        toolbox.script("box.echo", gate := Gate())
        dropped = (other := connect()).call("box.echo", wait=False)
        _, *later = overlapping(toolbox)
        other.cancel(dropped)
        for call in later:
            toolbox.wait_for_cancellation(call)
        gate.open()

        mcp.respond(question["id"], {"result": ANSWERS[ELICIT]})

        assert server.response_to(waiting).get("result", {}).get("content") == ANSWERS[ELICIT]["content"]


@clause("ASK-4")
def test_a_server_may_have_1000_tasks(connect, toolbox):
    with held_call(mcp := connect(), toolbox) as server:
        (oldest, question), (second, _) = server.ask_as_task(), server.ask_as_task()
        for _ in range(999):
            last = server.send(ELICIT, QUESTIONS[ELICIT] | {"task": {}})
        server.response_to(last)

        assert server.error_code("tasks/get", named(oldest)) == -32602, "the oldest is forgotten"
        assert server.result("tasks/get", named(second)).get("status") == "working"
        withdrawal = f'"requestId":"{question["id"]}"'.encode()
        server.reply.http.wait_until(
            "the withdrawal of the oldest",
            lambda: withdrawal in server.reply.http.received.replace(b" ", b""),
        )
        mcp.disconnect()
