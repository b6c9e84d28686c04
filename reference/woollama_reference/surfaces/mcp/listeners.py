"""Tells a client of the changes that it has asked to hear of, in lists and in single resources."""

from collections.abc import Callable, Collection

from ...downstream import Caller, ToolServer, is_within
from ...mcp_protocol.messages import (
    INVALID_PARAMS,
    Fields,
    RequestId,
    RpcError,
    meta_of,
    notification,
    required,
)
from ...mcp_protocol.revisions import LISTS, SUBSCRIPTION_ID, ListKind
from ...values import without

MOST_SUBSCRIPTIONS = 1000


class Listener:
    """Listens for a session, or for one `subscriptions/listen` request, whose id goes on each message."""

    def __init__(
        self, send: Callable[[bytes], None], kinds: Collection[ListKind] = LISTS, id: RequestId | None = None
    ) -> None:
        self._send, self._kinds, self._id = send, kinds, id
        self._subscriptions: dict[str, tuple[ToolServer, str]] = {}
        """By the URI that the client used: the server, and the URI as that server knows it."""

    def notify(self, method: str, params: Fields) -> None:
        meta = without(meta_of(params), SUBSCRIPTION_ID)
        if self._id is not None:
            meta[SUBSCRIPTION_ID] = self._id
        self._send(notification(method, without(params, "_meta") | ({"_meta": meta} if meta else {})))

    def on_list_changed(self, kind: ListKind) -> None:
        if kind in self._kinds:
            self.notify(kind.changed, {})

    async def subscribe(self, public: str, server: ToolServer, uri: str, caller: Caller) -> None:
        if self._subscriptions.get(public) != (server, uri):
            self.unsubscribe(public)  # The URI may have been another server's.
        if public not in self._subscriptions and len(self._subscriptions) >= MOST_SUBSCRIPTIONS:
            raise RpcError(INVALID_PARAMS, f"a client may have {MOST_SUBSCRIPTIONS:,} subscriptions at most")
        self._subscriptions[public] = server, uri
        try:
            await server.subscribe(uri, self._on_updated, caller)
        except BaseException:
            self.unsubscribe(public)
            raise

    def unsubscribe(self, public: str) -> None:
        subscription = self._subscriptions.pop(public, None)
        # A client may know one resource by its own URI and by the one that names its server.
        if subscription and subscription not in self._subscriptions.values():
            server, uri = subscription
            server.unsubscribe(uri, self._on_updated)

    def _on_updated(self, server: ToolServer, params: Fields) -> None:
        updated = required(params, "uri")
        names = {
            public.removesuffix(uri) + updated
            for public, (source, uri) in self._subscriptions.items()
            if source is server and is_within(updated, uri)
        }
        for name in sorted(names):
            self.notify("notifications/resources/updated", params | {"uri": name})

    def close(self) -> None:
        for public in list(self._subscriptions):
            self.unsubscribe(public)
