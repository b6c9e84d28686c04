"""One configured server, kept connected for as long as the router runs."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import anyio

from .. import lazy
from ..config import Server, Settings
from ..errors import InferenceError
from ..values import Json

if TYPE_CHECKING:
    from .session import Session

OnProgress: TypeAlias = Callable[[float, float | None, str | None], Awaitable[None]]

STEADY = 10
"""A server that stayed up for this many seconds, or answered a call, is restarted at once."""

log = logging.getLogger(__name__)


class Undelivered(Exception):
    """The server had forgotten the session, so the call never ran."""


class ToolServer:
    def __init__(self, name: str, config: Server, settings: Settings, on_change: Callable[[], None]) -> None:
        self.name = name
        self.config = config
        self.health: Literal["connecting", "connected", "retrying", "failed"] = "connecting"
        self.tools: dict[str, Json] = {}
        """As the server last listed them."""
        self.failures = 0
        self.last_error = "it is still starting"
        self._settings = settings
        self._on_change = on_change
        self._session: Session | None = None
        self._settled = asyncio.Event()
        """Clear during the attempts that are worth waiting for: the first, and the first after a loss."""
        self._running = anyio.CancelScope()

    async def run(self) -> None:
        with self._running:
            # The SDK takes half a second to import, and the HTTP port must answer meanwhile.
            sessions = await lazy.load(".session", __package__)
            while self.health != "failed":
                if self.failures and self._settled.is_set():
                    await asyncio.sleep(min(2 ** min(self.failures, 20) / 4, self._settings.retry_max))
                await sessions.Session(self.config, self._settings).run(self._up, self._down)

    def stop(self) -> None:
        self._running.cancel()

    def _up(self, session: "Session") -> None:
        tools = {name: tool for name, tool in session.tools.items() if not self._too_deep(name)}
        if self._session is None:
            log.info("tool server %r is connected, with %d tools", self.name, len(tools))
            self._since = time.monotonic()
        elif tools == self.tools:
            return
        self._session, self.health, self.tools = session, "connected", tools
        self._settled.set()
        self._on_change()

    def _too_deep(self, tool: str) -> bool:
        """Routers that list each other would otherwise grow their lists for ever."""
        return tool.count("mcp__") >= (self._settings.max_nesting or math.inf)

    def _down(self, cause: str) -> None:
        lost, self._session = self._session, None
        changed = self.health != "retrying"
        if lost and (lost.has_answered or time.monotonic() - self._since > STEADY):
            self.failures = 0
        self.failures += 1
        self.health = "retrying" if self._settings.retry_max else "failed"
        self.last_error = cause
        log.warning("tool server %r is down (%s): %s", self.name, self.health, cause)
        if lost and self.failures == 1 and self.health == "retrying":
            self._settled.clear()
        else:
            self._settled.set()
        if changed:
            self._on_change()

    async def session(self) -> "Session":
        """Raises InferenceError if the server is down."""
        await self._settled.wait()
        if self._session is None:
            message = (
                f"the tool server {self.name!r} is down: {self.last_error}. GET /v1/tools shows its state"
            )
            raise InferenceError("upstream_error", message)
        return self._session

    async def call(
        self, tool: str, arguments: Mapping[str, Any], on_progress: OnProgress | None = None
    ) -> Json:
        """The tool's whole result, `isError` or not. Raises InferenceError if there is none."""
        for _ in range(2):
            with suppress(Undelivered):
                return await (await self.session()).call(f"{self.name}.{tool}", tool, arguments, on_progress)
        raise InferenceError("upstream_error", f"the tool server {self.name!r} keeps forgetting its session")
