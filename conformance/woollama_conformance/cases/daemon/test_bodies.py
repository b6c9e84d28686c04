"""The documented ways to carry a body, and the documented limits on it, each at its boundary."""

import gzip
import json
import random
import sys
from contextlib import ExitStack, suppress
from functools import cache
from http.client import HTTPResponse
from select import select

from woollama_fixtures import Gate, says
from woollama_fixtures.provider import succeeds

from ...client import Reply
from .. import clause, each, needs
from ..conversations import links_to_a_turn
from ..messages import CHAT, HI
from .raw import connect, nested, post_raw

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MEBIBYTE = 1 << 20
EXTRA = 32 << 10
"""What each request counts for beside its body."""
BODY = json.dumps({"model": "fake/m", "messages": HI}).encode()
COMPRESSORS = {"gzip": gzip.compress, "zstd": zstd.compress}


def post(router, content, coding, **options):
    return router.send(Reply, "POST", CHAT, content=content, headers={"content-encoding": coding}, **options)


@cache
def padded(size):
    """Return a small zstd body that is so long once it is decompressed. The provider gets no padding."""
    whole, rest = divmod(size - len(BODY), MEBIBYTE)
    return zstd.compress(b" " * MEBIBYTE) * whole + zstd.compress(b" " * rest + BODY)


@clause("BODY-1")
@each("coding", gzip="gzip", zstd="zstd")
def test_a_compressed_body_is_read_whole_or_not_at_all(router, provider, coding):
    provider.always(says("ok"))
    compress = COMPRESSORS[coding]
    packed, nothing = compress(BODY), compress(b"")
    bodies = {
        "in one frame": (packed, 200),
        "in two frames": (compress(BODY[:9]) + compress(BODY[9:]), 200),
        "in 1,000 frames": (nothing * 999 + packed, 200),
        "in 1,001 frames": (nothing * 1000 + packed, 400),
        "not compressed": (BODY, 400),
        "with the last frame cut": (packed + compress(b"    ")[:-1], 400),
        "with other bytes after it": (packed + b"the rest of something else", 400),
    }

    statuses = {how: post(router, body, coding).status for how, (body, _) in bodies.items()}

    assert statuses == {how: status for how, (_, status) in bodies.items()}
    assert [request.json["messages"] for request in provider.requests] == [HI] * 3, "only whole ones arrive"


@clause("BODY-1")
@each("coding", gzip="gzip", zstd="zstd")
def test_a_compressed_body_may_take_many_reads(router, provider, coding):
    provider.always(says("ok"))
    messages = [{"role": "user", "content": random.Random(1).randbytes(400_000).hex()}]
    body = json.dumps({"model": "fake/m", "messages": messages}).encode()
    frames = [COMPRESSORS[coding](part, 1) for part in (body[:99], body[99:700_000], body[700_000:])]

    assert post(router, b"".join(frames), coding).status == 200
    assert provider.request.json["messages"] == messages, "the provider gets all of it"
    assert "content-encoding" not in provider.request.headers, "it is not told of the compression"


@clause("BODY-1")
def test_the_encoding_is_read_as_http_defines_it(router, provider):
    provider.always(says("ok"))
    packed = gzip.compress(BODY)
    bodies = {"GZIP": packed, "identity": BODY, "Identity": BODY, "": BODY, "br": BODY, "gzip, zstd": packed}

    replies = {coding: post(router, body, coding) for coding, body in bodies.items()}

    assert [reply.status for reply in replies.values()] == [200, 200, 200, 200, 415, 415]
    on_two_lines = [("identity", "gzip"), ("gzip", "identity"), ("gzip", "br"), ("br", "gzip")]
    assert [post(router, packed, lines).status for lines in on_two_lines] == [200, 200, 415, 415]
    assert "gzip" in replies["br"].headers.get("accept-encoding", ""), "a 415 says what would work"
    assert router.get("/health", headers={"content-encoding": "gzip"}).status == 200, "no body is no fault"


