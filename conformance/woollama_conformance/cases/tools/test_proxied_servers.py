"""Servers at a URL with something in front of them, which redirects or refuses for a while."""

import signal
from urllib.parse import urlsplit

from woollama_fixtures import STALL
from woollama_fixtures.http import SSE, Response, json_response
from woollama_fixtures.toolbox import Tool, Toolbox

from ...target import Config
from ...wire.mcp import STATELESS
from .. import clause, configured, each, needs
from . import health_of

SECRET = {"X-Key": "canary"}
NO_POST = (400, 404)
"""Beside 405, these are how a server with only HTTP+SSE refuses a POST to its stream."""
NO_STREAM = {
    "not_found": Response(status=404),
    "bad_request": Response(status=400),
    "web_page": Response(b"<html>", headers={"content-type": "text/html"}),
}
"""Beside 405, these are how a server without a notification stream answers a GET."""
BUSY = (409, 429, 500)


def once(matches, response):
    """Return an `intercept` that gives this response to the first request that matches."""
    responses = iter([response])
    return lambda request: next(responses, None) if matches(request) else None


def behind_proxies(sandbox):
    toolbox, entries = sandbox.fake(Toolbox), {}
    elsewhere = toolbox.serve("elsewhere", [Tool("t")], "http")["url"]

    def serve(name, intercept, transport="http", **options):
        entry = toolbox.serve(name, [Tool("t")], transport, expendable=True, **options)
        entries[name] = entry | {"headers": SECRET}
        toolbox.http[name].intercept = intercept

    def moved(status, location):
        return Response(status=status, headers={"location": location})

    endpoint = f"event: endpoint\ndata: {elsewhere}\n\n".encode()
    serve("redirect", lambda _: moved(307, elsewhere))
    serve("no-scheme", lambda _: moved(308, f"//{urlsplit(elsewhere).netloc}/mcp"))
    stream = Response([endpoint, STALL], headers=SSE)
    serve("endpoint", lambda request: stream if request.method == "GET" else None, "sse")
    serve("renamed", lambda request: None if request.query else moved(308, "mcp?moved=1"))
    serve("late", once(lambda _: True, Response(status=503)))
    for status in NO_POST:
        serve(
            f"older{status}", once(lambda request: request.method == "POST", Response(status=status)), "sse"
        )
        del entries[f"older{status}"]["type"]
        refusal = {"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "No handshake"}}
        no_handshake = once(lambda request: b'"initialize"' in request.body, json_response(refusal, status))
        serve(f"stateless{status}", no_handshake, revision=STATELESS)
    for name, answer in NO_STREAM.items():
        serve(name, lambda request, answer=answer: answer if request.method == "GET" else None)
    for status in BUSY:
        serve(f"busy{status}", once(lambda request: request.method == "GET", Response(status=status)))
    return Config(servers=entries, env={"WOOLLAMA_MCP_RETRY_MAX_SECS": "0"})


pytestmark = [configured(behind_proxies), needs("extras.mcp")]


@clause("MCPX-39")
@each("server", redirect="redirect", redirect_without_a_scheme="no-scheme", sse_endpoint="endpoint")
def test_headers_go_to_no_other_port(router, mcp, toolbox, server):
    mcp.until("the end of the attempt", lambda: health_of(router, server)["health"] != "connecting")

    assert toolbox.http[server].requests[0].headers["x-key"] == "canary"
    assert [each.target for each in toolbox.http["elsewhere"].requests if "x-key" in each.headers] == []


@clause("MCPX-38")
def test_a_permanent_redirect_to_a_relative_address_is_followed(mcp, toolbox):
    assert mcp.call("renamed.t", {"x": 1}).text == '{"x": 1}'
    assert toolbox.http["renamed"].requests[-1].headers["x-key"] == "canary"


@clause("RELAY-25")
@each("server", **{f"status_{status}": f"busy{status}" for status in BUSY})
def test_a_notification_stream_that_is_refused_for_now_is_tried_again(mcp, toolbox, server):
    mcp.tool(f"{server}.t")

    toolbox.offer(server, Tool("new"))

    assert mcp.call(f"{server}.new").text == "{}"


@clause("MCPX-41")
def test_sighup_gives_a_failed_server_another_try(router, mcp):
    mcp.until("the server to be given up", lambda: health_of(router, "late")["health"] == "failed")

    router.process.popen.send_signal(signal.SIGHUP)

    assert mcp.call("late.t").text == "{}"


@clause("RELAY-36")
@each("status", **{f"status_{status}": status for status in NO_POST})
def test_the_older_transport_is_tried_when_a_post_is_refused(mcp, status):
    assert mcp.call(f"older{status}.t").text == "{}"


@clause("MCPX-6")
@needs("mcp.translation")
@each("status", **{f"status_{status}": status for status in NO_POST})
def test_a_stateless_server_may_refuse_the_handshake_with_a_status(mcp, status):
    assert mcp.call(f"stateless{status}.t").text == "{}"


@clause("SERVER-1")
@each("server", **{name: name for name in NO_STREAM})
def test_a_server_without_a_notification_stream_keeps_its_session(mcp, toolbox, server):
    assert [mcp.call(f"{server}.t").text for _ in range(2)] == ["{}"] * 2
    assert len(toolbox.servers[server].requests("initialize")) == 1, "there is one handshake"
