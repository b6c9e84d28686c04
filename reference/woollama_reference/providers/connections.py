"""The HTTP connections that all providers share, whom they trust, and the choice of a proxy."""

import socket
import ssl
import sys
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from ipaddress import ip_address, ip_network

import aiohttp
import truststore
from yarl import URL

from ..config import is_loopback

_MAX_HEADER_BYTES = 64 << 10
_KEEP_ALIVE_PROBE_SECONDS = 60

opened_sockets: ContextVar[list[socket.socket] | None] = ContextVar("opened_sockets", default=None)
"""If a task sets this to a list, it gets each socket opened for the task. None appears for a reused one."""


def _open_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Open a socket with TCP keep-alive, so that a NAT does not forget it while a model thinks."""
    family, kind, protocol, _, _ = address
    opened = socket.socket(family, kind, protocol)
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    if idle := getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None):
        opened.setsockopt(socket.IPPROTO_TCP, idle, _KEEP_ALIVE_PROBE_SECONDS)
    if (sockets := opened_sockets.get()) is not None:
        sockets.append(opened)
    return opened


@cache
def system_trust() -> ssl.SSLContext | bool:
    """Return the `ssl` argument with which aiohttp trusts the authorities that the operating system trusts.

    aiohttp's default asks OpenSSL, which knows nothing of the keychain on macOS. On Linux, OpenSSL's file is
    the system's store, and truststore would read all of it again for each connection.
    """
    if sys.platform == "linux" and ssl.get_default_verify_paths().cafile:
        return True
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()  # Otherwise SSL_CERT_FILE would not count on macOS.
    return context


def timeout_for(silence: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(sock_connect=10, sock_read=silence)


class Connections:
    """Holds the connections, which open on first use. `silence` is the longest wait for the next byte."""

    def __init__(self, silence: float | None) -> None:
        self.timeout = timeout_for(silence)
        self.unfinished_bytes = 0
        """What has arrived of the replies that are being read whole."""
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    def session(self, reuse: bool = True) -> aiohttp.ClientSession:
        """Return the session that reuses its connections, or the one that opens a new one each time."""
        if reuse not in self._sessions:
            self._sessions[reuse] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0, force_close=not reuse, socket_factory=_open_socket, ssl=system_trust()
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=self.timeout,
                max_line_size=_MAX_HEADER_BYTES,
                max_field_size=_MAX_HEADER_BYTES,
            )
        return self._sessions[reuse]

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()


async def read_up_to(limit: int, response: aiohttp.ClientResponse) -> bytes | None:
    """Read a reply's body, or return None as soon as it is longer than `limit`."""
    pieces = []
    while piece := await response.content.readany():
        if response.content.total_bytes > limit:
            return None
        pieces.append(piece)
    return b"".join(pieces)


def proxy_for(url: URL, environ: Mapping[str, str]) -> str | None:
    """Choose the proxy once, because aiohttp's `trust_env` spends two threads on every request."""

    def variable(name: str) -> str:
        return environ.get(name) or environ.get(name.upper(), "")

    proxy = variable(f"{url.scheme}_proxy") or variable("all_proxy")
    exemptions = variable("no_proxy").lower().replace(",", " ").split()
    if not proxy or is_loopback(url.host or "") or any(_is_exempt(url, entry) for entry in exemptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_exempt(url: URL, entry: str) -> bool:
    """Match one entry of NO_PROXY: `*`, an address or a network, or a domain with an optional port."""
    with suppress(ValueError):
        return ip_address(url.host or "") in ip_network(entry.strip("[]"), strict=False)
    domain = entry.lstrip("*.")
    return entry == "*" or any(
        f".{name}".endswith(f".{domain}") for name in (url.host, f"{url.host}:{url.port}")
    )
