"""Messages that the router must refuse by itself, on each transport, and its limits on their number."""

import json

from woollama_fixtures import Gate

from ...client import Reply
from ...wire.mcp import BATCHING
from .. import clause, configured, each, needing, needs
from ..daemon.raw import nested
from . import Channel
from .servers import one_server

pytestmark = configured(one_server)

OLDER = needing(Channel(("sse",)), "mcp.sse")
on_each_transport = each(
    "channel",
    http=needing(Channel(("http",)), "mcp.http"),
    sse=OLDER,
    stdio=needing(Channel(("stdio",)), "mcp.stdio"),
)

AS_JSON = {"content-type": "application/json"}
PING = {"jsonrpc": "2.0", "id": "bad", "method": "ping"}
MALFORMED = {
    "cut short": (json.dumps(PING)[:-1], -32700),
    "a number": ("7", -32600),
    "another version": (json.dumps(PING | {"jsonrpc": "1.0"}), -32600),
    "a null id": (json.dumps(PING | {"id": None}), -32600),
    "no method": ('{"jsonrpc": "2.0", "id": "bad"}', -32600),
    "a list of parameters": (json.dumps(PING | {"params": [1]}), -32600),
    "a batch in a revision without them": (json.dumps([PING]), -32600),
    "a number as `_meta`": (json.dumps(PING | {"params": {"_meta": 7}}), -32602),
}


def refusal_of(mcp, text):
    """Send a text as it is, and return the response: from the reply to its POST, or else from the stream."""
    since = len(mcp.inbox)
    mcp.dialogue.sent(PING)
    if hasattr(mcp, "write"):
        mcp.write(text.encode())
    elif (reply := mcp.http("POST", content=text.encode(), headers=AS_JSON)).status != 202:
        assert reply.status == 400
        return json.loads(reply.body)
    mcp.wait_for("a response", lambda: [each for each in mcp.inbox[since:] if "method" not in each])
    return next(each for each in mcp.inbox[since:] if "method" not in each)


@clause("MCPX-45")
@on_each_transport
def test_a_malformed_message_gets_its_error(mcp):
    mcp.open()

    responses = {name: refusal_of(mcp, text) for name, (text, _) in MALFORMED.items()}

    codes = {name: response.get("error", {}).get("code") for name, response in responses.items()}
    assert codes == {name: code for name, (_, code) in MALFORMED.items()}
    nameless = [name for name, response in responses.items() if response.get("id") != "bad"]
    assert set(nameless) <= {"cut short", "a number", "a null id", "a batch in a revision without them"}
    assert mcp.call("box.ping").text == "pong", "the session goes on"


@clause("MCPX-45")
@each("channel", sse=OLDER)
def test_only_a_ping_may_come_before_the_handshake(connect):
    mcp = connect()

    assert mcp.send("ping").ending == "success"
    assert mcp.send("tools/list").error_code in (-32600, -32602)
    assert mcp.call("box.ping").text == "pong", "the handshake can still be made"


@clause("MCPX-45")
@each("channel", sse=OLDER)
def test_the_older_transport_refuses_what_it_cannot_take(router, mcp):
    path = mcp.request("ping").http.target
    deep = json.dumps(PING | {"params": {"deep": 0}}).replace("0}", nested(200) + "}")

    assert router.send(Reply, "POST", path, content=deep.encode(), headers=AS_JSON).status == 400
    assert router.send(Reply, "POST", f"{path}0", PING).status == 404, "an unknown session is not found"
    mcp.close()
    mcp.until("the session to end", lambda: router.send(Reply, "POST", path, PING).status == 404)


@clause("MCPLIMIT-1")
@needs("mcp.http")
def test_a_client_may_have_10000_requests(connect, toolbox):
    mcp = connect(BATCHING)
    toolbox.script("box.ping", gate := Gate())
    held = mcp.call("box.ping", wait=False)
    toolbox.wait_for_calls(1)
    pings = [PING | {"id": f"p{number}"} for number in range(10_001)]

    too_many, most = (mcp.http("POST", batch).wait() for batch in (pings, pings[:-1]))
    gate.open()

    assert too_many.status == 400, "a batch of 10,001 is refused"
    responses = json.loads(most.events[-1].data) if most.events else most.json
    assert len(responses) == 10_000
    assert [each["id"] for each in responses if "error" in each] == ["p9999"], "the held call counts too"
    assert held.text == "pong"


@clause("MCPX-45")
@each("channel", stdio=needing(Channel(("stdio",)), "mcp.stdio"))
def test_a_blank_line_is_no_message(mcp):
    mcp.open()
    since = len(mcp.inbox)

    mcp.write(b"\n \t\r")
    mcp.request("ping")

    assert [each for each in mcp.inbox[since:] if "error" in each] == []
