"""The gateway as a client of one server that speaks only the revision 2026-07-28."""

import json
from itertools import repeat

import pytest

from woollama_fixtures.toolbox import DIE, Computed, Log, Tool, Toolbox

from ...client.mcp import META
from ...target import Config, portable
from ...wire.mcp import STATELESS
from .. import clause, configured, each, needing, needs
from ..mcp import ANY, ANY_STATELESS, block, has
from ..mcp.servers import (
    ANSWERS,
    ELICIT,
    QUESTIONS,
    TODAY,
    answering,
    every_question,
    question,
    serve,
    serve_everything,
)

pytestmark = needs("mcp.upstream.stateless")

both_revisions = each(
    "channel", handshake=needing(ANY, "mcp.translation"), stateless=needing(ANY_STATELESS, "mcp.stateless")
)


@pytest.fixture
def channel(sandbox):
    """Choose the kind of client.

    One with a handshake asks more of the gateway, so it is used wherever the gateway translates.
    """
    return ANY if has(sandbox, "mcp.translation") else ANY_STATELESS


def in_a_header(name):
    return {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": name}}}


def resumed(params):
    """Ask for a retry that needs no input, and answer that retry."""
    if "requestState" in params:
        return f"resumed from {params['requestState']}"
    return {"resultType": "input_required", "requestState": "s1"}


@portable
def stateless_server(sandbox):
    number = Tool("number", handler=lambda _: {"content": [block("7")], "structuredContent": 7})
    resumes = Tool("resumes", handler=lambda _: Computed(resumed))
    return Config(servers={"box": serve_everything(sandbox, "box", number, resumes, revision=STATELESS)})


@portable
def stateless_http_server(sandbox):
    """Configure a stateless HTTP server whose first page of tools ends in an empty cursor."""
    tools = [Tool("t"), Tool("regional", in_a_header("Region")), Tool("invalid", in_a_header("Two Words"))]

    def page(params):
        if "cursor" in params:
            return {"tools": [Tool("later").listing("box")]}
        offered = sandbox.fake(Toolbox).servers["box"].tools
        return {"tools": [tool.listing("box") for tool in offered], "nextCursor": ""}

    on = {"tools/list": repeat(Computed(page))}
    entry = serve(sandbox, "box", tools, transport="http", revision=STATELESS, on=on, expendable=True)
    return Config(servers={"box": entry})


def over_http(case):
    return configured(stateless_http_server)(needs("mcp.upstream.http")(case))


@clause("MCPX-6")
@configured(stateless_server)
@both_revisions
def test_a_stateless_server_is_called_in_its_own_way(mcp, toolbox):
    assert mcp.call("box.echo", {"x": 1}).text == '{"x": 1}'

    assert toolbox.log[0].meta.get(META + "protocolVersion") == STATELESS


@clause("MCPX-6")
@configured(stateless_server)
@needs("mcp.translation")
def test_a_bare_value_reaches_a_client_that_takes_only_objects(mcp):
    reply = mcp.call("box.number")

    assert reply.text == "7"
    assert isinstance(reply.result.get("structuredContent", {}), dict), "structured content is an object"


@clause("MCPX-5")
@configured(stateless_server)
def test_a_stateless_servers_change_is_followed(mcp, toolbox):
    assert mcp.call("box.ping").text == "pong"

    toolbox.offer("box", Tool("new"))

    assert mcp.call("box.new").text == "{}"


@clause("RELAY-23")
@configured(stateless_server)
@every_question
def test_an_input_required_result_and_its_retry_pass(connect, method):
    mcp = connect(STATELESS, answering(method))

    first = mcp.call("box.ask", question(method))

    assert first.result.get("resultType") == "input_required"
    [asked] = first.result["inputRequests"].values()
    assert asked["method"] == method
    assert {key: asked.get("params", {}).get(key) for key in QUESTIONS[method]} == QUESTIONS[method]
    last = mcp.with_input(first)
    assert last.ending == "success"
    assert json.loads(last.text) == ANSWERS[method]


@clause("RELAY-23")
@configured(stateless_server)
def test_a_request_state_alone_passes(connect):
    mcp = connect(STATELESS)

    assert mcp.with_input(mcp.call("box.resumes")).text == "resumed from s1"


@clause("RELAY-24")
@configured(stateless_server)
def test_a_retry_that_needs_no_input_is_made_for_an_older_client(mcp):
    assert mcp.call("box.resumes").text == "resumed from s1"


@clause("RELAY-21")
@configured(stateless_server)
def test_a_call_that_asks_for_input_does_not_pass_for_a_result(mcp, toolbox):
    toolbox.script("box.echo", {"resultType": "input_required", "requestState": "s", "content": []})

    reply = mcp.call("box.echo")

    assert toolbox.calls[:1] == [("echo", {})]
    if not reply.failed:
        assert reply.text == "{}", "the call goes on to its answer"


@clause("RELAY-21")
@configured(stateless_server)
@needs("mcp.elicitation")
def test_an_input_required_result_does_not_strand_an_older_client(connect, toolbox):
    (mcp := connect(answers=answering(ELICIT))).listen()

    reply = mcp.call("box.ask", question(ELICIT))

    assert [call.tool for call in toolbox.log[:1]] == ["ask"]
    if not reply.failed:
        assert json.loads(reply.text) == ANSWERS[ELICIT]


@clause("RELAY-10")
@configured(stateless_server)
@needs("mcp.stateless")
def test_a_requests_log_level_reaches_a_stateless_server(connect, toolbox):
    toolbox.script("box.ping", (Log("debug", "low"), Log("error", "high")))

    reply = connect(STATELESS).call("box.ping", meta={META + "logLevel": "info"})

    assert [each["level"] for each in reply.notifications("notifications/message")][-1:] == ["error"]


@clause("RELAY-7")
@configured(stateless_server)
@both_revisions
def test_a_stateless_servers_update_reaches_a_subscriber(connect, toolbox):
    mcp, server = connect(), toolbox.servers["box"]
    mcp.subscribe(uri := mcp.uri("box.today"))

    # The gateway may still be replacing its own subscription, so the server repeats the update.
    def told():
        server.announce_update(TODAY.uri)
        return mcp.received("notifications/resources/updated")

    assert mcp.until("an update", told)[0].get("uri") == uri


@clause("MCPX-6")
@over_http
def test_a_stateless_call_over_http_has_its_headers(mcp, toolbox):
    assert mcp.call("box.t").text == "{}"

    headers = toolbox.wait_for_calls(1)[0].link.headers
    sent = [headers.get(f"mcp-{name}") for name in ("protocol-version", "method", "name")]
    assert sent == [STATELESS, "tools/call", "t"]


@clause("RELAY-26")
@over_http
def test_an_empty_cursor_leads_to_the_next_page(mcp):
    mcp.tool("box.t")

    assert mcp.find("box.later") is not None, "the tool on the second page is listed"


@clause("RELAY-27")
@over_http
def test_a_tool_with_an_invalid_header_is_left_out(mcp):
    mcp.tool("box.regional")

    assert mcp.find("box.invalid") is None, "the tool is not listed"


@clause("RELAY-28")
@over_http
@each("region", plain="us-west1", encoded=" Zoé\n")
def test_an_argument_is_repeated_in_its_header(mcp, toolbox, region):
    # The server refuses a call whose header does not match its body.
    assert mcp.call("box.regional", {"region": region}).ending == "success"
    assert toolbox.calls == [("regional", {"region": region})]


@clause("RELAY-41")
@over_http
def test_a_call_whose_stream_breaks_ends(mcp, toolbox):
    toolbox.script("box.t", DIE)

    reply = mcp.call("box.t", {"x": 1})

    ids = [call.id for call in toolbox.log]
    assert len(set(ids)) == len(ids) > 0, "the call reaches the server, and a new attempt has a new id"
    if not reply.failed:
        assert reply.text == '{"x": 1}'


@clause("RELAY-25")
@over_http
def test_a_subscription_that_ends_is_opened_again(mcp, toolbox):
    server = toolbox.servers["box"]
    mcp.tool("box.t")
    mcp.listen()
    mcp.wait_for("a subscription to the server", lambda: server.subscriptions)

    toolbox.http["box"].end_streams()

    mcp.wait_for("a new subscription to the server", lambda: server.subscriptions)
    since = len(mcp.inbox)
    toolbox.offer("box", Tool("new"))
    mcp.wait_for_notification("notifications/tools/list_changed", since)
