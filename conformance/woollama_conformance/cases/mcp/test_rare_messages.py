"""Messages that MCP allows but few clients and servers send, and requests whose parameters are wrong."""

import json
from contextlib import suppress

from woollama_fixtures import Gate
from woollama_fixtures.journal import Overdue
from woollama_fixtures.toolbox import Computed, Log, Progress, Prompt, RpcError, Sends
from woollama_fixtures.toolbox.session import LOG_LEVELS

from ...client.mcp import META
from ...client.mcp_transports import event_ids
from ...wire.mcp import BATCHING, STATELESS
from .. import clause, configured, needs
from . import AUDIO, block, start_task
from .asking import held_call, named
from .servers import ANSWERS, ELICIT, QUESTIONS, TODAY, answering, one_server, question, several_servers

pytestmark = [configured(one_server), needs("extras.mcp", "mcp.http")]

LOG, CANCELLED = "notifications/message", "notifications/cancelled"
ARGUMENT = {"name": "who", "value": ""}
WRONG = [
    ("logging/setLevel", {"level": "loud"}),
    ("logging/setLevel", {}),
    ("completion/complete", {"ref": {"type": "ref/tool", "name": "a"}, "argument": ARGUMENT}),
    ("completion/complete", {"ref": {"type": "ref/resource"}, "argument": ARGUMENT}),
    ("completion/complete", {"argument": ARGUMENT}),
    ("prompts/get", {"name": 7}),
    ("resources/read", {}),
    ("resources/subscribe", {}),
    ("resources/unsubscribe", {}),
    ("tasks/get", {}),
]
WRONG_WHEN_STATELESS = [
    ("tools/list", {"_meta": {META + "clientCapabilities": "all"}}),
    ("tools/list", {"_meta": {META + "logLevel": "loud"}}),
    ("subscriptions/listen", {}),
    ("subscriptions/listen", {"notifications": {"resourceSubscriptions": "note://box/today"}}),
]


@clause("MCPX-48")
@needs("mcp.stateless")
def test_wrong_parameters_are_refused(connect):
    mcp, stateless = connect(), connect(STATELESS)
    bare = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}

    codes = [mcp.request(*request).error_code for request in WRONG]
    codes += [stateless.request(*request).error_code for request in WRONG_WHEN_STATELESS]
    for params in {}, {"params": {"_meta": {META + "clientCapabilities": {}}}}:
        reply = stateless.http("POST", bare | params, headers={"mcp-method": "tools/list"}).wait()
        codes.append(json.loads(reply.body).get("error", {}).get("code"))

    assert codes == [-32602] * len(codes)


@clause("MCPX-48")
@needs("mcp.stateless")
def test_each_revision_has_only_its_own_methods(connect):
    of_sessions = ["ping", "logging/setLevel", "resources/subscribe", "tasks/result", "tasks/list"]
    mcp, stateless = connect(), connect(STATELESS)

    codes = [stateless.request(method).error_code for method in ["initialize", *of_sessions]]
    codes += [mcp.request(method).error_code for method in ("server/discover", "tasks/update")]

    assert codes == [-32601] * len(codes)


@clause("MCPX-48")
@needs("mcp.tasks", "mcp.stateless")
def test_a_sessions_task_is_unknown_to_all_others(connect):
    task = start_task(owner := connect(), "box.may_wait", {"hold": True})
    stateless = connect(STATELESS)
    stateless.declared = {"extensions": {META + "tasks": {}}}

    codes = [other.request("tasks/cancel", task).error_code for other in (connect(), stateless)]

    assert codes == [-32602, -32602]
    assert owner.request("tasks/get", task).result["status"] == "working"


@clause("RELAY-16")
def test_a_task_that_its_server_has_dropped_is_left_out_of_the_list(connect, toolbox):
    mcp = connect()
    tasks = [start_task(mcp, "box.may_wait", {"hold": True}) for _ in range(3)]
    known = toolbox.log[0].session.tasks
    known[f"dropped-{len(known)}"] = known.pop(list(known)[-2])  # The server numbers tasks by their count.

    listed = mcp.request("tasks/list").result["tasks"]

    assert {each["taskId"] for each in listed} == {tasks[0]["taskId"], tasks[2]["taskId"]}


@clause("RELAY-18")
@needs("mcp.tasks")
def test_a_client_whose_revision_has_no_tasks_starts_none(connect):
    mcp = connect("2025-06-18")

    reply = mcp.request("tools/call", {"name": mcp.tool("box.may_wait")["name"], "task": {}})

    assert reply.result.get("content") == [block("{}")]


@clause("MCPX-25")
@needs("mcp.tasks")
def test_a_call_that_asked_for_a_task_fails_with_a_protocol_error(connect, toolbox):
    mcp = connect()
    toolbox.script("box.may_wait", {"content": "not a list"})

    reply = mcp.request("tools/call", {"name": mcp.tool("box.may_wait")["name"], "task": {}})

    assert reply.error_code == -32603


