"""Whom the connections to providers trust, and how they outlast a long silence."""

import asyncio
import socket
import ssl
import sys

import aiohttp
import pytest
import trustme
import uvloop

from woollama_reference.providers.connections import Connections, opened_sockets, system_trust


async def greet(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi")
    await reader.read()
    writer.close()


async def fetch(tls=None, look=lambda: None):
    """Ask a server on loopback. Return its answer, and what `look` finds while the connection is open."""
    connections = Connections(silence=5)
    async with await asyncio.start_server(greet, "127.0.0.1", 0, ssl=tls) as server:
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        try:
            async with connections.session().get(url) as response:
                return await response.text(), look()
        finally:
            await connections.close()


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """Give an authority that SSL_CERT_FILE names, on a system where OpenSSL's file is not the store."""
    made = trustme.CA()
    made.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        system_trust.cache_clear()
        system_trust()
    yield made
    system_trust.cache_clear()


def serving(authority, host):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(host).configure_cert(context)
    return context


def test_a_trusted_certificate_is_accepted(authority):
    assert uvloop.run(fetch(serving(authority, "127.0.0.1")))[0] == "hi"


def test_a_certificate_of_another_authority_is_refused(authority):
    with pytest.raises(aiohttp.ClientConnectorCertificateError):
        uvloop.run(fetch(serving(trustme.CA(), "127.0.0.1")))


def test_a_certificate_for_another_host_is_refused(authority):
    with pytest.raises(aiohttp.ClientConnectorCertificateError):
        uvloop.run(fetch(serving(authority, "other.example")))


def test_a_quiet_connection_is_probed_after_a_minute():
    opened = []
    idle = getattr(socket, "TCP_KEEPIDLE", None) or socket.TCP_KEEPALIVE

    def options():
        [connection] = opened
        is_on = bool(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        return is_on, connection.getsockopt(socket.IPPROTO_TCP, idle)

    async def watched():
        opened_sockets.set(opened)
        return await fetch(look=options)

    assert asyncio.run(watched()) == ("hi", (True, 60))
