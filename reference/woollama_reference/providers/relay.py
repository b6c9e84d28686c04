"""Relays a request: the client's fields go out, and the provider's own bytes come back."""

from collections.abc import AsyncGenerator, Mapping

from ..dialects.base import BadReplyError, Fields, ReportedError, Watcher
from ..dialects.framing import EVENT_END
from .exchange import Exchange
from .provider import Provider


class Relay:
    """Holds one request that has not been sent yet. Use either `whole` or `stream`, once."""

    def __init__(
        self,
        provider: Provider,
        route: str,
        fields: Fields,
        watcher: type[Watcher],
        headers: Mapping[str, str] | None = None,
        has_effects: bool = False,
        runs_tools: bool = False,
    ) -> None:
        self.headers: dict[str, str] = {}
        """The provider's headers that the client should get. They are here once its reply has begun."""
        self._provider = provider
        self._watcher = watcher(fields)
        self._exchange = Exchange(
            provider,
            fields["model"],
            provider.url(route),
            fields,
            headers=headers,
            has_effects=has_effects,
            runs_tools=runs_tools,
        )

    async def whole(self) -> bytes:
        async with self._exchange as exchange:
            self.headers |= self._provider.passed_headers(exchange.response.headers)
            data = await exchange.read()
            try:
                self._watcher.check(data)
            except (ReportedError, BadReplyError) as error:
                raise self._provider.explain(error) from None
        return data

    async def stream(self) -> AsyncGenerator[bytes]:
        """Yield blocks of whole events as they arrive. Raise rather than end before the reply is whole."""
        watcher = self._watcher
        async with self._exchange as exchange:
            self.headers |= self._provider.passed_headers(exchange.response.headers)
            try:
                async for block in exchange.blocks(EVENT_END, limited=False):
                    for passed in filter(None, watcher.relay(block)):
                        yield passed
                    if watcher.closed:
                        break
                if last := watcher.finish():
                    yield last
            except (ReportedError, BadReplyError) as error:
                # The exchange must see the status, to know whether a pooled model may have crashed.
                raise self._provider.explain(error) from None
