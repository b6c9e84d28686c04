"""Servers that break the protocol, beside one that keeps to it."""

import json
import re
from itertools import count, repeat

from woollama_fixtures import Gate, Pause, calls, says
from woollama_fixtures.toolbox import Computed, RpcError, Sends, Stderr, Tool, Toolbox

from ...target import Config, recipe
from ...wire.mcp import STATELESS
from .. import clause, configured, each, needs
from . import health_of, tools_of
from .tasks import DONE, NEEDS_TASKS, STARTED, state

SLOPPY = [
    Tool("sound"),
    Tool("untyped", {}),
    Tool("malformed", {"type": "object", "required": "x"}),
    Tool("scalar", fields={"outputSchema": {"type": "integer"}}),
]


def faulty(sandbox):
    toolbox = sandbox.fake(Toolbox)
    circling = {"tools": [Tool("t").listing("circling")], "nextCursor": "again"}
    nested = [Tool("mcp__a__once"), Tool("mcp__b__mcp__a__twice")]
    return Config(
        servers={
            "box": toolbox.serve("box"),
            "toolless": toolbox.serve("toolless", capabilities={"prompts": {}}),
            "moved": {"url": toolbox.serve("moved", [Tool("t")], "http")["url"].replace("/mcp", "/moved")},
            "sloppy": toolbox.serve("sloppy", SLOPPY),
            "banner": toolbox.serve("banner", [Tool("t")], on={"initialize": repeat(b"Server ready!")}),
            "circling": toolbox.serve("circling", on={"tools/list": repeat(circling)}),
            "endless": toolbox.serve(
                "endless", on={"tools/list": ({"tools": [], "nextCursor": str(n)} for n in count())}
            ),
            "flooding": toolbox.serve("flooding", [Tool("t")], expendable=True),
            "future": toolbox.serve("future", [Tool("t")], revision="2999-01-01"),
            "unlisted": toolbox.serve(
                "unlisted", [], "http", revision=STATELESS, on={"tools/list": repeat(RpcError(-32603, "E1"))}
            ),
            "quiet": toolbox.serve("quiet", [Tool("t")], revision=STATELESS, capabilities={"tools": {}}),
            "off": toolbox.serve("off") | {"disabled": True},
            "nested": toolbox.serve("nested", nested),
        },
        recipes={"pinger": recipe(tools=["box.ping"])},
        env={
            "WOOLLAMA_MCP_RETRY_MAX_SECS": "0",
            "WOOLLAMA_MCP_CONNECT_TIMEOUT_SECS": "15",
            "WOOLLAMA_TOOL_TIMEOUT": "0",
        },
    )


pytestmark = configured(faulty)


@clause("MCPX-7")
def test_a_malformed_tool_costs_only_itself(mcp):
    assert mcp.call("sloppy.sound").text == "{}"

    # The router may repair the other tools or leave them out. If it passes them on unchanged, clients refuse
    # the whole list.
    listed = filter(None, (mcp.find(f"sloppy.{tool.name}") for tool in SLOPPY))
    schemas = [tool[key] for tool in listed for key in ("inputSchema", "outputSchema") if key in tool]
    assert {schema.get("type") for schema in schemas} == {"object"}


@clause("MCPX-24")
def test_a_banner_on_standard_output_is_skipped(mcp):
    assert mcp.call("banner.t").text == "{}"


@clause("MCPX-24")
@each(
    "stray",
    not_utf8=b"\xff\xfe",
    blank=b"",
    a_bare_number=b"42",
    a_response_to_nothing=b'{"jsonrpc": "2.0", "id": "nobody", "result": {}}',
)
def test_a_stray_line_during_a_call_is_skipped(mcp, toolbox, stray):
    toolbox.script("box.ping", stray)

    assert mcp.call("box.ping").text == "pong"


@clause("MCPX-24")
def test_a_malformed_notification_costs_only_itself(mcp, toolbox):
    wrong = [{}, {"_meta": 7}, dict.fromkeys(["progressToken", "requestId", "uri", "level", "taskId"], ())]
    kinds = ("progress", "cancelled", "resources/updated", "tasks/status", "elicitation/complete")
    toolbox.script("box.ping", Computed(lambda params: tuple(_said(params, kinds, wrong))))

    assert mcp.call("box.ping", token=1).text == "pong"


