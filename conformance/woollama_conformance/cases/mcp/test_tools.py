"""A server's tools through the gateway: their listings, their calls and their results."""

from jsonschema import Draft202012Validator

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import RpcError

from ...verdict.refusals import refused_by_name
from .. import clause, configured, each, needs
from . import AUDIO, IMAGE, block, both_revisions, both_transports, without_uris
from .servers import EMBEDDED, HINTS, LINK, ORDER, TOOLS, TOTAL, one_server

pytestmark = configured(one_server)

BIG = 2**53 + 1


@clause("MCP-7")
@both_transports
def test_every_tool_is_listed_with_its_description(mcp):
    for tool in TOOLS:
        # An aggregator may add the name of the server.
        assert f"The scripted tool box.{tool.name}" in mcp.tool(f"box.{tool.name}").get("description", "")


@clause("MCP-46")
def test_a_bridge_renames_nothing(mcp, toolbox):
    mcp.tool("box.ping")

    listed = {tool["name"] for tool in mcp.listed("tools")}

    assert {tool.name for tool in TOOLS} - listed == set(), "no tool is missing or renamed"
    assert listed - {tool.name for tool in toolbox.servers["box"].tools} == set(), "no tool is added"


@clause("MCP-32")
def test_a_schema_with_references_means_the_same(mcp):
    validator = Draft202012Validator(mcp.tool("box.nested")["inputSchema"])

    assert validator.is_valid({"sum": {"n": 1}}), "the schema accepts an integer behind the reference"
    assert not validator.is_valid({"sum": {"n": "one"}}), "the schema refuses a string behind the reference"


@clause("MCP-32")
@both_transports
def test_an_input_schema_is_kept(mcp):
    assert mcp.tool("box.order")["inputSchema"] == ORDER


@clause("MCP-32")
@both_transports
def test_an_output_schema_is_kept_and_none_is_invented(mcp):
    assert [mcp.tool(tool).get("outputSchema") for tool in ("box.total", "box.order")] == [TOTAL, None]


@clause("MCP-8")
def test_a_title_is_kept(mcp):
    assert mcp.tool("box.wipe").get("title") == "Wipe everything"


@clause("MCP-8")
def test_annotations_are_kept(mcp):
    assert mcp.tool("box.wipe").get("annotations") == HINTS


@clause("MCP-9")
@both_transports
def test_arguments_reach_the_tool_unchanged(mcp, toolbox):
    arguments = {"text": 'é🙂"\n\u2028', "big": 2**53 - 1, "none": None, "nested": {"a": [None, False, 0.5]}}

    mcp.call("box.echo", arguments)

    assert toolbox.calls == [("echo", arguments)]


@clause("MCP-34")
def test_a_large_integer_reaches_the_tool(mcp, toolbox):
    mcp.call("box.echo", {"big": BIG})

    assert toolbox.calls == [("echo", {"big": BIG})]


@clause("MCP-34")
def test_a_large_integer_reaches_the_client(mcp, toolbox):
    toolbox.script("box.ping", {"content": [], "structuredContent": {"big": BIG}})

    assert mcp.call("box.ping").result.get("structuredContent") == {"big": BIG}


@clause("MCP-9")
def test_a_call_without_arguments_runs(mcp, toolbox):
    reply = mcp.request("tools/call", {"name": mcp.tool("box.ping")["name"]})

    assert reply.text == "pong"
    assert toolbox.calls == [("ping", {})]


@clause("MCP-9")
@both_transports
def test_a_megabyte_goes_there_and_back(mcp, toolbox):
    text = "é" * 500_000

    reply = mcp.call("box.echo", {"x": text})

    if reply.http and reply.http.status == 413:
        assert toolbox.calls == [], "a call that is refused as too large runs nothing"
        refused_by_name("a megabyte of arguments")
    else:
        assert reply.text.count("é") == len(text)


@clause("MCP-47")
def test_a_megabyte_of_arguments_is_accepted(mcp):
    assert mcp.call("box.ping", {"x": "a" * 1_000_000}).text == "pong"


@clause("MCP-10")
def test_a_megabyte_of_text_reaches_the_client(mcp, toolbox):
    toolbox.script("box.ping", text := "é" * 500_000)

    assert mcp.call("box.ping").text.count("é") == len(text)


@clause("RELAY-14")
@both_revisions
def test_a_calls_meta_reaches_the_server(mcp, toolbox):
    mcp.call("box.ping", meta={"example.org/tenant": "T1"}, token="p1")

    assert [call.meta.get("example.org/tenant") for call in toolbox.log] == ["T1"]


@clause("MCP-10")
@both_transports
def test_text_and_an_image_keep_their_order(mcp, toolbox):
    content = [block("a\n\u2028é"), IMAGE, block("b")]
    toolbox.script("box.ping", {"content": content})

    assert blocks_of(mcp.call("box.ping")) == content


def blocks_of(reply):
    """Leave out `_meta`, to which a gateway may add."""
    return [{key: value for key, value in each.items() if key != "_meta"} for each in reply.result["content"]]


