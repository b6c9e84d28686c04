"""What serving/connection.py adds to uvicorn. These fail if a new uvicorn changes the parts that it uses."""

import asyncio
import gc
import socket
import struct
import weakref
from contextlib import asynccontextmanager

import pytest
import uvicorn
import uvloop
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from uvicorn.server import ServerState

from woollama_reference.serving import connection as limits
from woollama_reference.serving.connection import Connection

GET = b"GET / HTTP/1.1\r\n\r\n"


async def echo(scope, receive, send):
    if scope["path"] == "/waits":
        await asyncio.Event().wait()
    try:
        body = b"a" * (16 << 20) if scope["path"] == "/long" else await Request(scope, receive).body()
    except ClientDisconnect:
        return
    await Response(body + b"<end>")(scope, receive, send)


class Client:
    def __init__(self, reader, writer, state):
        self.reader, self.writer, self.connections = reader, writer, state.connections

    async def send(self, data):
        self.writer.write(data)
        await self.writer.drain()
        await asyncio.sleep(0.02)

    async def body_of_reply(self):
        return (await self.reader.readuntil(b"<end>")).partition(b"\r\n\r\n")[2].removesuffix(b"<end>")

    def is_closed_after(self, seconds):
        (connection,) = self.connections
        for _ in range(seconds + 1):
            connection.count_second(limits.REQUEST_TIMEOUT)
        return connection.transport.is_closing()


@asynccontextmanager
async def connected():
    config, state = uvicorn.Config(echo, ws="none", log_config=None, timeout_keep_alive=120), ServerState()
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(config, state, {}), "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    try:
        async with asyncio.timeout(20):
            yield Client(reader, writer, state)
    finally:
        writer.transport.abort()
        server.close()


@pytest.mark.parametrize(
    "offer", [b"Upgrade: h2c", b"UPGRADE:h2c", b"upgrade: TLS/1.2", b"Upgrade: websocket"]
)
@pytest.mark.parametrize("cut", [30, -2])
def test_an_offer_to_upgrade_is_ignored_and_the_body_is_kept(offer, cut):
    request = b"POST / HTTP/1.1\r\nConnection: Upgrade\r\n%b\r\ncontent-length: 4\r\n\r\nbody" % offer

    async def run():
        async with connected() as client:
            await client.send(request[:cut])
            await client.send(request[cut:] + request)
            return [await client.body_of_reply(), await client.body_of_reply()]

    assert uvloop.run(run()) == [b"body", b"body"]


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        pytest.param(b"CONNECT a:1 HTTP/1.1\r\n\r\n", b"not a proxy", id="connect"),
        pytest.param(b"GET / HTTP/1.1\r\nx: " + b"a" * limits.MAX_HEAD_BYTES, b"over the limit", id="head"),
        pytest.param(
            b"POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n0\r\nx: " + b"a" * limits.MAX_HEAD_BYTES,
            b"over the limit",
            id="trailer",
        ),
    ],
)
def test_what_cannot_be_served_is_refused(sent, words):
    async def run():
        async with connected() as client:
            await client.send(sent)
            return await client.reader.read(1000)

    assert words in uvloop.run(run())


@pytest.mark.parametrize(
    ("pieces", "timeout"),
    [
        pytest.param([b""], limits.REQUEST_TIMEOUT, id="nothing"),
        pytest.param([GET[:-2]], limits.REQUEST_TIMEOUT, id="half a head"),
        pytest.param([GET, b"\r\n"], limits.REQUEST_TIMEOUT, id="a blank line after a request"),
        pytest.param([b"POST / HTTP/1.1\r\ncontent-length: 9\r\n\r\n1"], limits.REQUEST_TIMEOUT, id="body"),
        pytest.param([b"GET /long HTTP/1.1\r\n\r\n", *[b""] * 5], limits.UNREAD_REPLY_TIMEOUT, id="unread"),
    ],
)
def test_a_stalled_connection_is_closed_at_its_timeout(pieces, timeout):
    async def run():
        async with connected() as client:
            for piece in pieces:
                await client.send(piece)
            assert not client.is_closed_after(timeout - 1)
            assert client.is_closed_after(1)

    uvloop.run(run())


@pytest.mark.parametrize("sent", [GET, b"GET /waits HTTP/1.1\r\n\r\n"])
def test_a_client_that_owes_nothing_is_not_timed(sent):
    async def run():
        async with connected() as client:
            await client.send(sent)
            assert not client.is_closed_after(10 * limits.UNREAD_REPLY_TIMEOUT)

    uvloop.run(run())


@pytest.mark.parametrize(("step", "is_closed"), [(1, True), (limits.MIN_PROGRESS_BYTES, False)])
def test_only_real_progress_earns_an_upload_more_time(step, is_closed):
    async def run():
        async with connected() as client:
            await client.send(b"POST / HTTP/1.1\r\ncontent-length: 999999\r\n\r\n")
            client.is_closed_after(limits.REQUEST_TIMEOUT - 2)
            await client.send(b"a" * step)
            return client.is_closed_after(limits.REQUEST_TIMEOUT - 2)

    assert uvloop.run(run()) == is_closed


def test_a_connection_that_was_reset_is_freed_at_once():
    async def run():
        async with connected() as client:
            await client.send(GET)
            await client.body_of_reply()
            connection = weakref.ref(*client.connections)
            reset_on_close = struct.pack("ii", 1, 0)
            client.writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, reset_on_close
            )
            client.writer.transport.abort()
            while client.connections:  # noqa: ASYNC110 (uvicorn has no event for this)
                await asyncio.sleep(0.01)
            gc.collect()
            return connection()

    assert uvloop.run(run()) is None


def test_unfinished_heads_share_one_limit_and_give_it_back(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNFINISHED_HEAD_BYTES", 150_000, raising=False)
    start = b"GET / HTTP/1.1\r\nLong: " + b"a" * 100_000

    async def play():
        async with connected() as first, connected() as second, connected() as third:
            await first.send(start)
            await second.send(start)
            assert b" 503 " in await asyncio.wait_for(second.reader.readline(), 3)
            await first.send(b"\r\n\r\n")
            await first.body_of_reply()
            await third.send(start)
            await third.send(b"\r\n\r\n")
            assert b" 200 " in await third.reader.readline()

    uvloop.run(play())