def _said(call, kinds, wrong):
    """Yield each kind of notification in each wrong form, and a progress whose only fault is its value."""
    yield from (Sends(f"notifications/{kind}", params) for kind in kinds for params in wrong)
    yield Sends("notifications/progress", {"progressToken": call["_meta"]["progressToken"], "progress": "1"})


@clause("MCPX-24")
def test_a_malformed_request_of_a_server_ends_no_call_of_that_id(mcp, toolbox):
    toolbox.script("box.ping", gate := Gate())
    reply = mcp.call("box.ping", wait=False)
    [call] = toolbox.wait_for_calls(1)

    call.link.send({"jsonrpc": "2.0", "id": call.id, "method": "ping", "params": 7})
    gate.open()

    assert reply.text == "pong"


@clause("MCPX-25")
@each(
    "result",
    no_content={},
    text_for_content={"content": "a"},
    a_block_without_text={"content": [{"type": "text"}]},
)
def test_a_malformed_result_fails_its_call(mcp, toolbox, result):
    toolbox.script("box.ping", result)

    assert mcp.call("box.ping").ending == "failure"
    assert mcp.call("box.ping").text == "pong", "the next call works"


@clause("MCPX-25")
def test_a_reply_that_is_no_json_rpc_fails_its_call_at_once(mcp, toolbox):
    for members in ({"result": "pong"}, {}, {"result": None}, {"error": "E1"}, {"error": {"code": 7}}):
        toolbox.script("box.ping", gate := Gate())
        number = len(toolbox.log) + 1
        reply = mcp.call("box.ping", wait=False)
        call = toolbox.wait_for_calls(number)[-1]

        call.link.send({"jsonrpc": "2.0", "id": call.id, **members})

        assert reply.ending == "failure"
        gate.open()


@clause("MCPX-25")
def test_half_a_character_in_a_result_costs_at_most_that_call(mcp, toolbox):
    toolbox.script("box.ping", "cut \ud83d")

    reply = mcp.call("box.ping")

    if not reply.failed:
        assert reply.text[:4] == "cut "
    assert mcp.call("box.ping").text == "pong"


@clause("MCPX-25")
def test_a_reply_too_deep_to_read_ends_its_call(mcp, toolbox):
    toolbox.script("box.ping", gate := Gate())
    reply = mcp.call("box.ping", wait=False)
    [call] = toolbox.wait_for_calls(1)
    head = json.dumps({"jsonrpc": "2.0", "id": call.id, "result": 0}).removesuffix("0}")

    call.link.send(f"{head}{'[' * 100_000}{']' * 100_000}}}".encode())

    assert reply.ending == "failure"
    gate.open()


@clause("MCPX-26")
def test_a_list_that_never_ends_is_given_up(router, mcp, toolbox):
    mcp.tool("box.ping")
    toolbox.wait_for_requests("endless", "tools/list", 2)

    assert mcp.call("box.ping").text == "pong"
    assert tools_of(router, "circling") in ([], ["t"])
    assert tools_of(router, "endless") == []


@clause("MCPX-27")
def test_an_absurdly_long_message_costs_at_most_its_call(mcp, toolbox):
    toolbox.script("flooding.t", "x" * (33 << 20))

    reply = mcp.call("flooding.t")

    if not reply.failed:
        assert len(reply.text) == 33 << 20
    assert mcp.call("box.ping").text == "pong"


@clause("MCPX-28")
def test_a_huge_result_reaches_the_model_whole_or_says_that_it_is_cut(router, provider, toolbox):
    toolbox.script("box.ping", "x" * 3_000_000)
    provider.script(calls("box.ping"), says("ok"))

    assert router.chat("woollama/pinger").text == "ok"

    shown = provider.requests[-1].json["messages"][-1]["content"]
    assert shown[:3] == "xxx"
    if shown.strip("x") == "":
        assert len(shown) == 3_000_000, "a result without a note of a cut is whole"


@clause("MCPX-14")
def test_a_tool_that_came_through_two_routers_goes_no_further(router, mcp):
    mcp.tool("nested.mcp__a__once")

    assert tools_of(router, "nested") == ["mcp__a__once"]