@clause("RELAY-19")
@needs("mcp.tasks", "mcp.elicitation")
def test_a_question_about_a_task_goes_to_the_tasks_client(connect, toolbox):
    mcp = connect(answers=answering(ELICIT))
    task, related = start_task(mcp, "box.may_wait", {}), META + "related-task"

    def ask(params):
        about = {"_meta": {related: {"taskId": params["taskId"]}}}
        return Sends(ELICIT, QUESTIONS[ELICIT] | about, "about-a-task")

    toolbox.script("box.tasks/result", (Computed(ask), gate := Gate()))
    with held_call(connect(), toolbox):
        result = mcp.request("tasks/result", task, wait=False)
        # A gateway may let in one request at a time. Then the question comes after the other client's call.
        with suppress(Overdue):
            toolbox.journal.wait_for("a question", lambda: ELICIT in str(mcp.inbox), 2)
    asked = mcp.wait_for_notification(ELICIT, 0)
    gate.open()

    assert asked["params"]["_meta"][related] == task
    assert result.text == "{}"


@clause("ASK-3")
def test_a_question_that_its_server_withdraws_is_withdrawn_from_the_client(connect, toolbox):
    mcp = connect()
    with held_call(mcp, toolbox) as held:
        (_, withdrawn), (kept, arrived) = held.ask(), held.ask()
        id, _ = list(held.call.session.questions)[-2:]

        held.call.session.send({"jsonrpc": "2.0", "method": CANCELLED, "params": {"requestId": id}})

        assert mcp.wait_for_notification(CANCELLED, 0)["params"]["requestId"] == withdrawn["id"]
        mcp.respond(arrived["id"], {"result": ANSWERS[ELICIT]})
        assert held.response_to(kept).get("result") == ANSWERS[ELICIT], "the other question stays open"


@clause("ASK-3")
def test_all_questions_of_a_cancelled_call_are_refused(connect, toolbox):
    mcp = connect()
    with held_call(mcp, toolbox) as held:
        questions = [held.ask()[0] for _ in range(2)]
        tasks = [held.ask_as_task()[0] for _ in range(2)]

        mcp.cancel(held.reply)

        assert ["error" in held.response_to(each) for each in questions] == [True, True]
        assert [held.error_code("tasks/result", named(each)) for each in tasks] == [-32603, -32603]


@clause("RELAY-21")
@needs("mcp.stateless", "mcp.elicitation")
def test_a_retry_without_the_answer_is_asked_again(connect, toolbox):
    mcp = connect(STATELESS, answering(ELICIT))
    first = mcp.call("box.ask", question(ELICIT))

    second = mcp.request("tools/call", first.params | {"requestState": first.result["requestState"]})

    assert second.result.get("inputRequests") == first.result["inputRequests"]
    assert mcp.request("tools/call", first.params | {"requestState": ""}).error_code == -32602
    assert json.loads(mcp.with_input(second).text) == ANSWERS[ELICIT]
    for used_up in first, second:
        mcp.with_input(used_up)
    assert len(toolbox.calls) == 1, "the tool runs once"


@clause("RELAY-11")
def test_each_log_level_lets_through_itself_and_those_above(connect, toolbox):
    mcp = connect()
    for at, level in enumerate(LOG_LEVELS):
        toolbox.script("box.ping", tuple(Log(each, "a") for each in LOG_LEVELS))
        assert mcp.request("logging/setLevel", {"level": level}).result == {}

        assert [each["level"] for each in mcp.call("box.ping").notifications(LOG)] == list(LOG_LEVELS[at:])


@clause("RELAY-29")
def test_progress_that_stands_still_is_dropped(connect, toolbox):
    toolbox.script("box.ping", tuple(map(Progress, (-1, 0, 0, 0.5))))

    reports = connect().call("box.ping", token=0).notifications("notifications/progress")

    assert [each["progress"] for each in reports] == [-1, 0, 0.5]


@clause("RELAY-30")
@needs("mcp.prompts")
def test_each_message_of_a_prompt_is_fitted_to_an_older_client(connect, toolbox):
    contents = [block("a"), AUDIO, {"type": "resource_link", "name": "today", "uri": TODAY.uri}]
    prompt = {"messages": [{"role": "assistant", "content": content} for content in contents]}
    toolbox.script("box.prompts/get", prompt, prompt)

    for revision, types in ("2024-11-05", ["text"] * 3), (BATCHING, ["text", "audio", "text"]):
        messages = connect(revision).prompt("box.dialogue").result["messages"]

        assert [each["content"]["type"] for each in messages] == types
        assert {each["role"] for each in messages} == {"assistant"}
        assert TODAY.uri in messages[-1]["content"]["text"]


@clause("RELAY-31")
def test_a_batch_of_notifications_gets_no_response(connect):
    (mcp := connect(BATCHING)).open()
    notification = {"jsonrpc": "2.0", "method": CANCELLED, "params": {"requestId": "none"}}

    assert mcp.http("POST", [notification, notification]).wait().status == 202


