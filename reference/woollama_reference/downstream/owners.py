"""Decides which client a server's own request or notification is for.

All clients share one session with each server. When the server asks a question (elicitation, sampling,
roots) or writes a log message, MCP does not say which call caused it. A wrong guess would show one user's
data to another, or let a stranger answer for them. So the owner is taken from evidence, in this order:

1. The message names something that belongs to one call: a progress token, a task or an elicitation.
2. It came over HTTP in the stream that answers one call.
3. All calls that the server may be working on were made by one client. That includes a call that was
   cancelled a short while ago, since the server may not have stopped.
4. The server is idle, and only one client has ever called it.

Otherwise there is no owner: a request is refused, and a notification is dropped.

A cancelled call that the server has not answered counts for 60 s. If a server holds one client's roots, it is
told that they have changed before another client's call, and again before the first client's next one. A
client that does not give its roots within 5 s is taken to have none.
"""

import time
from collections.abc import Hashable

from ..mcp_protocol.messages import METHOD_NOT_FOUND, Fields, RpcError, member
from ..mcp_protocol.revisions import WITH_LINKS
from ..values import Json, put_bounded

ABANDONED_SECONDS = 60
"""How long a server is thought to go on with a cancelled call that it does not answer."""
MOST_NAMES = 10_000


class Caller:
    """On whose behalf a request is sent. This base class is the router itself, which has no user to ask."""

    client: object = None
    """Equal for all callers that are known to be the same client."""
    revision = WITH_LINKS
    capabilities: Json = {}  # noqa: RUF012 (replaced, never changed)
    log_level = ""

    def notify(self, method: str, params: Fields) -> None:
        """Pass a server's notification on."""

    async def ask(self, method: str, params: Fields) -> Fields:
        """Pass a server's request on, and return the answer. Raises RpcError."""
        raise NotImplementedError

    def check_can_answer(self, method: str, params: Fields) -> None:
        """Raise RpcError unless the client has declared the capability that a server's request needs."""
        capability = method.partition("/")[0]
        declared = self.capabilities.get(capability)
        if not isinstance(declared, dict) or capability not in ("elicitation", "sampling", "roots"):
            raise RpcError(METHOD_NOT_FOUND, f"the client that made this call does not support {method}")
        if capability == "elicitation":
            feature = member(params, "mode", str) or "form"
            declared = declared or {"form": {}}  # Older clients declare no mode, and have this one.
        else:
            feature = "tools" if "tools" in params else ""
        if feature and feature not in declared:
            message = f"the client that made this call does not support {capability}.{feature}"
            raise RpcError(METHOD_NOT_FOUND, message)


ROUTER = Caller()
UNKNOWN = Caller()
"""Stands for a client that cannot be told, and is the same as no other."""
UNKNOWN.client = UNKNOWN


class Owners:
    """The evidence about one session with a server."""

    def __init__(self) -> None:
        self.working_for: dict[int, Caller] = {}
        """The caller of each request that awaits its response."""
        self._abandoned: dict[int, tuple[object, float]] = {}
        """The client of each cancelled request, and when it stops counting. The oldest comes first."""
        self._named: dict[Hashable, Caller] = {}
        self._latest: Caller | None = None
        self._is_shared = False

    def begin(self, id: int, caller: Caller) -> None:
        self.working_for[id] = caller
        if self._latest and self._latest.client is not caller.client:
            self._is_shared = True
        self._latest = caller

    def finish(self, id: int) -> None:
        """Note that the server has answered a request, in time or not."""
        if not self.working_for.pop(id, None):
            self._abandoned.pop(id, None)

    def abandon(self, id: int) -> None:
        self._forget_old_calls()
        if caller := self.working_for.pop(id, None):
            self._abandoned[id] = caller.client, time.monotonic() + ABANDONED_SECONDS

    def remember(self, name: Hashable, caller: Caller) -> None:
        """Note the owner of something that outlives its call, such as a task."""
        put_bounded(self._named, name, caller, MOST_NAMES)

    def named(self, name: Hashable) -> Caller | None:
        return self._named.get(name)

    def infer(self, if_idle: Caller | None = None) -> Caller | None:
        """Apply rules 3 and 4. `if_idle` is a client that has given the server a reason to ask."""
        self._forget_old_calls()
        clients = {caller.client for caller in self.working_for.values()}
        clients.update(client for client, _ in self._abandoned.values())
        if not clients:
            return if_idle or (None if self._is_shared else self._latest)
        return next(reversed(self.working_for.values()), None) if len(clients) == 1 else None

    def _forget_old_calls(self) -> None:
        while (
            self._abandoned and self._abandoned[oldest := next(iter(self._abandoned))][1] < time.monotonic()
        ):
            del self._abandoned[oldest]