@clause("MCP-10")
@each(
    "content",
    nothing=[],
    empty_text=[block("")],
    audio=[AUDIO],
    link=[LINK],
    resource=[EMBEDDED],
    annotated=[block("a") | {"annotations": {"audience": ["user"], "priority": 0.5}}],
)
def test_each_kind_of_content_passes(mcp, toolbox, content):
    toolbox.script("box.ping", {"content": content})

    reply = mcp.call("box.ping")

    assert without_uris(blocks_of(reply)) == without_uris(content)
    assert reply.ending == "success"


@clause("MCP-46")
def test_a_bridge_renames_no_resource(mcp, toolbox):
    toolbox.script("box.ping", {"content": [LINK, EMBEDDED]})

    assert blocks_of(mcp.call("box.ping")) == [LINK, EMBEDDED]


@clause("RELAY-30")
@each("revision, content", audio=("2024-11-05", AUDIO), link=("2025-03-26", LINK))
def test_an_older_client_gets_only_content_that_it_knows(connect, toolbox, revision, content):
    mcp = connect(revision)
    toolbox.script("box.ping", {"content": [block("a"), content]})

    kinds = [each["type"] for each in mcp.call("box.ping").result["content"]]

    assert kinds[:1] == ["text"]
    # A gateway may offer a later revision in the handshake. If it agreed the older one with the server too,
    # then it only passes on the server's own fault.
    if mcp.revision == revision and toolbox.log[0].session.revision != revision:
        assert content["type"] not in kinds


@clause("MCP-36")
@both_transports
def test_structured_content_passes_beside_its_text(mcp, toolbox):
    structured = {"n": 7, "none": None, "list": [0.5, {"é": False}]}
    toolbox.script("box.total", {"content": [block("seven")], "structuredContent": structured})

    reply = mcp.call("box.total")

    assert reply.result.get("structuredContent") == structured
    assert blocks_of(reply) == [block("seven")]
    assert reply.ending == "success"


@clause("MCP-36")
@each("tool", with_a_schema="box.total", without_one="box.ping")
def test_structured_content_passes_alone(mcp, toolbox, tool):
    toolbox.script(tool, {"content": [], "structuredContent": {"n": 7}})

    reply = mcp.call(tool)

    assert reply.result.get("structuredContent") == {"n": 7}
    assert reply.ending == "success"


@clause("MCPX-10")
def test_a_results_meta_passes(mcp, toolbox):
    toolbox.script("box.ping", {"content": [], "_meta": {"example.org/trace": "t1"}})

    assert mcp.call("box.ping").result.get("_meta", {}).get("example.org/trace") == "t1"


@clause("MCP-11")
@both_transports
@each("tool", plain="box.ping", with_an_output_schema="box.total")
def test_a_tools_error_stays_a_tools_error(mcp, toolbox, tool):
    toolbox.script(tool, {"content": [block("E1")], "isError": True})

    reply = mcp.call(tool)

    assert reply.result.get("isError") is True, "the result is marked as an error"
    assert "E1" in reply.text
    assert len(toolbox.calls) == 1, "the tool runs once"


@clause("MCPX-30")
def test_all_of_a_tools_error_passes(mcp, toolbox):
    result = {"content": [block("E1"), IMAGE], "structuredContent": {"n": 7}, "isError": True}
    toolbox.script("box.ping", result)

    reply = mcp.call("box.ping")

    assert blocks_of(reply) == result["content"]
    assert reply.result.get("structuredContent") == {"n": 7}
    assert reply.ending == "failure"


@clause("MCP-37")
def test_a_servers_protocol_error_is_a_failure(mcp, toolbox):
    toolbox.script("box.ping", RpcError(-32603, "E1"))

    reply = mcp.call("box.ping")

    assert reply.ending == "failure"
    assert "E1" in reply.text


@clause("RELAY-44")
def test_an_error_keeps_its_code_and_data(mcp, toolbox):
    toolbox.script("box.ping", RpcError(7, "E1", {"retry": False}))

    error = mcp.call("box.ping").response.get("error", {})

    assert {key: error.get(key) for key in ("code", "data")} == {"code": 7, "data": {"retry": False}}


@clause("RELAY-15")
def test_an_error_keeps_the_url_that_the_user_must_open(mcp, toolbox):
    visit = {"mode": "url", "elicitationId": "e1", "url": "https://example.org/connect", "message": "Sign in"}
    toolbox.script("box.ping", RpcError(-32042, "E1", {"elicitations": [visit]}))

    error = mcp.call("box.ping").response.get("error", {})

    assert error.get("code") == -32042
    assert [each.get("url") for each in error.get("data", {}).get("elicitations", [])] == [visit["url"]]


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
@needs("mcp.clients")
def test_clients_that_use_one_id_get_their_own_results(connect, toolbox):
    clients = [connect() for _ in range(3)]
    toolbox.script("box.count_to", *[gate := Gate()] * 3)

    replies = [mcp.call("box.count_to", {"n": n}, id=7, wait=False) for n, mcp in enumerate(clients)]
    toolbox.wait_for_calls(1)
    clients[-1].request("ping")
    gate.open()

    assert [reply.text for reply in replies] == [f"counted to {n}" for n in range(3)]
