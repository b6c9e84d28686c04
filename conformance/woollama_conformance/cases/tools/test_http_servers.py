"""The gateway as a client of one server, over Streamable HTTP or over the older HTTP+SSE."""

import json

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import Progress, Tool

from ...target import Config, portable
from .. import clause, configured, needs
from ..mcp.servers import ANSWERS, ELICIT, answering, question, serve_everything


@portable
def streamable_server(sandbox):
    return Config(servers={"box": serve_everything(sandbox, "box", transport="http")})


@portable
def sse_server(sandbox):
    return Config(servers={"box": serve_everything(sandbox, "box", transport="sse")})


def over_streamable_http(case):
    return configured(streamable_server)(needs("mcp.upstream.http")(case))


def over_sse(case):
    return configured(sse_server)(needs("mcp.upstream.sse")(case))


@clause("TOOLS-13")
@over_streamable_http
def test_a_server_that_replies_in_events_is_called(mcp, toolbox):
    assert mcp.call("box.count_to", {"n": 3}).text == "counted to 3"
    assert toolbox.calls == [("count_to", {"n": 3})]


@clause("TOOLS-14")
@over_streamable_http
def test_every_message_after_the_handshake_names_the_revision(mcp, toolbox):
    assert mcp.call("box.ping").text == "pong"

    posted = [request for request in toolbox.http["box"].requests if request.method == "POST"]
    bare = {request.json.get("method") for request in posted if "mcp-protocol-version" not in request.headers}
    assert bare - {"initialize"} == set(), "no method is sent without the header"


@clause("TOOLS-14")
@over_streamable_http
def test_a_call_names_the_revision_of_its_session(mcp, toolbox):
    mcp.call("box.ping")

    [call] = toolbox.wait_for_calls(1)
    assert call.link.headers.get("mcp-protocol-version") == call.session.revision


@clause("TOOLS-24")
@over_streamable_http
def test_a_call_accepts_both_kinds_of_reply(mcp, toolbox):
    mcp.call("box.ping")

    accepted = toolbox.wait_for_calls(1)[0].link.headers.get("accept", "")
    assert "application/json" in accepted
    assert "text/event-stream" in accepted


@clause("RELAY-19")
@over_streamable_http
@needs("mcp.elicitation")
def test_a_question_on_a_calls_stream_is_answered(connect):
    (mcp := connect(answers=answering(ELICIT))).listen()

    reply = mcp.call("box.ask", question(ELICIT))

    assert reply.ending == "success"
    assert json.loads(reply.text) == ANSWERS[ELICIT]


@clause("MCPX-5")
@over_streamable_http
def test_a_url_servers_change_is_followed(mcp, toolbox):
    mcp.tool("box.ping")

    toolbox.offer("box", Tool("new"))

    assert mcp.call("box.new").text == "{}"


@clause("RELAY-25")
@over_streamable_http
def test_a_notification_stream_that_ends_is_opened_again(mcp, toolbox):
    server = toolbox.http["box"]

    def streams():
        return [request for request in server.requests if request.method == "GET"]

    mcp.tool("box.ping")
    mcp.listen()
    mcp.wait_for("a notification stream to the server", streams)
    since, opened = len(mcp.inbox), len(streams())

    server.end_streams()

    mcp.wait_for("a new notification stream to the server", lambda: len(streams()) > opened)
    toolbox.offer("box", Tool("later"))
    mcp.wait_for_notification("notifications/tools/list_changed", since)


@clause("TOOLS-25")
@over_streamable_http
def test_a_forgotten_session_is_replaced(mcp, connect, toolbox):
    mcp.tool("box.ping")

    toolbox.kill("box")

    # A bridge that gives each client a session of its own may leave it to the client to start a new one.
    def answers_again():
        reply = mcp.call("box.ping")
        return not (connect().call("box.ping") if reply.http and reply.http.status == 404 else reply).failed

    mcp.until("the server to answer again", answers_again)
    assert len(toolbox.calls) == 1, "the tool runs once"


@clause("RELAY-36")
@over_sse
def test_a_server_on_the_older_transport_is_called(mcp, toolbox):
    assert mcp.call("box.echo", {"x": "é\n"}).text == '{"x": "é\\n"}'
    assert toolbox.calls == [("echo", {"x": "é\n"})]


@clause("MCPX-3")
@over_sse
def test_progress_comes_from_the_older_transport(mcp, toolbox):
    toolbox.script("box.ping", (Progress(1), seen := Gate()))
    since = len(mcp.inbox)

    reply = mcp.call("box.ping", token="p1", wait=False)
    report = mcp.wait_for_notification("notifications/progress", since)
    seen.open()

    assert report["params"]["progress"] == 1
    assert reply.text == "pong"