@clause("BODY-1")
def test_a_zstd_window_may_have_8_mib(router, provider):
    provider.always(says("ok"))

    def with_a_window_of(bits):
        # Without its size, a frame must declare the whole window.
        compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: bits})
        return post(router, compressor.compress(BODY) + compressor.flush(), "zstd").status

    assert [with_a_window_of(23), with_a_window_of(24)] == [200, 400]


@clause("BODY-2")
def test_a_body_may_have_64_mib(router, provider):
    provider.always(says("ok"))

    statuses = [post(router, padded(64 * MEBIBYTE + more), "zstd").status for more in (0, 1)]

    assert statuses == [200, 413]


def admitted(router, provider, sizes):
    """Send requests that count for these sizes and stay open. Return how many precede the first 503."""
    for number, size in enumerate(sizes):
        reached = len(provider.requests)
        reply = post(router, padded(size - EXTRA), "zstd", wait=False)
        reply.wait_until("the request to be taken or refused", lambda n=reached: len(provider.requests) > n)
        if reply.ended:
            assert reply.status == 503
            return number
    return len(sizes)


def hold_159_mib(router, provider):
    """Send large requests that stay open until the returned gate opens."""
    provider.script(*[says(gate := Gate(), "ok")] * 3)
    provider.always(says("ok"))
    for _ in range(3):
        reached = len(provider.requests)
        post(router, padded(53 * MEBIBYTE), "zstd", wait=False)
        provider.wait_for_requests(reached + 1)
    return gate