@clause("MCPX-24")
def test_a_servers_batch_is_read_past_a_malformed_message(connect, toolbox):
    def batch(_):
        messages = [
            {"method": CANCELLED, "params": {"requestId": []}},
            {"method": LOG, "params": {"level": "emergency", "data": "a"}},
            {"id": toolbox.log[0].id, "result": {"content": [block("in a batch")]}},
        ]
        return json.dumps([{"jsonrpc": "2.0"} | each for each in messages]).encode()

    toolbox.script("box.ping", Computed(batch))

    reply = connect().call("box.ping")

    assert reply.text == "in a batch"
    assert [each["data"] for each in reply.notifications(LOG)] == ["a"]


@clause("MCPEND-3")
@configured(several_servers)
def test_every_call_ends_with_its_session(connect, toolbox):
    # The calls go to two servers, since a router may run one call at a time on each.
    mcp, gate, tools = connect(), Gate(), ("box.ping", "shed.ping")
    for tool in tools:
        toolbox.script(tool, gate)
    replies = [mcp.call(tool, wait=False) for tool in tools]
    calls = toolbox.wait_for_calls(2)

    mcp.close()

    assert [reply.http.wait().status != 500 for reply in replies] == [True, True]
    for call in calls:
        toolbox.wait_for_cancellation(call)
    gate.open()
    mcp.wait_for("the end of the calls", lambda: all(call.finished for call in calls))


@clause("RELAY-39")
@needs("mcp.prompts")
def test_a_list_whose_refresh_fails_is_kept_and_asked_for_again(connect, toolbox):
    mcp, server = connect(), toolbox.servers["box"]
    mcp.entry("box.greet", "prompts")
    asked = len(server.requests("prompts/list"))
    toolbox.script("box.prompts/list", *[RpcError(-32603, "busy")] * 3)

    toolbox.offer("box", Prompt("after_a_failure"))

    toolbox.wait_for_requests("box", "prompts/list", asked + 1)
    assert mcp.find("box.greet", "prompts") is not None, "the earlier list is kept"
    mcp.entry("box.after_a_failure", "prompts")


@clause("RELAY-7")
def test_a_resource_with_two_names_is_watched_until_both_are_given_up(connect, toolbox):
    mcp, server, updated = connect(), toolbox.servers["box"], "notifications/resources/updated"
    names = [mcp.uri("box.today"), f"woollama://box/{TODAY.uri}"]
    mcp.subscribe(names[0])
    mcp.request("resources/subscribe", {"uri": names[1]})

    server.announce_update(TODAY.uri)
    mcp.wait_for("two updates", lambda: len(mcp.received(updated)) >= 2)
    mcp.request("resources/unsubscribe", {"uri": names[0]})
    mcp.call("box.ping")
    server.announce_update(TODAY.uri)
    mcp.wait_for("a third update", lambda: len(mcp.received(updated)) >= 3)

    *both, last = [each["uri"] for each in mcp.received(updated)]
    assert (sorted(both), last) == (sorted(names), names[1])


@clause("MCPLIMIT-1")
@needs("mcp.subscriptions")
def test_a_client_may_have_1000_subscriptions(connect):
    (mcp := connect(BATCHING)).open()
    subscribe = {"jsonrpc": "2.0", "method": "resources/subscribe"}
    days = [*range(1000), 0, 1000]
    batch = [subscribe | {"id": at, "params": {"uri": f"note://days/{day}"}} for at, day in enumerate(days)]

    reply = mcp.http("POST", batch).wait()

    responses = json.loads(reply.events[-1].data) if reply.events else reply.json
    assert [each["error"]["code"] for each in responses if "error" in each] == [-32602]


@clause("MCPLIMIT-1")
@needs("mcp.progress", "mcp.resumption")
def test_the_last_10000_events_are_kept_for_resuming(connect, toolbox):
    def steps(params):
        report = {"jsonrpc": "2.0", "method": "notifications/progress"}
        lines = (json.dumps(report | {"params": params["_meta"] | {"progress": at}}) for at in range(10_000))
        return "\n".join(lines).encode()

    mcp = connect()
    toolbox.script("box.ping", Computed(steps))
    params = {"name": mcp.tool("box.ping")["name"], "_meta": {"progressToken": 1}}
    ids = event_ids(
        mcp.http("POST", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).wait()
    )

    kept, gone = (
        mcp.http("GET", headers={"last-event-id": ids[-lost - 1]}).wait() for lost in (10_000, 10_001)
    )

    assert len(event_ids(kept)) == 10_000
    assert gone.status == 400


@clause("RELAY-7")
@needs("mcp.stateless")
def test_a_subscription_that_the_server_refuses_is_not_acknowledged(connect, toolbox):
    mcp = connect(STATELESS)
    uris = [mcp.uri("box.today"), mcp.uri("box.tomorrow")]
    toolbox.script("box.resources/subscribe", RpcError(-32603, "E1"))

    listening = mcp.send("subscriptions/listen", {"notifications": {"resourceSubscriptions": uris}})
    agreed = mcp.wait_for_notification("notifications/subscriptions/acknowledged", 0)["params"]
    mcp.cancel(listening)

    assert agreed["notifications"] == {"resourceSubscriptions": uris[1:]}
