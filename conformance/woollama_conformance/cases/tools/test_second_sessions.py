"""What a router must forget, keep or say again when a server restarts, is replaced or changes hands."""

from itertools import takewhile

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import Log, Sends

from .. import clause, needs
from ..mcp import start_task
from ..mcp.servers import ANSWERS, ELICIT, QUESTIONS, TODAY, answering, question
from .lookalikes import MARKS, changing, each_server_with_a_session, restart, servers_edited

pytestmark = MARKS

ROOTS, ROOTS_CHANGED = "roots/list", "notifications/roots/list_changed"


@clause("MCPX-62")
@needs("mcp.tasks")
@each_server_with_a_session
def test_an_old_task_is_not_taken_for_a_new_one_of_its_number(connect, toolbox, name):
    mcp, tasks = connect(), []
    for number in range(2):
        restart(mcp, toolbox, name)
        tasks.append(start_task(mcp, f"{name}.may_wait", {"n": number}))
    old, new = tasks

    assert [mcp.request(f"tasks/{verb}", old).ending for verb in ("get", "result")] == ["failure"] * 2
    assert [each["taskId"] for each in mcp.request("tasks/list").result["tasks"]] == [new["taskId"]]
    assert mcp.request("tasks/result", new).text == '{"n": 1}'


@clause("MCPX-62")
@needs("mcp.tasks")
def test_a_request_about_a_task_is_not_sent_to_the_next_session(connect, toolbox):
    task = start_task(mcp := connect(), "far.may_wait", {"hold": True})
    toolbox.kill("far")

    assert mcp.request("tasks/cancel", task).ending == "failure"

    assert mcp.call("far.ping").text == "pong"
    methods = [each.get("method") for each in toolbox.log[-1].session.received]
    assert "tasks/cancel" not in methods, "in the new session, the id may be that of another task"


@clause("MCPX-34")
def test_each_kind_of_request_runs_once_whenever_a_session_is_forgotten(mcp, toolbox):
    uri, server = mcp.uri("far.today"), toolbox.servers["far"]
    mcp.entry("far.dialogue", "prompts")
    requests = {
        "tools/call": lambda: mcp.call("far.ping"),
        "prompts/get": lambda: mcp.prompt("far.dialogue"),
        "resources/read": lambda: mcp.read(uri),
    }
    mcp.call("far.ping")

    for method, request in requests.items():
        earlier = len(server.requests(method))
        toolbox.kill("far")

        assert request().ending == "success"
        assert len(server.requests(method)) == earlier + 1, "the request arrives once"


@clause("RELAY-10")
@needs("mcp.logging")
def test_a_new_session_is_asked_for_log_messages_again(connect, toolbox):
    mcp = connect()
    mcp.request("logging/setLevel", {"level": "info"})

    for _ in range(2):
        restart(connect(), toolbox, "near")
        # Until it is asked for a level, a server may send as little as it likes.
        if not any(each.get("method") == "logging/setLevel" for each in toolbox.log[-1].session.received):
            toolbox.log[-1].session.log_level = "emergency"
        toolbox.script("near.ping", Log("info", "a"))

        assert len(mcp.call("near.ping").notifications("notifications/message")) == 1


def with_roots(connect, name):
    mcp = connect(answers={ROOTS: {"result": {"roots": [{"uri": f"file:///{name}"}]}}})
    mcp.listen()
    return mcp


@clause("MCPX-57")
@needs("mcp.roots", "mcp.subscriptions")
def test_a_server_is_told_of_other_roots_before_each_request_of_another_client(connect, toolbox):
    holder, other = with_roots(connect, "holder"), with_roots(connect, "other")
    uri = other.uri("edited.today")
    requests = {
        "tools/call": lambda mcp: mcp.call("edited.ping"),
        "prompts/get": lambda mcp: mcp.prompt("edited.dialogue"),
        "resources/read": lambda mcp: mcp.read(uri),
        "resources/subscribe": lambda mcp: mcp.request("resources/subscribe", {"uri": uri}),
    }
    for method, request in requests.items():
        holder.call("edited.ask", question(ROOTS))
        received = toolbox.log[-1].session.received
        since = len(received)

        holder.call("edited.echo")
        other.notify(ROOTS_CHANGED)
        request(other)

        seen = [
            each["method"] for each in received[since:] if each.get("method") in (*requests, ROOTS_CHANGED)
        ]
        assert seen == ["tools/call", ROOTS_CHANGED, method]


