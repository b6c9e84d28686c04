"""Servers of the newest revision, and servers that break the protocol."""

import json
from itertools import count, repeat

from woollama_fixtures import Gate, Pause, calls, says
from woollama_fixtures.toolbox import RpcError, Tool, Toolbox

from ...target import Config, recipe
from ...wire.mcp import STATELESS
from .. import clause, configured, each
from ..mcp import block
from . import health_of, tools_of

NUMBER = Tool("number", handler=lambda _: {"content": [block("7")], "structuredContent": 7})
SLOPPY = [
    Tool("sound"),
    Tool("untyped", {}),
    Tool("malformed", {"type": "object", "required": "x"}),
    Tool("scalar", fields={"outputSchema": {"type": "integer"}}),
]


def odd(sandbox):
    toolbox = sandbox.fake(Toolbox)
    circling = {"tools": [Tool("t").listing("circling")], "nextCursor": "again"}
    nested = [Tool("mcp__a__once"), Tool("mcp__b__mcp__a__twice")]
    return Config(
        servers={
            "box": toolbox.serve("box"),
            "modern": toolbox.serve("modern", [Tool("t"), NUMBER], revision=STATELESS),
            "remote": toolbox.serve("remote", [Tool("t")], "http", revision=STATELESS),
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
            "restless": toolbox.serve("restless", [Tool("t")], revision=STATELESS, expendable=True),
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


pytestmark = configured(odd)


@clause("MCPX-6")
@each("server", stdio="modern", http="remote")
def test_a_stateless_server_is_called_in_its_own_way(mcp, toolbox, server):
    assert mcp.call(f"{server}.t", {"x": 1}).text == '{"x": 1}'

    sent = toolbox.servers[server].requests("tools/call")[-1]
    assert sent["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == STATELESS


@clause("MCPX-6")
def test_a_stateless_call_over_http_has_its_headers(mcp, toolbox):
    mcp.call("remote.t")

    headers = toolbox.wait_for_calls(1)[0].link.headers
    sent = [headers.get(f"mcp-{name}") for name in ("protocol-version", "method", "name")]
    assert sent == [STATELESS, "tools/call", "t"]


@clause("MCPX-6")
def test_a_bare_value_reaches_a_client_that_takes_only_objects(mcp):
    reply = mcp.call("modern.number")

    assert (reply.text, type(reply.result.get("structuredContent", {}))) == ("7", dict)


@clause("MCPX-7")
def test_a_malformed_tool_costs_only_itself(mcp):
    assert mcp.call("sloppy.sound").text == "{}"

    # The others may be mended or left out. Passed on as they are, they make clients refuse the whole list.
    listed = filter(None, (mcp.find(f"sloppy.{tool.name}") for tool in SLOPPY))
    schemas = [tool[key] for tool in listed for key in ("inputSchema", "outputSchema") if key in tool]
    assert {schema.get("type") for schema in schemas} == {"object"}


@clause("MCPX-7")
def test_a_banner_on_standard_output_is_skipped(mcp):
    assert mcp.call("banner.t").text == "{}"


@clause("MCPX-7")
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


@clause("MCPX-7")
@each(
    "result",
    no_content={},
    text_for_content={"content": "a"},
    a_block_without_text={"content": [{"type": "text"}]},
)
def test_a_malformed_result_fails_its_call(mcp, toolbox, result):
    toolbox.script("box.ping", result)

    assert (mcp.call("box.ping").ending, mcp.call("box.ping").text) == ("failure", "pong")


@clause("MCPX-7")
def test_a_reply_that_is_no_json_rpc_fails_its_call_at_once(mcp, toolbox):
    toolbox.script("box.ping", gate := Gate())
    reply = mcp.call("box.ping", wait=False)
    [call] = toolbox.wait_for_calls(1)

    call.link.send(json.dumps({"jsonrpc": "2.0", "id": call.id, "result": "pong"}).encode())

    assert reply.ending == "failure"
    gate.open()


@clause("MCPX-7")
def test_half_a_character_in_a_result_costs_at_most_that_call(mcp, toolbox):
    toolbox.script("box.ping", "cut \ud83d")

    reply = mcp.call("box.ping")

    assert reply.failed or reply.text.startswith("cut ")
    assert mcp.call("box.ping").text == "pong"


@clause("MCPX-7")
def test_a_list_that_never_ends_is_given_up(router, mcp, toolbox):
    mcp.tool("box.ping")
    toolbox.wait_for_requests("endless", "tools/list", 2)

    assert mcp.call("box.ping").text == "pong"
    assert (tools_of(router, "circling") in ([], ["t"]), tools_of(router, "endless")) == (True, [])


@clause("MCPX-7")
def test_an_absurdly_long_message_costs_at_most_its_call(mcp, toolbox):
    toolbox.script("flooding.t", "x" * (33 << 20))

    reply = mcp.call("flooding.t")

    assert reply.failed or len(reply.text) == 33 << 20
    assert mcp.call("box.ping").text == "pong"


@clause("MCPX-7")
def test_a_huge_result_reaches_the_model_whole_or_says_that_it_is_cut(router, provider, toolbox):
    toolbox.script("box.ping", "x" * 3_000_000)
    provider.script(calls("box.ping"), says("ok"))

    assert router.chat("woollama/pinger").text == "ok"

    shown = provider.requests[-1].json["messages"][-1]["content"]
    assert (shown[:3], len(shown) == 3_000_000 or shown.strip("x") != "") == ("xxx", True)


@clause("MCPX-14")
def test_a_tool_that_came_through_two_routers_goes_no_further(router, mcp):
    mcp.tool("nested.mcp__a__once")

    assert tools_of(router, "nested") == ["mcp__a__once"]


@clause("MCPX-6")
def test_a_call_that_asks_for_input_does_not_pass_for_a_result(mcp, toolbox):
    toolbox.script("modern.t", {"resultType": "input_required", "requestState": "s", "content": []})

    reply = mcp.call("modern.t")

    # A router may also go on with the call, which then gets its usual answer.
    assert ("{}" if reply.failed else reply.text, toolbox.calls[:1]) == ("{}", [("t", {})])


@clause("MCPX-15")
def test_a_server_of_an_unknown_revision_is_not_used(router, mcp, toolbox):
    mcp.tool("box.ping")
    toolbox.wait_for_requests("future", "initialize")

    # A whole call in between lets a router that goes on with the server ask for its tools.
    assert mcp.call("box.ping").text == "pong"
    assert (tools_of(router, "future"), toolbox.servers["future"].requests("tools/list")) == ([], [])


@clause("HARD-13")
def test_a_disabled_server_is_not_started(router, mcp, toolbox):
    mcp.tool("box.ping")

    assert (tools_of(router, "off"), toolbox.launches("off")) == ([], [])


@clause("MCPX-16")
def test_a_stateless_server_that_refuses_its_list_does_not_look_healthy(router, mcp):
    mcp.until("the cause of the failure", lambda: "E1" in str(health_of(router, "unlisted")))


@clause("MCPX-5")
def test_a_stateless_servers_change_is_followed(mcp, toolbox):
    assert mcp.call("restless.t").text == "{}"

    toolbox.change_tools("restless", [Tool("new")])

    assert mcp.call("restless.new").text == "{}"


@clause("MCPX-7")
def test_a_reply_too_deep_to_read_ends_its_call(mcp, toolbox):
    toolbox.script("box.ping", gate := Gate())
    reply = mcp.call("box.ping", wait=False)
    [call] = toolbox.wait_for_calls(1)
    head = json.dumps({"jsonrpc": "2.0", "id": call.id, "result": 0}).removesuffix("0}")

    call.link.send(f"{head}{'[' * 100_000}{']' * 100_000}}}".encode())

    assert reply.ending == "failure"
    gate.open()


@clause("MCPX-17")
def test_a_time_limit_of_zero_lets_a_call_finish(mcp, toolbox):
    toolbox.script("box.ping", Pause(0.05))

    assert mcp.call("box.ping").text == "pong"
