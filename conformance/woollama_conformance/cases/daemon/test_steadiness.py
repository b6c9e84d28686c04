import json
from collections import deque
from contextlib import suppress
from http.client import IncompleteRead
from itertools import repeat, takewhile
from select import select

from woollama_fixtures import STALL, Gate, Response, says
from woollama_fixtures.http import SSE

from .. import clause, each, whole_and_streamed
from ..mcp import spawn_on_stdio
from ..messages import HI
from ..streams import DONE, SILENCE, event
from .paths import asking
from .raw import connect, long_stream, nested, post_raw

BODY = json.dumps({"model": "fake/m", "messages": HI}).encode()


@clause("HARD-17")
@whole_and_streamed
def test_no_depth_is_refused_after_the_provider_was_asked(router, provider, stream):
    provider.always(says("ok"))
    tools = [{"type": "function", "name": "f", "parameters": {"type": "object"}, "note": "deep"}]
    request = json.dumps({"model": "fake/m", "input": "hi", "stream": stream, "tools": tools})

    # The most deeply nested request that the router accepts is the most likely to fail when it is sent on.
    served, refused = 0, 4096
    while refused - served > 1:
        depth, before = (served + refused) // 2, len(provider.requests)
        reply = router.post("/v1/responses", content=request.replace('"deep"', nested(depth)).encode())
        router.replies.remove(reply)  # Its echo of the tool may be too deep for the wire checks.
        if len(provider.requests) > before:
            assert reply.status == 200, "a request that reached the provider is served"
            assert not stream or b"response.completed" in reply.body, "its stream is completed"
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

    replies.pop(1).disconnect()
    provider.wait_for_disconnect()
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


@clause("HARD-20")
def test_a_message_too_long_to_read_is_answered(target):
    _, mcp = spawn_on_stdio(target)
    mcp.open()

    mcp.dialogue.sent({"id": 1, "method": "ping"})
    mcp.write(b'{"jsonrpc":"2.0","method":"ping","params":{"long":"%b"},"id":1}' % (b"a" * (66 << 20)))
    mcp.wait_for("a response", lambda: any("method" not in message for message in mcp.inbox[1:]))

    assert mcp.request("ping").ending == "success"


@clause("HARD-4")
def test_absurd_nesting_is_refused_on_mcp(router):
    message = f'{{"jsonrpc":"2.0","id":1,"method":"ping","params":{{"deep":{nested(100_000)}}}}}'
    accept = {"accept": "application/json, text/event-stream"}

    assert router.post("/mcp", content=message.encode(), headers=accept).status in range(400, 500)
    assert "fake/m" in router.models()


@clause("HARD-4")
def test_a_body_that_never_ends_is_refused(router):
    chunk = b"%x\r\n%b\r\n" % (1 << 20, b" " * (1 << 20))

    with post_raw(router, "transfer-encoding: chunked") as connection:
        with suppress(ConnectionError):
            for _ in takewhile(lambda _: not select([connection], [], [], 0)[0], range(256)):
                connection.sendall(chunk)

        assert connection.recv(10) == b"HTTP/1.1 4"
    assert "fake/m" in router.models()


@clause("HARD-19")
def test_a_request_that_is_broken_off_is_not_served(router, provider):
    provider.always(says("ok"))

    post_raw(router, f"content-length: {len(BODY) + 1}", BODY).close()

    assert router.chat("fake/m").text == "ok"
    assert len(provider.requests) == 1, "only the whole request reaches the provider"


@clause("HARD-24")
def test_a_whole_reply_that_never_ends_is_given_up_on(router, provider):
    provider.always(Response([*repeat(b" " * (1 << 20), 384), STALL]))

    assert router.chat("fake/m").ending == "failure"


@clause("HARD-24")
def test_an_answer_that_never_ends_is_given_up_on(router, provider):
    provider.always(
        Response([*repeat(event({"delta": {"content": "a" * (1 << 20)}}), 64), STALL], headers=SSE)
    )

    # A broken connection is a failure too.
    with long_stream(router, "woollama/plain") as reply, suppress(IncompleteRead):
        assert b'"error"' in reply.read()[-1000:]


@clause("HARD-25")
def test_a_router_that_stops_answers_a_waiting_request(target, provider):
    router = target.start()
    provider.always(SILENCE)
    waiting = router.chat("fake/m", wait=False)
    others = [router.post(path, body, wait=False) for path, body in asking("fake/m", streams=True)]
    provider.wait_for_requests(1 + len(others))

    router.process.stop()

    assert waiting.status in range(500, 600)
    # A stream may have sent its status already.
    unaware = [
        each.target
        for each in others
        if each.status < 500 and (not each.streamed or b"error" not in each.body)
    ]
    assert unaware == [], "a request on any other route is told too"


@clause("HARD-32")
def test_a_router_that_stops_leaves_anothers_address_file(target):
    router = target.start()
    target.poll("the address file", target.address_file.exists)
    target.address_file.unlink()
    target.address_file.write_text("127.0.0.1:1\n")

    router.process.stop()

    assert target.address_file.exists(), "the other router's address file is still there"


@clause("RESP-28")
def test_a_response_that_the_routers_exit_cuts_short_has_failed(target, provider):
    router = target.start()
    provider.script(says("par", STALL))
    reply = router.respond("fake/m", stream=True, wait=False)
    reply.wait_for_text("par")

    router.process.stop()

    assert reply.kinds[-1] == "response.failed"


@clause("HARD-26")
def test_a_relayed_stream_may_be_longer_than_any_whole_reply(router, provider):
    filler = repeat(b": %b\n\n" % (b"a" * (1 << 20)), 260)
    provider.script(
        Response([*filler, event({"delta": {"content": "ok"}, "finish_reason": "stop"}), DONE], headers=SSE)
    )

    with long_stream(router, "fake/m") as reply:
        ending = deque(iter(lambda: reply.read(1 << 20), b""), maxlen=2)

    assert b"[DONE]" in b"".join(ending)[-100:]
