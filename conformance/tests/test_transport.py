"""The suite's HTTP client and the fakes' HTTP server, each against literal bytes."""

import gzip
import socket
from contextlib import closing

import pytest

from woollama_conformance.client import Client, Hung, Reply
from woollama_fixtures.backend import Listener
from woollama_fixtures.journal import Journal
from woollama_fixtures.proxy import RefusingProxy

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
at_once_and_in_a_thread = pytest.mark.parametrize("wait", [True, False])


def reply_to(sent, method="GET", wait=True, stays_open=False, timeout=10):
    def serve(connection):
        with connection:
            connection.recv(1000)
            connection.sendall(sent)
            if stays_open:
                connection.recv(1)

    with closing(Listener(serve)) as listener:
        client = Client(f"http://127.0.0.1:{listener.port}", Journal(timeout), [])
        return client.send(Reply, method, "/", wait=wait).wait()


@at_once_and_in_a_thread
@pytest.mark.parametrize(
    "sent",
    [
        OK + b"Content-Length: 2\r\n\r\nab",
        OK + b"Content-Length: 2\r\n\r\nab and more than it declared",
        CHUNKED + b"1\r\na\r\n1;name=value\r\nb\r\n0\r\nTrailer: too late\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nab",
        b"HTTP/1.1 103 Early Hints\r\nTrailer: too early\r\n\r\n" + OK + b"\r\nab",
        OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"ab", mtime=0),
    ],
    ids=["length", "surplus", "chunks", "until-close", "interim", "gzip"],
)
def test_each_way_to_send_a_body_is_read(sent, wait):
    reply = reply_to(sent, wait=wait)

    assert (reply.status, reply.body, reply.broken) == (200, b"ab", False)
    assert "trailer" not in reply.headers


@at_once_and_in_a_thread
@pytest.mark.parametrize(
    ("sent", "received"),
    [
        (b"", b""),
        (b"not HTTP\r\n\r\n", b""),
        (OK + b"Content-Length: 3\r\n\r\nab", b"ab"),
        (CHUNKED + b"2\r\nab\r\n", b"ab"),
        (CHUNKED + b"2\r\nab\r\njunk\r\n", b"ab"),
        (OK + b"Content-Encoding: gzip\r\n\r\nnot compressed", b""),
    ],
)
def test_a_reply_that_is_not_whole_is_broken_and_keeps_what_arrived(sent, received, wait):
    reply = reply_to(sent, wait=wait)

    assert (reply.broken, reply.body) == (True, received)


@pytest.mark.parametrize(
    ("method", "sent"), [("HEAD", OK + b"Content-Length: 2\r\n\r\n"), ("GET", b"HTTP/1.1 204 None\r\n\r\n")]
)
def test_a_reply_without_a_body_ends_with_its_head(method, sent):
    assert not reply_to(sent, method, stays_open=True).broken


@at_once_and_in_a_thread
def test_a_reply_that_stalls_is_given_up_on(wait):
    with pytest.raises(Hung, match="gave up waiting for the end of the reply to GET /"):
        reply_to(CHUNKED, wait=wait, stays_open=True, timeout=0.05)


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 2\r\n\r\nab",
        b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n",
        b"Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\nab",
        b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\nab",
    ],
    ids=["length", "chunks", "upgrade", "expect"],
)
def test_a_fake_reads_each_way_to_send_a_request(rest, tmp_path):
    with closing(RefusingProxy(Journal(), tmp_path)) as fake:
        with socket.create_connection(("127.0.0.1", int(fake.url.rpartition(":")[2]))) as connection:
            connection.sendall(b"POST /a?b HTTP/1.1\r\nHost: Here\r\n" + rest)
            first_line = connection.makefile("rb").readline()
        [request] = fake.journal.wait_for("the request", lambda: fake.requests)

    assert (request.target, request.headers["host"], request.body) == ("/a?b", "Here", b"ab")
    assert (b"100 Continue" in first_line) == (b"Expect" in rest)
