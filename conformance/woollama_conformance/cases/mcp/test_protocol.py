import pytest

from woollama_fixtures import calls, says

from ...wire.mcp import HANDSHAKE, STATELESS
from .. import clause, configured, each
from . import STDIO, aggregating, both_transports, stateless

pytestmark = configured(aggregating)

REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", HANDSHAKE, STATELESS]
UNKNOWNS = {
    "method": ("no/such", {}),
    "tool": ("tools/call", {"name": "no_such_tool", "arguments": {}}),
    "prompt": ("prompts/get", {"name": "no-such-prompt"}),
}


@clause("MCP-1")
@both_transports
@each("id", zero=0, text="é 7", digits="7")
def test_a_response_has_its_requests_id(mcp, id):
    assert mcp.request("ping", id=id).response["id"] == id


@clause("MCP-1")
@each("channel", stdio=STDIO)
def test_standard_output_holds_only_messages(mcp):
    mcp.call("box.ping")
    mcp.chat("no-such-recipe")

    assert mcp.strays == []


@clause("MCP-2")
@both_transports
def test_each_kind_of_result_has_its_fields(mcp):
    # The wire checks judge these.
    mcp.listed("tools")
    mcp.listed("prompts")
    mcp.request("prompts/get", {"name": "plain"})

    assert mcp.call("box.ping", token="unused").text == "pong"


@clause("MCP-2")
@each("token", asked_for="p1", not_asked_for=None)
def test_any_progress_of_a_run_was_asked_for_and_rises(mcp, provider, token):
    provider.script(calls("box.count_to", {"n": 1}), calls("box.count_to", {"n": 2}), says("ok"))

    reports = mcp.chat("counter", token=token).notifications("notifications/progress")

    steps = [report.get("progress") for report in reports]
    assert steps == (sorted(set(steps)) if token else [])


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
def test_tools_and_prompts_are_declared(mcp):
    capabilities = mcp.open().result["capabilities"]

    assert [name for name in ("tools", "prompts") if capabilities.get(name) is None] == []


@clause("MCP-5")
@both_transports
def test_ping(mcp):
    assert set(mcp.request("ping").result) - {"_meta"} == set()


@clause("MCP-5")
@both_transports
@each("unknown", **UNKNOWNS)
def test_something_unknown_is_a_failure(mcp, toolbox, unknown):
    assert mcp.request(*unknown).ending == "failure"
    assert (mcp.call("box.ping").text, toolbox.calls) == ("pong", [("ping", {})])


@clause("MCP-5")
def test_arguments_that_are_no_object_run_nothing(mcp, toolbox):
    reply = mcp.request("tools/call", {"name": mcp.tool("box.echo")["name"], "arguments": [1]})

    assert reply.http.status >= 400 or reply.failed
    assert (mcp.call("box.ping").text, toolbox.calls) == ("pong", [("ping", {})])


@clause("MCP-5")
def test_a_body_that_is_not_json_is_refused(mcp):
    mcp.open()

    reply = mcp.http("POST", content=b'{"jsonrpc": "2.0", "id": 1, ').wait()

    assert reply.status in range(400, 500) or b"-32700" in reply.body
    assert mcp.call("box.ping").text == "pong"


@clause("MCP-24")
@each("channel", stdio=STDIO)
def test_a_blank_line_leaves_the_session_usable(mcp):
    mcp.open()

    mcp.write(b"")

    assert mcp.call("box.ping").text == "pong"


@clause("MCP-24")
@each("channel", stdio=STDIO)
def test_a_line_that_is_not_json_leaves_the_session_usable(mcp):
    mcp.open()

    mcp.write(b"this is not JSON")

    assert mcp.call("box.ping").text == "pong"


@clause("MCP-24")
@both_transports
def test_a_cancellation_of_nothing_is_ignored(mcp):
    mcp.open()

    mcp.notify("notifications/cancelled", {"requestId": "never sent"})

    assert mcp.call("box.ping").text == "pong"


@clause("MCP-6")
@pytest.mark.parametrize(
    ("kind", "code"), [("method", -32601), ("tool", -32602), ("prompt", -32602)], ids=UNKNOWNS
)
def test_something_unknown_has_its_error_code(mcp, kind, code):
    assert mcp.request(*UNKNOWNS[kind]).error_code == code