@clause("BODY-2")
@needs("client.responses", "responses.conversations", "provider.responses")
def test_a_stored_history_counts_like_a_body(router, provider):
    links = links_to_a_turn(router, provider, "u" * (MEBIBYTE * 3 // 4), "a" * (MEBIBYTE * 3 // 4), then="u2")
    gate = hold_159_mib(router, provider)

    served = [
        f"{path} with {name}"
        for path in ("/v1/responses", "/v1/responses/compact", "/v1/responses/input_tokens")
        for name, link in links.items()
        if router.post(path, link).status != 503
    ]
    gate.open()
    for reply in router.replies:
        reply.wait()

    assert served == [], "each way to load 1.5 MiB is refused"


@clause("BODY-2")
def test_open_bodies_share_160_mib(router, provider):
    gate = hold_159_mib(router, provider)

    large, small = (post(router, padded(MEBIBYTE + more), "zstd") for more in (1, 0))
    # The second limit is tried here too, since it is costly to fill the first.
    provider.always(says(gate, "ok"))
    to_255_mib = admitted(router, provider, [MEBIBYTE] * 96)
    beyond = admitted(router, provider, [MEBIBYTE // 4] * 4)
    to_256_mib = admitted(router, provider, [MEBIBYTE // 4 - 3 * EXTRA])
    without_a_body = router.get("/w1/patterns").wait()
    gate.open()
    for reply in router.replies:
        reply.wait()

    assert large.status == 503, "one more body over 1 MiB is refused"
    assert "retry-after" in large.headers, "the refusal says when to try again"
    assert small.status == 200, "a body of 1 MiB is still served"
    assert to_255_mib == 96, "small requests are served up to 255 MiB"
    assert (beyond, to_256_mib) == (3, 1), "they are served up to exactly 256 MiB"
    assert without_a_body.status == 503, "then even a request without a body is refused"
    assert post(router, padded(2 * MEBIBYTE), "zstd").status == 200, (
        "a request that ends gives its share back"
    )


@clause("BODY-2")
def test_json_may_be_nested_128_levels_deep(router, provider):
    provider.always(says("ok"))

    def at_a_depth_of(levels):
        body = (
            json.dumps({"model": "woollama/plain", "messages": HI})[:-1] + f', "own": {nested(levels - 1)}}}'
        )
        return router.send(Reply, "POST", CHAT, content=body.encode()).status

    assert [at_a_depth_of(128), at_a_depth_of(129)] == [200, 400]


@clause("BODY-2")
def test_each_request_of_a_connection_may_have_a_long_head(router):
    request = f"GET /health HTTP/1.1\r\nhost: {router.address}\r\nx-long: {'a' * 700_000}\r\n\r\n".encode()
    statuses = []

    with connect(router) as connection:
        for _ in range(3):
            connection.sendall(request)
            with HTTPResponse(connection) as reply:
                reply.begin()
                statuses.append(reply.status)
                reply.read()

    assert statuses == [200] * 3


@clause("BODY-3")
@each(
    "head, body",
    two_lengths=(f"content-length: {len(BODY)}\r\ncontent-length: 2", BODY),
    a_length_in_words=("content-length: many", BODY),
    a_bad_chunk=("transfer-encoding: chunked", b"zz\r\n" + BODY),
    no_colon=("content-length 0", b""),
)
def test_what_is_not_http_is_refused(router, provider, head, body):
    with post_raw(router, head, body) as connection, HTTPResponse(connection) as reply:
        reply.begin()

    assert reply.status == 400
    assert provider.requests == []


@clause("BODY-3")
def test_a_wrong_address_gets_advice_and_no_redirect(router):
    mistaken = ["/chat/completions", "/v1/v1/chat/completions", "/openai/api/v1/chat/completions"]

    for path in mistaken:
        assert CHAT in router.post(path, {}).error["message"].replace(path, "", 1), "the right path is named"
    assert router.post(f"{CHAT}/", {}).status == 404, "a slash at the end is another path"
    assert router.get("/v1/nothing", headers={"anthropic-version": "2023-06-01"}).status == 404


@clause("BODY-3")
def test_a_stream_asks_proxies_not_to_hold_it(router, provider):
    provider.always(says("ok"))

    headers = router.chat("fake/m", stream=True).headers

    assert headers.get("cache-control") == "no-cache"
    assert headers.get("x-accel-buffering") == "no"


@clause("BODY-1")
def test_every_route_takes_a_compressed_body(router, provider):
    provider.always(succeeds)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}
    bodies = {
        "/v1/responses": {"model": "fake/m", "input": "hi"},
        "/v1/messages": {"model": "fake/m", "messages": HI, "max_tokens": 9},
        "/v1/embeddings": {"model": "fake/m", "input": "hi"},
        "/w1/patterns/plain/run": {"input": "hi"},
        "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello},
    }
    headers = {"content-encoding": "gzip", "accept": "application/json, text/event-stream"}

    statuses = {
        path: router.post(
            path, body, content=gzip.compress(json.dumps(body).encode()), headers=headers
        ).status
        for path, body in bodies.items()
    }

    assert statuses == dict.fromkeys(bodies, 200)
    assert provider.requests, "the requests reach the provider"


@clause("BODY-2")
def test_unfinished_heads_share_64_mib(router):
    head = f"GET /health HTTP/1.1\r\nhost: {router.address}\r\nx-long: {'a' * 1_000_000}".encode()

    def status(connection):
        with suppress(ConnectionError):
            connection.sendall(b"\r\n\r\n")
        with HTTPResponse(connection) as reply:
            reply.begin()
            return reply.status

    with ExitStack() as stack:
        connections = [stack.enter_context(connect(router)) for _ in range(68)]
        for connection in connections:
            with suppress(ConnectionError):
                connection.sendall(head)
        select(connections, [], [], router.journal.timeout)
        statuses = list(map(status, connections))

    assert set(statuses) == {200, 503}, "some are refused, since 68 of them are over the limit"
    assert statuses.count(200) > 48, "most are served"


@clause("BODY-3")
def test_the_router_is_no_proxy(router):
    with connect(router) as connection, HTTPResponse(connection) as reply:
        connection.sendall(f"CONNECT {router.address} HTTP/1.1\r\nhost: {router.address}\r\n\r\n".encode())
        reply.begin()

    assert reply.status == 400