@clause("MCPX-15")
def test_a_server_of_an_unknown_revision_is_not_used(router, mcp, toolbox):
    mcp.tool("box.ping")
    toolbox.wait_for_requests("future", "initialize")

    # This call lets time pass, in which a router that keeps using the server would ask for its tools.
    assert mcp.call("box.ping").text == "pong"
    assert tools_of(router, "future") == []
    assert toolbox.servers["future"].requests("tools/list") == [], "the server is not asked for its tools"


@clause("HARD-13")
def test_a_disabled_server_is_not_started(router, mcp, toolbox):
    mcp.tool("box.ping")

    assert tools_of(router, "off") == []
    assert toolbox.launches("off") == [], "the server is not started"


@clause("MCPX-16")
def test_a_stateless_server_that_refuses_its_list_does_not_look_healthy(router, mcp):
    mcp.until("the cause of the failure", lambda: "E1" in str(health_of(router, "unlisted")))


@clause("MCPX-37")
def test_a_time_limit_of_zero_lets_a_call_finish(mcp, toolbox):
    toolbox.script("box.ping", Pause(0.05))

    assert mcp.call("box.ping").text == "pong"


@clause("MCPX-38")
def test_a_redirect_to_another_path_is_followed(mcp):
    assert mcp.call("moved.t", {"x": 1}).text == '{"x": 1}'


@clause("RELAY-33")
def test_a_server_without_tools_is_not_asked_for_them(mcp, toolbox):
    mcp.tool("box.ping")
    toolbox.wait_for_requests("toolless", "notifications/initialized")

    # A whole call in between gives the router time to ask.
    assert mcp.call("box.ping").text == "pong"
    assert len(toolbox.servers["toolless"].requests("tools/list")) == 0, "the server is not asked for tools"


@clause("RELAY-40")
def test_a_list_that_is_stale_is_asked_for_again(mcp, toolbox):
    mcp.tool("quiet.t")

    toolbox.servers["quiet"].tools = [Tool("t"), Tool("new")]

    mcp.until("the new tool to be listed", lambda: mcp.find("quiet.new"))


@clause("MCPLIMIT-1")
def test_a_list_may_have_1000_pages(router, mcp, toolbox):
    mcp.until("the list to be given up", lambda: health_of(router, "endless").get("health") == "failed")

    # The router may read one more page, to see whether it is the last.
    assert len(toolbox.servers["endless"].requests("tools/list")) in (1000, 1001)


@clause("MCPX-43")
@needs("mcp.http")
def test_a_servers_standard_error_is_logged(router, mcp, toolbox):
    toolbox.script("box.ping", (Stderr(b"E1 \xff"), Stderr(b"E2 \x1b[2J"), Stderr(b"E3")))

    assert mcp.call("box.ping").text == "pong"

    lines = router.journal.wait_for(
        "the server's lines in the log, each with its name",
        lambda: re.search("box.*E1.*\n(.*\n)*.*box.*E2.*\n(.*\n)*.*box.*E3", router.process.output),
    )
    assert "\x1b" not in lines[0], "the log has no control sequence"


@clause("MCPX-37")
@needs("mcp.tasks", "mcp.upstream.stateless", "mcp.translation")
def test_a_task_is_followed_without_a_time_limit(mcp, toolbox):
    toolbox.script("quiet.t", NEEDS_TASKS, STARTED)
    toolbox.script("quiet.tasks/get", state("working"), DONE)

    assert mcp.call("quiet.t").text == "done"


@clause("RELAY-18")
@needs("extras.mcp", "mcp.tasks")
def test_a_server_without_tasks_is_not_asked_for_one(connect, toolbox):
    mcp = connect()

    reply = mcp.request("tools/call", {"name": mcp.tool("box.ping")["name"], "task": {}})

    assert reply.text == "pong"
    assert "task" not in toolbox.servers["box"].requests("tools/call")[-1]["params"]


@clause("RELAY-19")
@needs("extras.mcp", "mcp.roots", "mcp.http")
def test_a_change_of_roots_is_taken_while_some_servers_are_down(connect):
    (mcp := connect()).tool("box.ping")

    assert mcp.notify("notifications/roots/list_changed").status == 202
