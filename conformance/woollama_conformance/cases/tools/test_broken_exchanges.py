"""A `url` server, or a proxy before it, that answers an HTTP request with something other than MCP."""

import json
import re

from woollama_fixtures import Response, calls, says
from woollama_fixtures.http import JSON, SSE
from woollama_fixtures.toolbox import Interrupt

from .. import clause, configured, each, needs
from ..mcp import IMAGE, block
from .test_http_servers import streamable_server
from .test_url_servers import remote

pytestmark = needs("extras.mcp", "mcp.upstream.http")

LONGEST_MESSAGE = 32 << 20
AN_EVENT_ID = Response(b"id: e7\nretry: 1\ndata: \n\n", headers=SSE)


def redirect(status):
    return Response(status=status, headers={"location": "/mcp"})


def of_size(size):
    """Answer a call with a message that white space brings to this size."""

    def answer(request):
        message = {"jsonrpc": "2.0", "id": request.json["id"], "result": {"content": [block("ok")]}}
        return Response(json.dumps(message).encode().ljust(size), headers=JSON)

    return answer


@clause("MCPX-25")
@configured(remote)
@each(
    "answers",
    unauthorized=[Response(status=401)],
    forbidden=[Response(status=403)],
    accepted_and_no_more=[Response(status=202)],
    a_stream_without_events=[Response(b": nothing\n\n", headers=SSE)],
    a_web_page=[Response(b"<html>", headers={"content-type": "text/html"})],
    a_redirect_that_drops_the_body=[redirect(302)],
    endless_redirects=[redirect(307)] * 50,
)
def test_a_reply_without_a_response_fails_its_call_alone(mcp, toolbox, intercept, answers):
    mcp.tool("drops.t")
    intercept("drops", "tools/call", *answers)

    assert mcp.call("drops.t").ending == "failure"
    assert toolbox.calls == [], "the call is not sent again"

    intercept("drops", "tools/call")
    assert mcp.call("drops.t").text == "{}", "the next call works"


@clause("MCPX-25")
@configured(remote)
def test_a_stream_that_cannot_be_resumed_fails_its_call(mcp, toolbox, intercept):
    mcp.tool("drops.t")
    toolbox.script("drops.t", Interrupt())

    def refuse_to_resume(request):
        return Response(status=410) if "last-event-id" in request.headers else None

    asked = intercept("drops", "GET", *[refuse_to_resume] * 50)

    assert mcp.call("drops.t").ending == "failure"
    assert len(toolbox.calls) == 1, "the call is not sent again"
    assert len(asked) < 50, "the router takes the refusal"
    toolbox.log[0].finished = True


@clause("MCPX-50")
@configured(remote)
def test_a_404_without_a_session_is_no_forgotten_session(mcp, intercept):
    mcp.tool("sessionless.ping")
    sent = intercept("sessionless", "tools/call", Response(status=404))

    assert mcp.call("sessionless.ping").ending == "failure"
    assert len(sent) == 1, "the call is not sent again"
    mcp.until("the server to answer again", lambda: not mcp.call("sessionless.ping").failed)


@clause("MCPX-38")
@configured(remote)
def test_several_redirects_are_followed(mcp, intercept):
    mcp.tool("drops.t")
    intercept("drops", "tools/call", redirect(308), redirect(307))

    assert mcp.call("drops.t", {"x": 1}).text == '{"x": 1}'


@clause("MCPLIMIT-1")
@configured(remote)
def test_a_servers_message_may_have_32_mib(mcp, intercept):
    mcp.tool("drops.t")
    intercept("drops", "tools/call", of_size(LONGEST_MESSAGE), of_size(LONGEST_MESSAGE + 1))

    assert [mcp.call("drops.t").ending for _ in range(2)] == ["success", "failure"]


@clause("RELAY-25")
@configured(remote)
def test_a_notification_stream_that_cannot_be_resumed_begins_anew(mcp, toolbox, intercept):
    server = toolbox.http["restarts"]
    mcp.call("restarts.t")
    mcp.wait_for("a notification stream", lambda: streams_of(server))
    asked = intercept("restarts", "GET", AN_EVENT_ID, Response(status=400))

    # A new session begins with the shortest waits between its attempts.
    toolbox.kill("restarts")
    mcp.call("restarts.t")
    [session] = server.sessions

    def attempts():
        return [each for each in asked if each.headers.get("mcp-session-id") == session]

    mcp.wait_for("another attempt", lambda: len(attempts()) >= 3)
    assert [request.headers.get("last-event-id") for request in attempts()] == [None, "e7", None]
    assert "text/event-stream" in re.split(r"[,; ]+", attempts()[-1].headers.get("accept", ""))


def streams_of(server):
    """Return the requests for a notification stream in the sessions that the server knows."""
    gets = [request for request in server.requests if request.method == "GET"]
    return [request for request in gets if request.headers.get("mcp-session-id") in server.sessions]


@clause("MCPX-44")
@configured(remote)
@each("status", not_found=404, bad_request=400)
def test_a_session_that_is_forgotten_while_idle_is_replaced(mcp, toolbox, intercept, status):
    server = toolbox.http["restarts"]
    mcp.call("restarts.t")
    mcp.wait_for("a notification stream", lambda: streams_of(server))
    known = set(server.sessions)
    intercept("restarts", "GET", Response(status=status))

    server.end_streams()

    mcp.wait_for("a new session", lambda: server.sessions.keys() - known)
    assert mcp.call("restarts.t").text == "{}"


@clause("BRIDGE-1")
@configured(streamable_server)
def test_a_task_whose_session_is_lost_is_not_started_again(connect, toolbox, intercept):
    (mcp := connect("2025-06-18")).call("box.ping")
    intercept("box", "tasks/result", Response(status=404))

    assert mcp.call("box.must_wait").ending == "failure"

    assert mcp.call("box.ping").text == "pong"
    assert [tool for tool, _ in toolbox.calls] == ["ping", "must_wait", "ping"]


@clause("MCPX-25")
@configured(remote)
def test_an_error_without_an_id_ends_the_call_that_it_answers(mcp, intercept):
    mcp.tool("drops.t")
    refusal = b'{"jsonrpc": "2.0", "id": null, "error": {"code": 7, "message": "E1"}}'
    intercept("drops", "tools/call", *(Response(refusal, status, JSON) for status in (200, 400)))

    assert [mcp.call("drops.t").error_code for _ in range(2)] == [7, 7]


@clause("FIT-2")
@configured(remote)
def test_a_model_gets_each_type_of_image_that_it_takes(router, mcp, provider, toolbox):
    mcp.tool("restarts.t")
    types = [f"image/{each}" for each in ("gif", "jpeg", "png", "webp", "tiff")]
    toolbox.script("restarts.t", {"content": [IMAGE | {"mimeType": each} for each in types]})
    provider.script(calls("restarts.t"), says("ok"))

    assert router.chat("woollama/remote").text == "ok"

    sent = json.dumps(provider.requests[-1].json)
    assert re.findall(f"data:([a-z/]+);base64,{IMAGE['data']}", sent) == types[:-1]
    assert types[-1] in sent, "the model is told of the image that it cannot be shown"
