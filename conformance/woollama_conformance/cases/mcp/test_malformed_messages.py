"""Messages that the router must refuse by itself, on each transport, and its limits on their number."""

import json

from woollama_fixtures import Gate

from ...client import Reply
from ...client.mcp import META
from ...wire.mcp import BATCHING, STATELESS
from .. import clause, configured, each, needing, needs
from ..daemon.raw import nested
from . import Channel, stateless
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
    "an argument that is not UTF-8": (json.dumps(PING)[:-1] + ', "params": {"a": "\udcff"}}', -32700),
    "an id after another one": (json.dumps({"params": [{"a": 1, "id": 7, "b": 2}]} | PING), -32600),
    "an id before another one": (json.dumps(PING | {"params": [{"a": 1, "id": 7}]}), -32600),
    "an id at the end": ('{"jsonrpc": "2.0", "method": "ping", "params": [1], "id": "bad"}', -32600),
}


def refusal_of(mcp, text):
    """Send a text as it is, and return the response: from the reply to its POST, or else from the stream."""
    since, data = len(mcp.inbox), text.encode(errors="surrogateescape")
    mcp.dialogue.sent(PING)
    if hasattr(mcp, "write"):
        mcp.write(data)
    elif (reply := mcp.http("POST", content=data, headers=AS_JSON)).status != 202:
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


@clause("MCPX-45")
@on_each_transport
def test_the_id_of_a_running_request_is_refused_and_that_request_goes_on(mcp, toolbox):
    toolbox.script("box.ping", gate := Gate())
    mcp.call("box.ping", id="bad", wait=False)
    toolbox.wait_for_calls(1)

    refusal = refusal_of(mcp, json.dumps(PING))
    since = len(mcp.inbox)
    mcp.dialogue.sent(PING)
    gate.open()

    assert refusal.get("error", {}).get("code") == -32600
    mcp.wait_for("the result of the first request", lambda: "pong" in str(mcp.inbox[since:]))


@clause("MCPX-45")
@each("channel", sse=OLDER, stdio=needing(Channel(("stdio",)), "mcp.stdio"))
def test_a_response_to_no_question_gets_no_response(mcp):
    mcp.open()
    since = len(mcp.inbox)

    for answer in {"result": {}}, {"error": {"code": -1, "message": "Too late."}}:
        mcp.respond("withdrawn", answer)
    last = mcp.request("ping")

    assert [each.get("id") for each in mcp.inbox[since:] if "method" not in each] == [last.id]


@clause("MCPX-48")
@needs("mcp.http")
def test_a_request_with_wrong_headers_leaves_the_session_as_it_is(connect, toolbox):
    mcp = connect()
    call = PING | {"method": "tools/call", "params": {"name": mcp.tool("box.ping")["name"]}}
    wrong = [{"mcp-protocol-version": "1999-01-01"}, {"mcp-session-id": "unknown"}]

    statuses = [mcp.http(method, headers=each).status for method in ("GET", "DELETE") for each in wrong]
    nameless = mcp.http("POST", call, headers={"mcp-session-id": None})
    no_handshake = mcp.http("POST", PING | {"method": "initialize"}, headers={"mcp-session-id": None})

    assert [*statuses, nameless.status] == [400, 404, 400, 404, 400]
    assert no_handshake.headers.get("mcp-session-id") is None, "a handshake that fails opens no session"
    assert toolbox.calls == [], "no tool runs"
    assert mcp.call("box.ping", headers={"content-type": "Application/JSON; charset=utf-8"}).text == "pong"


@clause("MCPX-48")
@stateless
def test_a_stateless_request_is_checked_on_each_transport(mcp):
    def code(key, value):
        headers = {"mcp-protocol-version": value} if key == "protocolVersion" else {}
        return mcp.request("tools/list", {"_meta": {META + key: value}}, headers=headers).error_code

    assert code("protocolVersion", "2099-01-01") == -32022
    assert [code("clientCapabilities", "all"), code("logLevel", "loud")] == [-32602, -32602]


@clause("MCPX-48")
@needs("mcp.http", "mcp.stateless")
def test_only_a_stateless_client_gets_an_errors_own_status(connect):
    mcp = connect(STATELESS)

    assert [each.request("no/such").http.status for each in (mcp, connect())] == [404, 200]
    assert mcp.request("tasks/get", {"taskId": "1"}).http.status == 400, "a capability is missing"
    assert mcp.notify("notifications/example").status == 202


@clause("MCPX-20")
@needs("extras.mcp", "mcp.prompts", "mcp.resources")
def test_each_request_with_a_name_must_have_it_in_its_header(connect):
    mcp = connect(STATELESS)
    requests = [
        ("tools/call", {"name": mcp.tool("box.ping")["name"]}),
        ("prompts/get", {"name": mcp.entry("box.dialogue", "prompts")["name"]}),
        ("resources/read", {"uri": mcp.uri("box.today")}),
    ]
    wrong = [{"mcp-name": "other"}, {"mcp-name": None}, {"mcp-method": None}, {"mcp-protocol-version": None}]

    codes = [mcp.request(*request, headers=each).error_code for request in requests for each in wrong]

    assert codes == [-32020] * len(codes)
