from contextlib import suppress

from jsonschema import Draft202012Validator

from woollama_fixtures import STALL, Gate
from woollama_fixtures.journal import Overdue
from woollama_fixtures.toolbox import STANDARD_TOOLS, Progress, RpcError, Tool

from .. import clause, configured, each
from . import HINTS, IMAGE, LOOKALIKES, ORDER, SHED, TOTAL, aggregating, block, both_transports, every_channel

pytestmark = configured(aggregating)

PROGRESS, CHANGED = "notifications/progress", "notifications/tools/list_changed"


def overlapping(toolbox):
    """The calls that have reached their server, given a moment. A router may let in one at a time."""
    with suppress(Overdue):
        toolbox.wait_for_calls(2, seconds=2)
    return list(toolbox.log)


@clause("MCP-7")
@both_transports
def test_every_tool_is_listed_under_its_own_name(mcp):
    tools = [f"box.{tool.name}" for tool in STANDARD_TOOLS] + [f"shed.{tool.name}" for tool in SHED]

    listings = [mcp.tool(tool) for tool in tools]

    assert [entry.get("description") for entry in listings] == [f"The scripted tool {tool}" for tool in tools]
    names = [entry["name"] for entry in mcp.listed("tools")]
    assert sorted(names) == sorted(set(names))


@clause("MCP-7")
def test_a_schema_with_references_means_the_same(mcp):
    validator = Draft202012Validator(mcp.tool("shed.nested")["inputSchema"])

    assert [validator.is_valid({"sum": {"n": n}}) for n in (1, "one")] == [True, False]


@clause("MCP-7")
@both_transports
def test_an_input_schema_is_kept(mcp):
    assert mcp.tool("shed.order")["inputSchema"] == ORDER


@clause("MCP-7")
@both_transports
def test_an_output_schema_is_kept_and_none_is_invented(mcp):
    assert [mcp.tool(tool).get("outputSchema") for tool in ("shed.total", "shed.order")] == [TOTAL, None]


@clause("MCP-8")
def test_a_title_is_kept(mcp):
    assert mcp.tool("shed.wipe").get("title") == "Wipe everything"


@clause("MCP-8")
def test_annotations_are_kept(mcp):
    assert mcp.tool("shed.wipe").get("annotations") == HINTS


@clause("MCP-9")
@both_transports
def test_arguments_reach_the_tool_unchanged(mcp, toolbox):
    arguments = {"text": 'é🙂"\n\u2028', "big": 2**53 + 1, "none": None, "nested": {"a": [None, False, 0.5]}}

    mcp.call("box.echo", arguments)

    assert toolbox.calls == [("echo", arguments)]


@clause("MCP-9")
def test_a_call_without_arguments_runs(mcp, toolbox):
    reply = mcp.request("tools/call", {"name": mcp.tool("box.ping")["name"]})

    assert (reply.text, toolbox.calls) == ("pong", [("ping", {})])


@clause("MCP-9")
def test_tools_of_one_name_run_on_their_own_servers(mcp, toolbox):
    mcp.call("shed.echo", {"x": 1})
    mcp.call("box.echo", {"x": 2})

    assert (toolbox.calls_to("shed"), toolbox.calls_to("box")) == ([("echo", {"x": 1})], [("echo", {"x": 2})])


@clause("MCP-9")
def test_awkward_names_lead_to_their_own_tools(mcp, toolbox):
    for name in [*LOOKALIKES, "chat"]:
        mcp.call(f"shed.{name}")

    assert toolbox.calls_to("shed") == [(name, {}) for name in [*LOOKALIKES, "chat"]]


@clause("MCP-9")
@both_transports
def test_a_megabyte_goes_there_and_back(mcp):
    text = "é" * 500_000

    assert mcp.call("box.echo", {"x": text}).text.count("é") == len(text)


@clause("MCP-10")
@both_transports
def test_text_and_an_image_keep_their_order(mcp, toolbox, golden):
    toolbox.script("box.ping", {"content": [block("a\n\u2028é"), IMAGE, block("b")]})

    assert mcp.call("box.ping").transcript == golden


@clause("MCP-10")
@each(
    "content",
    nothing=[],
    empty_text=[block("")],
    audio=[{"type": "audio", "data": "QUJD", "mimeType": "audio/wav"}],
    link=[{"type": "resource_link", "uri": "file:///a.txt", "name": "a.txt"}],
    resource=[
        {"type": "resource", "resource": {"uri": "file:///a.txt", "mimeType": "text/plain", "text": "a"}}
    ],
    annotated=[block("a") | {"annotations": {"audience": ["user"], "priority": 0.5}}],
)
def test_each_kind_of_content_passes(mcp, toolbox, content):
    toolbox.script("box.ping", {"content": content})

    reply = mcp.call("box.ping")

    assert (reply.result["content"], reply.ending) == (content, "success")


