"""HTTP itself: how a body may be carried, and what every server owes its clients."""

import gzip
import json
from http.client import HTTPResponse

from woollama_fixtures import says

from ...client import Reply
from ...verdict.refusals import refused_by_name
from .. import clause, each
from ..messages import CHAT, HI
from .raw import post_raw

BODY = json.dumps({"model": "fake/m", "messages": HI}).encode()
CHUNKS = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in (BODY[:9], BODY[9:], b""))
OFFER = "Connection: Upgrade, HTTP2-Settings\r\nHTTP2-Settings: AAMAAABk\r\nUpgrade: h2c"
LENGTH = f"Content-Length: {len(BODY)}"
# A zstd frame may store its content as it is: the magic number, a header with the size, and one raw block.
ZSTD_BODY = b"\x28\xb5\x2f\xfd\x20" + bytes([len(BODY)]) + (len(BODY) << 3 | 1).to_bytes(3, "little") + BODY


@clause("HARD-16")
def test_a_body_may_come_in_chunks(router, provider):
    provider.always(says("ok"))

    with (
        post_raw(router, "Transfer-Encoding: chunked", CHUNKS) as connection,
        HTTPResponse(connection) as reply,
    ):
        reply.begin()
        assert reply.status == 200
        assert json.load(reply)["choices"][0]["message"]["content"] == "ok"

    assert provider.request.json["messages"] == HI


@clause("HARD-31")
@each(
    "head, body",
    offering_http2=(f"{LENGTH}\r\n{OFFER}", BODY),
    in_lower_case=(f"{LENGTH}\r\n{OFFER.replace('Upgrade', 'upgrade')}", BODY),
    in_upper_case=(f"{LENGTH}\r\n{OFFER.replace('Upgrade: ', 'UPGRADE:')}", BODY),
    another_protocol=(f"{LENGTH}\r\nConnection: Upgrade\r\nUpgrade: TLS/1.2", BODY),
    both=(f"Transfer-Encoding: chunked\r\n{OFFER}", CHUNKS),
)
def test_an_offer_to_upgrade_costs_no_body(router, provider, head, body):
    provider.always(says("ok"))

    with post_raw(router, head, body) as connection, HTTPResponse(connection) as reply:
        reply.begin()
        # A router may accept the offer, and then answers in HTTP/2.
        if reply.status != 101 or "h2c" not in head:
            assert reply.status == 200
            assert json.load(reply)["choices"][0]["message"]["content"] == "ok"
        provider.wait_for_requests()

    assert provider.requests[0].json["messages"] == HI


@clause("HARD-38")
@each("coding, body", gzip=("gzip", gzip.compress(BODY)), zstd=("zstd", ZSTD_BODY))
def test_a_compressed_body_is_read_or_refused(router, provider, coding, body):
    provider.always(says("ok"))
    assert router.chat("fake/m").text == "ok", "the same request is served uncompressed"

    reply = router.post(CHAT, content=body, headers={"content-encoding": coding})

    if reply.status == 415:
        refused_by_name("Content-Encoding")
    else:
        assert reply.json["choices"][0]["message"]["content"] == "ok"
        assert provider.requests[-1].json["messages"] == HI


@clause("HARD-4")
def test_a_small_body_that_decompresses_to_a_gigabyte_is_refused(router, provider):
    provider.always(says("ok"))
    padded = gzip.compress(BODY) + gzip.compress(b" " * (4 << 20)) * 256

    assert router.post(CHAT, content=padded, headers={"content-encoding": "gzip"}).status in range(400, 500)
    assert router.chat("fake/m").text == "ok"


@clause("HARD-33")
def test_a_405_lists_every_method(router):
    reply = router.send(Reply, "PUT", "/v1/conversations")

    assert reply.status == 405
    assert {"GET", "POST"} - set(reply.headers.get("allow", "").replace(",", " ").split()) == set()


@clause("HARD-41")
def test_the_health_route_calls_no_provider(router, provider):
    assert "fake/m" in router.models(), "the router serves its models"
    listings = len(provider.listings)

    assert router.get("/health").status == 200
    assert provider.requests + provider.listings[listings:] == [], "no provider is called"
