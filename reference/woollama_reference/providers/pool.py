"""The connections that all backends share."""

from collections.abc import Mapping
from contextvars import ContextVar
from functools import cached_property
from typing import Any
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]
from weakref import WeakSet

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from ..config import is_loopback

reused: ContextVar[bool] = ContextVar("reused", default=False)


class _Connector(aiohttp.TCPConnector):
    """Tells the calling task, through `reused`, whether its connection had served before."""

    def __init__(self) -> None:
        super().__init__(limit=0)
        self._served: WeakSet[Any] = WeakSet()

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        reused.set(False)
        connection = await super().connect(*args, **kwargs)
        reused.set(connection.protocol in self._served)
        self._served.add(connection.protocol)
        return connection


class Pool:
    """The one set of connections that all backends share. It opens on first use."""

    def __init__(self, silence: float | None) -> None:
        self.timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=silence)

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        jar = aiohttp.DummyCookieJar()
        return aiohttp.ClientSession(connector=_Connector(), cookie_jar=jar, timeout=self.timeout)

    async def close(self) -> None:
        if session := vars(self).pop("session", None):
            await session.close()


def proxy_for(url: URL, environ: Mapping[str, str]) -> str | None:
    """Decided once here, because aiohttp's `trust_env` spends two threads on every request."""

    def variable(name: str) -> str:
        return environ.get(name) or environ.get(name.upper(), "")

    proxy = variable(f"{url.scheme}_proxy")
    exempt = proxy_bypass_environment(f"{url.host}:{url.port}", {"no": variable("no_proxy")})
    if not proxy or exempt or is_loopback(url.host or ""):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