@clause("MCP-10")
@both_transports
def test_structured_content_passes_beside_its_text(mcp, toolbox, golden):
    structured = {"n": 7, "none": None, "big": 2**53 + 1, "list": [0.5, {"é": False}]}
    toolbox.script("shed.total", {"content": [block("seven")], "structuredContent": structured})

    assert mcp.call("shed.total").transcript == golden


@clause("MCP-10")
@each("tool", with_a_schema="shed.total", without_one="box.ping")
def test_structured_content_passes_alone(mcp, toolbox, tool):
    toolbox.script(tool, {"content": [], "structuredContent": {"n": 7}})

    reply = mcp.call(tool)

    assert (reply.result.get("structuredContent"), reply.ending) == ({"n": 7}, "success")


@clause("MCP-11")
@both_transports
@each("tool", plain="box.ping", with_an_output_schema="shed.total")
def test_a_tools_error_stays_a_tools_error(mcp, toolbox, tool):
    toolbox.script(tool, {"content": [block("E1")], "isError": True})

    reply = mcp.call(tool)

    assert (reply.result.get("isError"), "E1" in reply.text, len(toolbox.calls)) == (True, True, 1)


@clause("MCP-11")
def test_a_servers_protocol_error_is_a_failure(mcp, toolbox):
    toolbox.script("box.ping", RpcError(-32603, "E1"))

    reply = mcp.call("box.ping")

    assert (reply.ending, "E1" in reply.text) == ("failure", True)


@clause("MCP-17")
@both_transports
def test_results_that_come_out_of_order_are_not_crossed(mcp, toolbox):
    gates = [Gate() for _ in range(4)]
    toolbox.script("box.count_to", *gates)

    replies = [mcp.call("box.count_to", {"n": n}, wait=False) for n in range(4)]
    toolbox.wait_for_calls(1)
    mcp.request("ping")
    for gate in reversed(gates):
        gate.open()

    assert [reply.text for reply in replies] == [f"counted to {n}" for n in range(4)]


@clause("MCP-17")
def test_clients_that_use_one_id_get_their_own_results(connect, toolbox):
    clients = [connect() for _ in range(3)]
    toolbox.script("box.count_to", *[gate := Gate()] * 3)

    replies = [mcp.call("box.count_to", {"n": n}, id=7, wait=False) for n, mcp in enumerate(clients)]
    toolbox.wait_for_calls(1)
    clients[-1].request("ping")
    gate.open()

    assert [reply.text for reply in replies] == [f"counted to {n}" for n in range(3)]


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

    assert (report["params"]["progressToken"], reply.text) == (0, "pong")


@clause("MCPX-3")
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


@clause("MCPX-4")
@every_channel
def test_a_cancellation_reaches_the_tool(mcp, toolbox):
    toolbox.script("box.ping", STALL)
    reply = mcp.call("box.ping", wait=False)
    [call] = toolbox.wait_for_calls(1)

    mcp.cancel(reply)

    toolbox.wait_for_cancellation(call)
    assert mcp.call("box.ping").text == "pong"


@clause("MCPX-4")
def test_a_cancellation_spares_another_clients_call_of_that_id(connect, toolbox):
    staying, leaving = connect(), connect()
    toolbox.script("box.ping", gate := Gate(), STALL)
    kept = staying.call("box.ping", id=7, wait=False)
    toolbox.wait_for_calls(1)
    dropped = leaving.call("box.ping", id=7, wait=False)
    first, *later = overlapping(toolbox)

    leaving.cancel(dropped)
    for call in later:
        toolbox.wait_for_cancellation(call)
    gate.open()

    assert (kept.text, first.cancelled) == ("pong", False)


@clause("MCPX-5")
@every_channel
def test_a_change_of_tools_is_announced_and_listed(mcp, toolbox, channel):
    [old], new = toolbox.servers["fickle"].tools, "_".join(channel)
    mcp.tool(f"fickle.{old.name}")
    assert mcp.open().result["capabilities"]["tools"].get("listChanged") is True
    mcp.listen()
    since = len(mcp.inbox)

    toolbox.change_tools("fickle", [Tool(new)])

    mcp.wait_for_notification(CHANGED, since)
    assert mcp.call(f"fickle.{new}", {"x": 1}).text == '{"x": 1}'
    assert mcp.find(f"fickle.{old.name}") is None


@clause("MCPX-10")
def test_all_of_a_tools_error_passes(mcp, toolbox, golden):
    toolbox.script(
        "box.ping", {"content": [block("E1"), IMAGE], "structuredContent": {"n": 7}, "isError": True}
    )

    assert mcp.call("box.ping").transcript == golden


@clause("MCPX-10")
def test_a_results_meta_passes(mcp, toolbox):
    toolbox.script("box.ping", {"content": [], "_meta": {"example.org/trace": "t1"}})

    assert mcp.call("box.ping").result.get("_meta", {}).get("example.org/trace") == "t1"
