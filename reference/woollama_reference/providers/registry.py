"""Turns a model id, `provider/model`, into a relay to its provider or into a LanguageModel."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager

from ..config import Config, Settings, load_config
from ..dialects.base import Dialect, Fields
from ..errors import InferenceError, invalid
from ..lm import LanguageModel
from .claude import model as claude_code
from .connections import Connections
from .devices import Devices
from .dialects import for_relay
from .discovery import Entry, entries_of
from .provider import Provider
from .relay import Relay
from .remote import RemoteModel


class ModelRegistry(AbstractAsyncContextManager["ModelRegistry"]):
    """Holds the configured providers and their connections. Close it, or use it in `async with`."""

    def __init__(self, config: Config | None = None, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.from_env()
        self.added: dict[str, Callable[[str], LanguageModel]] = {}
        self._connections = Connections(self.settings.backend_timeout)
        self._devices = Devices()
        self.reload(config or load_config(self.settings))

    def reload(self, config: Config) -> None:
        """Use another config from now on. Running requests and open connections are not affected."""
        self.providers = {
            name: Provider(name, inferencer, self.settings, self._connections)
            for name, inferencer in config.inferencers.items()
        }
        self._devices.attach(self.providers.values(), config.management_protocols, self.settings.environ)
        self.config = config

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        for device in self._devices.values():
            device.close()
        await self._connections.close()

    def add(self, provider: str, factory: Callable[[str], LanguageModel]) -> None:
        """Serve `provider/NAME` with `factory(NAME)`."""
        self.added[provider] = factory

    def provider(self, model_id: str) -> tuple[Provider, str]:
        """Return the model's provider, and the provider's own name for the model."""
        prefix, _, name = model_id.partition("/")
        if prefix in (claude_code.PROVIDER, "claude-agent"):
            raise invalid("model", f"{prefix}/ needs a conversation: POST /v1/responses with `store: true`")
        if not (provider := self.providers.get(prefix)) or not name:
            known = ", ".join(self.providers)
            why = "names an unknown provider in" if name else "must be provider/model, not"
            raise invalid("model", f"{why} {model_id[:200]!r}; the providers are {known}")
        if not provider.has_key:
            variable = provider.inferencer.api_key_env
            message = f"provider {prefix!r} needs a key: set {variable} to it and restart the router"
            raise InferenceError("invalid_request_error", message)
        return provider, name

    def candidates(self, model_id: str) -> tuple[str, ...]:
        """List the id and then its fallbacks. Their own fallbacks are not followed, so the list ends."""
        prefix, _, name = model_id.partition("/")
        provider = self.providers.get(prefix)
        return (model_id, *provider.inferencer.fallbacks.get(name, ())) if provider else (model_id,)

    def relay(
        self,
        client: Dialect,
        model_id: str,
        fields: Fields,
        headers: Mapping[str, str] | None = None,
    ) -> Relay | None:
        """Prepare a client's request to be relayed. None means that it must be translated instead."""
        if client.watcher is None or model_id.partition("/")[0] not in self.providers:
            return None
        provider, name = self.provider(model_id)
        if (relayed := for_relay(provider.inferencer, client, fields)) is None:
            return None
        relayed = {**relayed, "model": name}
        return Relay(
            provider,
            client.route,
            relayed,
            client.watcher,
            headers,
            client.has_effects(relayed),
            client.runs_tools(relayed),
        )

    def model(self, model_id: str) -> LanguageModel:
        prefix, _, name = model_id.partition("/")
        return self.added[prefix](name) if prefix in self.added else RemoteModel(*self.provider(model_id))

    async def listing(self) -> dict[str, list[Entry]]:
        """List each provider's models."""
        providers = self.providers
        return dict(zip(providers, await asyncio.gather(*map(entries_of, providers.values())), strict=True))
