"""JSON-RPC and the handshake, on any transport."""

from woollama_fixtures.toolbox import Progress

from ...wire.mcp import BATCHING, HANDSHAKE, STATELESS
from .. import clause, configured, each, needing
from . import both_transports, on_stdio
from .servers import instructions_of, one_server

pytestmark = configured(one_server)

REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", HANDSHAKE, STATELESS]
UNKNOWN_METHOD = ("no/such", {})
UNKNOWN_TOOL = ("tools/call", {"name": "no_such_tool", "arguments": {}})
UNKNOWN_PROMPT = ("prompts/get", {"name": "no-such-prompt"})


@clause("MCP-1")
@both_transports
@each("id", zero=0, text="é 7", digits="7")
def test_a_response_has_its_requests_id(mcp, id):
    assert mcp.request("ping", id=id).response["id"] == id


@clause("MCP-26")
@on_stdio
def test_standard_output_holds_only_messages(mcp):
    mcp.call("box.ping")
    mcp.request(*UNKNOWN_TOOL)

    assert mcp.strays == [], "every line is a message"


@clause("MCP-2")
@both_transports
def test_each_kind_of_result_has_its_fields(mcp):
    mcp.listed("tools")  # The wire checks judge each result.

    assert mcp.call("box.ping", token="unused").text == "pong"


@clause("MCP-27")
def test_a_call_without_a_token_gets_no_progress(mcp, toolbox):
    toolbox.script("box.ping", Progress(1))

    reply = mcp.call("box.ping")

    assert reply.text == "pong"
    assert reply.notifications("notifications/progress") == [], "no progress is reported"


@clause("MCP-3")
@each("asked", **{revision: revision for revision in REVISIONS[:-1]}, unknown="2099-01-01")
def test_the_revision_offered_is_one_that_the_router_agrees_to(connect, asked):
    offered = connect(asked).open().result["protocolVersion"]

    assert offered in REVISIONS
    assert connect(offered).open().result["protocolVersion"] == offered


@clause("MCP-25")
def test_a_client_of_an_older_revision_is_served(connect):
    assert connect("2025-03-26").call("box.ping").text == "pong"


@clause("MCP-4")
@both_transports
def test_tools_are_declared(mcp):
    assert mcp.open().result["capabilities"].get("tools") is not None, "the tools capability is declared"


@clause("RELAY-38")
@each(
    "capability",
    **{
        name: needing(name, f"mcp.{name}")
        for name in ("prompts", "resources", "completions", "logging", "tasks")
    },
)
def test_what_is_relayed_is_declared(mcp, connect, capability):
    mcp.tool("box.ping")

    declared = [name for name, value in connect().open().result["capabilities"].items() if value is not None]

    assert capability in declared, "the capability is declared"


@clause("RELAY-13")
@both_transports
def test_a_servers_instructions_reach_the_client(mcp):
    assert instructions_of("box") in mcp.open().result.get("instructions", "")


@clause("MCP-5")
@both_transports
def test_ping(mcp):
    assert set(mcp.request("ping").result) - {"_meta"} == set(), "the result is empty"


@clause("MCP-30")
@both_transports
@each("unknown", method=UNKNOWN_METHOD, tool=UNKNOWN_TOOL, prompt=UNKNOWN_PROMPT)
def test_something_unknown_is_a_failure(mcp, toolbox, unknown):
    assert mcp.request(*unknown).ending == "failure"

    assert mcp.call("box.ping").text == "pong", "the session goes on"
    # A bridge leaves it to the server to say that a tool is unknown.
    assert [call for call in toolbox.calls if call[0] != "no_such_tool"] == [("ping", {})], (
        "no other tool runs"
    )


@clause("MCP-6")
@each(
    "unknown, code",
    method=(UNKNOWN_METHOD, -32601),
    tool=(UNKNOWN_TOOL, -32602),
    prompt=needing((UNKNOWN_PROMPT, -32602), "mcp.prompts"),
)
def test_something_unknown_has_its_error_code(mcp, unknown, code):
    assert mcp.request(*unknown).error_code == code


@clause("MCP-31")
def test_arguments_that_are_no_object_run_nothing(mcp, toolbox):
    reply = mcp.request("tools/call", {"name": mcp.tool("box.echo")["name"], "arguments": [1]})

    if not (reply.http and reply.http.status >= 400):
        assert reply.ending == "failure"
    assert mcp.call("box.ping").text == "pong", "the session goes on"
    # The server refuses the call if it arrives as it was sent.
    assert [call for call in toolbox.calls if call != ("echo", [1])] == [("ping", {})], "no other tool runs"


@clause("MCP-24")
@on_stdio
def test_a_blank_line_leaves_the_session_usable(mcp):
    mcp.open()

    mcp.write(b"")

    assert mcp.call("box.ping").text == "pong"


@clause("MCP-24")
@on_stdio
def test_a_line_that_is_not_json_leaves_the_session_usable(mcp):
    mcp.open()

    mcp.write(b"this is not JSON")

    assert mcp.call("box.ping").text == "pong"


@clause("RELAY-32")
@on_stdio
def test_a_line_that_is_not_json_is_a_parse_error(mcp):
    mcp.open()
    since = len(mcp.inbox)

    mcp.write(b'{"jsonrpc": ')
    mcp.call("box.ping")

    assert [message["error"]["code"] for message in mcp.inbox[since:] if "error" in message] == [-32700]


@clause("MCP-24")
@both_transports
def test_a_cancellation_of_nothing_is_ignored(mcp):
    mcp.open()

    mcp.notify("notifications/cancelled", {"requestId": "never sent"})

    assert mcp.call("box.ping").text == "pong"


@clause("RELAY-31")
@both_transports
def test_a_batch_is_answered(connect):
    mcp = connect(BATCHING)
    name = mcp.tool("box.count_to")["name"]
    requests = [("tools/call", {"name": name, "arguments": {"n": n}}) for n in (1, 2)]

    # A gateway that offers another revision in the handshake owes only single requests.
    agreed = mcp.revision == BATCHING
    replies = mcp.send_batch(*requests) if agreed else [mcp.request(*request) for request in requests]

    assert [reply.text for reply in replies] == ["counted to 1", "counted to 2"]


@clause("RELAY-34")
def test_an_invalid_cursor_is_refused(mcp):
    assert mcp.request("tools/list", {"cursor": "no such cursor"}).error_code == -32602