@clause("MCPX-57")
@needs("mcp.roots")
def test_a_server_has_the_roots_of_each_client_in_turn(connect, toolbox):
    clients = {"a": with_roots(connect, "a"), "b": with_roots(connect, "b"), "": connect()}
    clients["a"].call("edited.ask", question(ROOTS))
    session = toolbox.log[-1].session

    for name in "b", "a", "", "a", "", "b":
        since, mcp = len(session.received), clients[name]
        # A server that is told of a change asks again, before it answers any later ping.
        toolbox.script("edited.on/ping", has_asked := Gate())
        reply = mcp.call("edited.ping", wait=False)
        mcp.wait_for("a message to the server", lambda since=since: session.received[since:])
        assert session.received[since].get("method") == ROOTS_CHANGED

        toolbox.servers["edited"].ask(session, ROOTS, {})
        has_asked.open()

        assert reply.text == "pong"
        before = takewhile(lambda each: each.get("method") != "tools/call", session.received[since:])
        given = [each["result"]["roots"] for each in before if "result" in each]
        assert given == [[{"uri": f"file:///{name}"}] * bool(name)]


@clause("MCPJSON-2")
@needs("extras.hardening")
def test_a_tool_that_is_switched_off_while_its_call_waits_is_not_run(sandbox, router, connect, toolbox):
    mcp, server = connect(), toolbox.servers["edited"]
    mcp.tool("edited.secret")
    toolbox.script("edited.on/initialize", slow := Gate())

    with servers_edited(sandbox, router, mcp, changing("edited", excludeTools=["secret"])):
        mcp.wait_for("the successor's handshake", lambda: not server.scripts["on/initialize"])
        replies = [mcp.call(f"edited.{tool}", wait=False) for tool in ("secret", "echo")]
        mcp.call("near.ping")
        slow.open()

        assert [reply.ending for reply in replies] == ["failure", "success"]
        assert "secret" not in [tool for tool, _ in toolbox.calls]


@clause("MCPX-58")
@needs("extras.hardening", "mcp.elicitation")
def test_a_replaced_server_stays_for_a_call_that_waits_for_its_user(sandbox, router, connect, toolbox):
    mcp = connect(answers=answering(ELICIT))
    mcp.answer_to = lambda _: None
    reply = mcp.call("modern.ask", question(ELICIT), wait=False)
    asked = mcp.wait_for_notification(ELICIT, 0)
    old, launches = toolbox.log[0].link, len(toolbox.launches("modern"))

    with servers_edited(sandbox, router, mcp, changing("modern", env={"EDITION": "2"})):
        mcp.wait_for("the successor", lambda: len(toolbox.launches("modern")) > launches)
        mcp.respond(asked["id"], {"result": ANSWERS[ELICIT]})

        assert reply.ending == "success"
        mcp.wait_for("the replaced server to end", lambda: old.disconnected)


@clause("MCPX-58")
@needs("extras.hardening")
def test_a_uri_goes_to_the_server_that_a_reload_puts_first(sandbox, router, connect, toolbox):
    mcp = connect()
    mcp.uri("edited.today")
    launches = len(toolbox.launches("edited"))

    def owner():
        return mcp.read(TODAY.uri).result["contents"][0].get("text", "").partition(" ")[0]

    with servers_edited(sandbox, router, mcp, lambda servers: {"edited": servers["edited"]} | servers):
        mcp.until("the URI to change hands", lambda: owner() == "edited")

        assert mcp.find("edited.today", "resources")["uri"] == TODAY.uri
        assert len(toolbox.launches("edited")) == launches, "an entry that only moves is not restarted"
    assert owner() == "near"


@clause("RELAY-19")
@needs("mcp.elicitation")
def test_questions_of_one_id_from_two_servers_get_their_own_answers(connect, toolbox):
    mcp, gate, asked = connect(answers=answering(ELICIT)), Gate(), {}
    mcp.answer_to = lambda _: None
    calls = []
    for name in "edited", "far":
        since = len(mcp.inbox)
        toolbox.script(f"{name}.ping", (Sends(ELICIT, QUESTIONS[ELICIT], "shared"), gate))
        calls.append(mcp.call(f"{name}.ping", wait=False))
        asked[name] = mcp.wait_for_notification(ELICIT, since)["id"]

    def answers(name):
        return [each.get("result") for each in toolbox.servers[name].received if each.get("id") == "shared"]

    for name, id in asked.items():
        mcp.respond(id, answer := {"result": {"action": "accept", "content": {"name": name}}})
        mcp.wait_for("the answer", lambda name=name: answers(name))
        assert answers(name) == [answer["result"]]
    gate.open()
    assert [call.text for call in calls] == ["pong"] * 2