@clause("MCP-18")
def test_a_notification_is_accepted_without_a_body(router, connect):
    connect().open()

    reply = router.replies[-1]  # To `notifications/initialized`, which ends the handshake.

    assert (reply.status, reply.body) == (202, b"")


@clause("MCP-18")
def test_get_opens_an_event_stream_or_is_not_allowed(connect):
    (mcp := connect()).open()

    reply = mcp.http("GET", headers={"accept": "text/event-stream"})

    assert reply.status == 405 or reply.headers.get("content-type", "").startswith("text/event-stream")


@clause("MCP-18")
def test_an_unsupported_revision_in_the_header_is_refused(mcp, toolbox):
    reply = mcp.call("box.ping", headers={"mcp-protocol-version": "1999-01-01"})

    assert (reply.http.status, toolbox.calls) == (400, [])


@clause("MCP-18")
def test_an_ended_session_is_not_found(connect):
    (mcp := connect()).open()

    # A router need not have sessions, nor let a client end one.
    ended = mcp.session is not None and mcp.http("DELETE").status != 405

    assert mcp.request("ping").http.status == (404 if ended else 200)


@clause("MCP-18")
def test_ending_one_session_leaves_the_others(connect):
    leaving, staying = connect(), connect()
    leaving.open()
    staying.open()

    leaving.http("DELETE").wait()

    assert staying.call("box.ping").text == "pong"


@clause("MCP-19")
def test_an_opaque_origin_is_forbidden(mcp, toolbox):
    reply = mcp.call("box.ping", headers={"origin": "null"})

    assert (reply.http.status, toolbox.calls) == (403, [])


@clause("MCP-19")
def test_a_foreign_origin_is_forbidden(mcp, toolbox):
    reply = mcp.call("box.ping", headers={"origin": "http://other.invalid"})

    assert (reply.http.status, toolbox.calls) == (403, [])


@clause("ACCESS-7")
def test_a_foreign_host_is_refused(mcp, toolbox):
    reply = mcp.call("box.ping", headers={"host": "other.invalid"})

    assert (reply.http.status // 100, toolbox.calls) == (4, [])


@clause("MCP-20")
def test_the_path_is_served_as_it_is(connect):
    opening = connect().open()

    assert (opening.http.target, opening.http.status) == ("/mcp", 200)


@clause("MCPX-1")
@stateless
def test_discovery_names_the_revision_and_the_capabilities(mcp):
    discovered = mcp.open().result

    assert STATELESS in discovered["supportedVersions"]
    assert {"tools", "prompts"} <= set(discovered["capabilities"])


@clause("MCPX-1")
@stateless
def test_tools_and_prompts_are_served_statelessly(mcp, toolbox):
    assert mcp.call("box.count_to", {"n": 3}).text == "counted to 3"
    assert "plain" in [prompt["name"] for prompt in mcp.listed("prompts")]
    prompt = mcp.request("prompts/get", {"name": "plain"}).result
    assert prompt["messages"][0]["content"]["text"] == "Be brief."


@clause("MCPX-1")
def test_a_stateless_call_needs_nothing_before_it(mcp, connect):
    reply = connect(STATELESS).send("tools/call", {"name": mcp.tool("box.ping")["name"]})

    assert (reply.text, reply.http.headers.get("mcp-session-id")) == ("pong", None)


@clause("MCPX-2")
def test_an_unknown_revision_is_refused_with_those_that_are_known(connect):
    meta = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}

    reply = connect(STATELESS).send("tools/list", meta, headers={"mcp-protocol-version": "2099-01-01"})

    assert (reply.http.status, reply.error_code) == (400, -32022)
    assert STATELESS in reply.response["error"]["data"]["supported"]


@clause("MCPX-2")
@each("headers", another_method={"mcp-method": "tools/list"}, another_name={"mcp-name": "chat"})
def test_headers_that_contradict_the_body_are_refused(connect, toolbox, headers):
    reply = connect(STATELESS).call("box.ping", headers=headers)

    assert (reply.http.status, reply.error_code, toolbox.calls) == (400, -32020, [])
