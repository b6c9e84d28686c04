"""Several requests on one connection, and what a connection holds before its request is whole."""

import json
import socket
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

from woollama_fixtures import says

from .. import clause
from ..messages import CHAT, HI
from .raw import connect, post_raw

BODY = json.dumps({"model": "fake/m", "messages": HI}).encode()
MEBIBYTE = 1 << 20


def status_of(connection):
    with HTTPResponse(connection) as reply:
        reply.begin()
        reply.read()
        return reply.status


def head(router, line, *headers):
    return "\r\n".join([f"{line} HTTP/1.1", f"host: {router.address}", *headers, "", ""]).encode()


@clause("BODY-3")
def test_each_request_of_a_connection_stands_alone(router, provider):
    provider.always(says("ok"))
    offer = ("connection: Upgrade", "upgrade: TLS/1.2")
    chat = (f"POST {CHAT}", f"content-length: {len(BODY)}")
    requests = [
        (head(router, *chat, *offer) + BODY, 200),
        (head(router, *chat, *offer, "origin: https://other.invalid") + BODY, 403),
        (head(router, *chat, "content-encoding: br") + BODY, 415),
        (head(router, "GET /v1/models?limit=0", "anthropic-version: 2023-06-01", *offer), 400),
        (head(router, *chat, *offer) + BODY, 200),
        (head(router, *chat) + BODY, 200),
    ]
    statuses = []

    with ExitStack() as stack:
        connection = stack.enter_context(connect(router))
        for request, _ in requests:
            try:
                connection.sendall(request)
                statuses.append(status_of(connection))
            except ConnectionError:  # A router may close the connection after any reply.
                (connection := stack.enter_context(connect(router))).sendall(request)
                statuses.append(status_of(connection))

    assert statuses == [status for _, status in requests]
    assert len(provider.requests) == 3, "each request that is served reaches the provider once"


@clause("BODY-2")
def test_a_declared_length_may_be_64_mib_and_reserves_nothing(router, provider):
    provider.always(says("ok"))

    with ExitStack() as stack:
        answers = []
        for more in 1, 0, 0, 0, 0, 0:
            headers = f"content-length: {64 * MEBIBYTE + more}\r\nexpect: 100-continue"
            answers.append(stack.enter_context(post_raw(router, headers)).recv(12, socket.MSG_WAITALL)[-3:])

        assert answers == [b"413"] + [b"100"] * 5, "a client that asks first is told whether to go on"
        assert router.chat("fake/m").text == "ok", "another client is served meanwhile"


@clause("BODY-2")
def test_a_head_has_a_limit_and_gives_its_share_back(router):
    def long_head(size):
        return head(router, "GET /health", f"x-long: {'a' * size}")

    def is_served(request):
        with connect(router) as connection, suppress(ConnectionError):
            connection.sendall(request)
            return status_of(connection) == 200
        return False

    unfinished = long_head(1_000_000)[:-4]
    for _ in range(68):
        with connect(router) as connection, suppress(OSError):
            connection.sendall(unfinished)
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)

    assert is_served(long_head(1_000_000)), "the heads of clients that have gone count no longer"
    assert not is_served(long_head(MEBIBYTE * 3 // 2)), "a head of 1.5 MiB is refused"
