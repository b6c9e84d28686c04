"""The forms in which a server at a URL may answer, and what happens when its streams break."""

import json

from woollama_fixtures import CLOSE, Gate, Response, json_response
from woollama_fixtures.http import JSON, SSE
from woollama_fixtures.toolbox import Computed, Sends
from woollama_fixtures.toolbox.session import encode, message

from .. import clause, each, needs
from ..mcp import block
from .lookalikes import MARKS, end_the_older_stream, restart

pytestmark = MARKS

RESULT = {"content": [block("é")]}
FRAMINGS = [
    b"event: message\r\ndata: %b\r\n\r\n",
    b"data:%b\n\n",
    b": ping\n\nid: 1\ndata:\n\ndata:\ndata: %b\n\n",
]
each_url_server = each("name", http="far", stateless_http="remote", sse="older")


def answering_in(framing, headers):
    return lambda call: Response(framing % encode(message(id=call.json["id"], result=RESULT)), 200, headers)


@clause("TOOLS-13")
def test_a_reply_is_read_in_each_legal_framing(mcp, intercept):
    mcp.tool("far.ping")
    events, whole = ({"content-type": f"{each['content-type']}; charset=utf-8"} for each in (SSE, JSON))
    answers = [*(answering_in(framing, events) for framing in FRAMINGS), answering_in(b"\n%b\n", whole)]
    intercept("far", "tools/call", *answers)

    assert [mcp.call("far.ping").text for _ in answers] == ["é"] * len(answers)


@clause("MCPX-25")
@each_url_server
def test_a_malformed_reply_ends_its_call_while_the_stream_stays_open(mcp, toolbox, name):
    malformed = Computed(lambda _: encode(message(id=toolbox.log[-1].id, result="pong")))
    toolbox.script(f"{name}.ping", (malformed, gate := Gate()))

    assert mcp.call(f"{name}.ping").ending == "failure"

    gate.open()
    mcp.wait_for("the end of the call", lambda: not toolbox.log[0].pending)
    restart(mcp, toolbox, name)  # Otherwise the call would count as running.


@clause("RELAY-48")
@needs("mcp.progress")
def test_a_stream_that_breaks_is_resumed_from_its_last_id(mcp, toolbox, intercept):
    seen, since = Gate(), len(mcp.inbox)

    def breaking(call):
        params = {"progressToken": call.json["params"]["_meta"]["progressToken"], "progress": 1}
        report = json.dumps(message(method="notifications/progress", params=params)).encode()
        first = b"id: e0\r\nretry: 1\r\ndata:\r\n\r\nid:e1\r\ndata: %b\r\n\r\n" % report
        return Response([first, seen, CLOSE], headers=SSE)

    rests = [lambda _: Response(b": nothing yet\n\n", headers=SSE), answering_in(b"data: %b\n\n", SSE)]
    mcp.tool("far.ping")
    server, sent, named = toolbox.http["far"], intercept("far", "tools/call", breaking), []
    usual = server.intercept

    def resuming(request):
        if "last-event-id" not in request.headers:
            return usual(request)
        named.append(request.headers["last-event-id"])
        return rests.pop(0)(sent[0])

    server.intercept = resuming
    reply = mcp.call("far.ping", token=1, wait=False)
    mcp.wait_for_notification("notifications/progress", since)
    seen.open()

    assert reply.text == "é"
    assert (len(sent), named) == (1, ["e1", "e1"])


@clause("MCPX-17")
def test_the_end_of_the_older_transports_stream_fails_each_open_call_once(connect, toolbox):
    mcp, gate = connect(), Gate()
    toolbox.script("older.echo", gate, gate)
    replies = [mcp.call("older.echo", {"n": n}, wait=False) for n in range(2)]
    calls = toolbox.wait_for_calls(2)

    end_the_older_stream(toolbox)

    assert [reply.ending for reply in replies] == ["failure"] * 2
    assert mcp.call("older.ping").text == "pong"
    assert len(toolbox.calls) == 3, "no call is sent again"
    gate.open()
    mcp.wait_for("the end of the calls", lambda: all(call.finished for call in calls))


@clause("MCPX-24")
def test_the_refusal_of_an_answer_ends_no_call_of_that_id(mcp, toolbox, intercept):
    def refusal(answer):
        return json_response(message(id=answer.json["id"], error={"code": -32600, "message": "E1"}), 400)

    mcp.tool("far.ping")
    answers = intercept("far", None, refusal)
    toolbox.script("far.ping", (Computed(lambda _: Sends("ping", {}, toolbox.log[0].id)), gate := Gate()))
    reply = mcp.call("far.ping", wait=False)
    mcp.wait_for("the refusal", lambda: answers and answers[0].sent)
    mcp.call("near.ping")  # The router has read the refusal by the time of this result.
    gate.open()

    assert reply.text == "pong"


@clause("SERVER-5")
def test_a_cookie_goes_back_to_its_own_server(mcp, toolbox, intercept):
    mcp.tool("far.ping")
    cookies = [f"node=7; Path=/; Max-Age={seconds}" for seconds in (600, 0)]
    answers = [answering_in(b"%b", JSON | {"set-cookie": cookie}) for cookie in cookies]
    sent = intercept("far", "tools/call", *answers)

    for name in "far", "remote", "far":
        mcp.call(f"{name}.ping")

    assert sent[1].headers.get("cookie") == "node=7"
    assert toolbox.log[0].link.headers.get("cookie") is None, "another server of that host does not get it"
