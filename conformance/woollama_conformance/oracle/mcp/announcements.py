"""Finds the lists that changed without a word to a client that listens, whatever event changed them."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from woollama_fixtures.journal import Overdue

from ...client.mcp import McpClient
from ..data import Json, as_json
from .clients import GRACE_SECONDS, Clients
from .data import KEYS

RULE = "each client that listens is told when a list has changed"


class Lists:
    """A gateway's lists at one moment, and how much each listener had heard just before.

    `hears_of` says whether the listener of this name has asked to hear of a capability's lists.
    """

    def __init__(
        self,
        reader: McpClient,
        listeners: Mapping[str, McpClient],
        hears_of: Callable[[str, str], bool] = lambda name, capability: True,
    ) -> None:
        self._reader, self._listeners, self._hears_of = reader, dict(listeners), hears_of
        for client in listeners.values():
            client.pull()
        self._since = {name: len(client.inbox) for name, client in listeners.items()}
        self.entries = {kind: sorted(reader.listed(kind), key=as_json) for kind in KEYS}

    def unannounced(self, later: "Lists") -> list[str]:
        """Wait for the notifications that the changes call for, and name those that do not come."""
        changed = {kind.replace("Template", "") for kind in KEYS if self.entries[kind] != later.entries[kind]}

        def missing() -> list[str]:
            return [
                f"{capability} to {name}"
                for capability in sorted(changed)
                for name, client in self._listeners.items()
                if self._hears_of(name, capability)
                and not client.received(f"notifications/{capability}/list_changed", self._since[name])
            ]

        with suppress(Overdue):
            self._reader.wait_for("each notification", lambda: not missing(), GRACE_SECONDS)
        return missing()


def watching(step: Callable[[], Json], clients: Clients) -> Json:
    """Perform a step of a gateway's session, and add what it changed without telling the listeners."""
    peers = {name: peer for name, peer in clients.peers.items() if peer.place == "main" and peer.has_a_stream}
    # A gateway may let a listing wait for a call that is held.
    if not peers or any(work.is_open for work in clients.fakes.works):
        return step()

    def lists() -> Lists:
        listeners = {name: peer.mcp for name, peer in peers.items()}
        return Lists(clients.watcher, listeners, lambda name, capability: peers[name].hears_of(capability))

    before, seen = lists(), step()
    missing = before.unannounced(lists())
    return seen | ({"unannounced": missing} if missing else {})
