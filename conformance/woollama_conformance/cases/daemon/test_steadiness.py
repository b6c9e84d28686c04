import json
from contextlib import suppress
from http.client import HTTPResponse

from woollama_fixtures import Gate, says

from .. import clause, each
from ..mcp import spawn_on_stdio
from ..messages import HI
from .raw import connect, nested, post_raw

BODY = json.dumps({"model": "fake/m", "messages": HI}).encode()
CHUNKS = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in (BODY[:9], BODY[9:], b""))
OFFER = "Connection: Upgrade, HTTP2-Settings\r\nHTTP2-Settings: AAMAAABk\r\nUpgrade: h2c"


@clause("HARD-16")
@each(
    "head, body",
    chunked=("Transfer-Encoding: chunked", CHUNKS),
    offering_http2=(f"Content-Length: {len(BODY)}\r\n{OFFER}", BODY),
    both=(f"Transfer-Encoding: chunked\r\n{OFFER}", CHUNKS),
)
def test_a_body_arrives_however_http_carries_it(router, provider, head, body):
    provider.always(says("ok"))

    with post_raw(router, head, body) as connection, HTTPResponse(connection) as reply:
        reply.begin()
        # A router may accept the offer, and then answers in HTTP/2.
        if reply.status != 101 or OFFER not in head:
            assert reply.status == 200
            assert json.load(reply)["choices"][0]["message"]["content"] == "ok"
        provider.wait_for_requests()

    assert provider.requests[0].json["messages"] == HI


@clause("HARD-17")
def test_no_depth_is_refused_after_the_provider_was_asked(router, provider):
    provider.always(says("ok"))
    tools = [{"type": "function", "name": "f", "parameters": {"type": "object"}, "note": "deep"}]
    request = json.dumps({"model": "fake/m", "input": "hi", "store": False, "stream": True, "tools": tools})

    # The deepest request that gets in is the one most likely to fail on its way out.
    served, refused = 0, 4096
    while refused - served > 1:
        depth, before = (served + refused) // 2, len(provider.requests)
        reply = router.post("/v1/responses", content=request.replace('"deep"', nested(depth)).encode())
        router.replies.remove(reply)  # Its echo of the tool may be too deep for the wire checks.
        if len(provider.requests) > before:
            assert (reply.status, b"response.completed" in reply.body) == (200, True)
            served = depth
        else:
            assert reply.status in range(400, 500)
            refused = depth

    assert router.respond("fake/m", store=False).text == "ok"


@clause("HARD-18")
def test_endless_headers_are_given_up_on(router, provider):
    provider.always(says("ok"))
    taken = 0

    with connect(router) as connection, suppress(ConnectionError):
        connection.sendall(b"GET /v1/models HTTP/1.1\r\nx-endless: ")
        while taken < 32:
            connection.sendall(b"a" * (1 << 20))
            taken += 1

    assert taken < 32
    assert router.chat("fake/m").text == "ok"


@clause("HARD-19")
@each("model", passthrough="fake/m", recipe="woollama/plain")
def test_a_hang_up_leaves_other_streams_alone(router, provider, model):
    gate, replies = Gate(), []
    for number in range(4):
        provider.script(says(f"start {number}", gate, f", end {number}"))
        replies.append(router.chat(model, stream=True, wait=False))
        provider.wait_for_requests(number + 1)

    replies.pop(1).hang_up()
    provider.wait_for_hang_up()
    gate.open()

    assert [reply.text for reply in replies] == [f"start {number}, end {number}" for number in (0, 2, 3)]


@clause("HARD-20")
def test_a_message_too_deep_to_read_is_answered(target):
    _, mcp = spawn_on_stdio(target)
    mcp.open()

    deep = f'{{"jsonrpc":"2.0","method":"ping","params":{{"deep":{nested(100_000)}}},"id":1}}'
    mcp.dialogue.sent({"id": 1, "method": "ping"})
    mcp.write(deep.encode())
    # The id of the response is null if the router could not read that far.
    mcp.wait_for("a response", lambda: any("method" not in message for message in mcp.inbox[1:]))

    assert mcp.request("ping").ending == "success"
