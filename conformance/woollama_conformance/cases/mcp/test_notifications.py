"""Progress, log messages and changes to lists."""

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import Log, Progress, Prompt, Resource, Tool

from ...client.mcp import META
from ...wire.mcp import PROGRESS_RISES, STATELESS
from .. import clause, configured, each, needing, needs
from . import both_revisions, every_channel, overlapping
from .servers import one_server

pytestmark = configured(one_server)

PROGRESS, LOG = "notifications/progress", "notifications/message"


@clause("MCPX-3")
@every_channel
def test_progress_comes_in_order_ahead_of_the_result(mcp, toolbox):
    toolbox.script("box.ping", (Progress(1, 2, "half"), Progress(2, 2)))

    reply = mcp.call("box.ping", token="p1")

    keys = ("progressToken", "progress", "total", "message")
    reports = [tuple(map(report.get, keys)) for report in reply.notifications(PROGRESS)]
    assert reports == [("p1", 1, 2, "half"), ("p1", 2, 2, None)]


@clause("MCPX-3")
def test_progress_comes_while_the_tool_runs(mcp, toolbox):
    toolbox.script("box.ping", (Progress(1), seen := Gate()))
    since = len(mcp.inbox)

    reply = mcp.call("box.ping", token=0, wait=False)
    report = mcp.wait_for_notification(PROGRESS, since)
    seen.open()

    assert report["params"]["progressToken"] == 0
    assert reply.text == "pong"


@clause("MCPX-21")
def test_clients_that_use_one_token_get_their_own_progress(connect, toolbox):
    gate, replies = Gate(), []
    for n in (1, 2):
        toolbox.script("box.ping", (gate, Progress(n)))
        replies.append(connect().call("box.ping", token="p1", wait=False))
        toolbox.wait_for_calls(1)
    overlapping(toolbox)
    gate.open()

    steps = [[report["progress"] for report in reply.notifications(PROGRESS)] for reply in replies]
    assert steps == [[1], [2]]


@clause("RELAY-29")
def test_progress_that_does_not_rise_is_held_back(mcp, toolbox, sandbox):
    toolbox.script("box.ping", tuple(map(Progress, [2, 2, 1, 3])))

    reports = mcp.call("box.ping", token="p1").notifications(PROGRESS)

    # The fault is the server's, so passing it on breaks this clause and no MUST.
    sandbox.noticed -= {violation for violation in sandbox.noticed if violation.clause == PROGRESS_RISES}
    assert [report["progress"] for report in reports] == [2, 3]


def call_with_logs(mcp, level):
    """Ask for log messages of this level and above, and make a call."""
    mcp.tool("box.ping")
    mcp.listen()
    mcp.request("logging/setLevel", {"level": level})
    return mcp.call("box.ping")


def levels_logged(mcp):
    """Return the levels of all log messages, once an error has come. They need not precede the result."""
    mcp.wait_for("a log message", lambda: "error" in [each.get("level") for each in mcp.received(LOG)])
    return [each.get("level") for each in mcp.received(LOG)]


@clause("RELAY-10")
def test_log_messages_reach_the_caller(connect, toolbox):
    mcp = connect()
    toolbox.script("box.ping", (Log("debug", {"rows": [1, None]}), Log("error", "é")))

    call_with_logs(mcp, "debug")

    assert levels_logged(mcp) == ["debug", "error"]
    assert [each.get("data") for each in mcp.received(LOG)] == [{"rows": [1, None]}, "é"]


@clause("RELAY-10")
@needs("mcp.clients")
def test_another_clients_level_costs_no_log_message(connect, toolbox):
    curious, quiet = connect(), connect()
    call_with_logs(curious, "debug")
    call_with_logs(quiet, "error")
    toolbox.script("box.ping", (Log("debug", "detail"), Log("error", "last")))

    curious.call("box.ping")

    assert levels_logged(curious) == ["debug", "error"]


@clause("RELAY-11")
def test_log_messages_below_the_level_are_left_out(connect, toolbox):
    mcp = connect()
    toolbox.script("box.ping", (Log("info", "low"), Log("warning", "equal"), Log("error", "high")))

    call_with_logs(mcp, "warning")

    assert levels_logged(mcp) == ["warning", "error"]


@clause("RELAY-42")
def test_a_stateless_client_gets_the_log_messages_of_an_older_server(connect, toolbox):
    toolbox.script("box.ping", (Log("info", "low"), Log("warning", "equal"), Log("error", "high")))

    reply = connect(STATELESS).call("box.ping", meta={META + "logLevel": "warning"})

    assert [each.get("level") for each in reply.notifications(LOG)] == ["warning", "error"]


@clause("RELAY-43")
def test_a_stateless_call_without_a_level_gets_no_log_message(connect, toolbox):
    toolbox.script("box.ping", Log("error", "unwanted"))

    reply = connect(STATELESS).call("box.ping")

    assert reply.text == "pong"
    assert reply.notifications(LOG) == [], "no log message is sent"


@clause("RELAY-12")
def test_a_log_message_goes_to_no_other_client(connect, toolbox):
    caller, bystander = connect(), connect()
    call_with_logs(bystander, "debug")
    toolbox.script("box.ping", Log("error", "private"))

    call_with_logs(caller, "debug")
    levels_logged(caller)
    bystander.call("box.ping")

    assert bystander.received(LOG) == [], "the other client gets no log message"


def change_is_followed(mcp, toolbox, kind, entry_named, name):
    """Let the server offer one entry and then another in its place, and check what the client learns."""
    mcp.tool("box.ping")
    declared = mcp.open().result["capabilities"].get(kind, {})
    assert declared.get("listChanged") is True, f"the capability {kind} declares listChanged"
    toolbox.offer("box", entry_named(f"old_{name}"))
    mcp.entry(f"box.old_{name}", kind)
    mcp.listen({f"{kind}ListChanged": True})
    since = len(mcp.inbox)

    toolbox.offer("box", entry_named(f"new_{name}"), instead_of=f"old_{name}")

    mcp.wait_for_notification(f"notifications/{kind}/list_changed", since)
    mcp.entry(f"box.new_{name}", kind)
    assert mcp.find(f"box.old_{name}", kind) is None, "the entry that was withdrawn is not listed"


@clause("MCPX-5")
@every_channel
def test_a_change_of_tools_is_announced_and_listed(mcp, toolbox, channel):
    name = f"{channel.transports[0]}_{channel.revision[:4]}"

    change_is_followed(mcp, toolbox, "tools", Tool, name)

    assert mcp.call(f"box.new_{name}", {"x": 1}).text == '{"x": 1}'


@clause("MCPX-5")
def test_a_change_within_a_tool_is_listed(mcp, toolbox):
    toolbox.offer("box", Tool("edited"))
    mcp.tool("box.edited")
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}

    toolbox.offer("box", Tool("edited", schema), instead_of="edited")

    mcp.until(
        "the new schema to be listed", lambda: (mcp.find("box.edited") or {}).get("inputSchema") == schema
    )


@clause("RELAY-39")
@both_revisions
@each(
    "kind, entry_named",
    prompts=needing(("prompts", Prompt), "mcp.prompts"),
    resources=needing(("resources", lambda name: Resource(name, f"note://box/{name}")), "mcp.resources"),
)
def test_a_change_of_another_list_is_announced_and_listed(mcp, toolbox, channel, kind, entry_named):
    change_is_followed(mcp, toolbox, kind, entry_named, channel.revision[:4])
