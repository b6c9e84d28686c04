"""Turns a model id, `provider/model`, into a relay to its provider or into a LanguageModel."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager

from ..config import Config, Settings, load_config
from ..dialects.base import Dialect, Fields
from ..errors import InferenceError, invalid
from ..lm import LanguageModel
from .backend import Backend
from .claude import model as claude_code
from .devices import Devices
from .dialects import for_relay
from .discovery import Entry, entries_of
from .pool import Pool
from .relay import Relay
from .remote import RemoteModel


class ModelRegistry(AbstractAsyncContextManager["ModelRegistry"]):
    """Holds the configured providers and their connections. Close it, or use it in `async with`."""

    def __init__(self, config: Config | None = None, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.from_env()
        self.added: dict[str, Callable[[str], LanguageModel]] = {}
        self._pool = Pool(self.settings.backend_timeout)
        self._devices = Devices()
        self.reload(config or load_config(self.settings))

    def reload(self, config: Config) -> None:
        """Use another config from now on. Running requests and open connections are not affected."""
        self.backends = {
            name: Backend(name, inferencer, self.settings, self._pool)
            for name, inferencer in config.inferencers.items()
        }
        self._devices.attach(self.backends.values(), config.management_protocols, self.settings.environ)
        self.config = config

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        for device in self._devices.values():
            device.close()
        await self._pool.close()

    def add(self, provider: str, factory: Callable[[str], LanguageModel]) -> None:
        """Serve `provider/NAME` with `factory(NAME)`."""
        self.added[provider] = factory

    def backend(self, model_id: str) -> tuple[Backend, str]:
        """Return the model's provider, and the provider's own name for the model."""
        provider, _, name = model_id.partition("/")
        if provider in (claude_code.PROVIDER, "claude-agent"):
            raise invalid("model", f"{provider}/ needs a conversation: POST /v1/responses with `store: true`")
        if not (backend := self.backends.get(provider)) or not name:
            known = ", ".join(self.backends)
            why = "names an unknown provider in" if name else "must be provider/model, not"
            raise invalid("model", f"{why} {model_id[:200]!r}; the providers are {known}")
        if not backend.has_key:
            variable = backend.inferencer.api_key_env
            message = f"provider {provider!r} needs a key: set {variable} to it and restart the router"
            raise InferenceError("invalid_request_error", message)
        return backend, name

    def candidates(self, model_id: str) -> tuple[str, ...]:
        """List the id and then its fallbacks. Their own fallbacks are not followed, so the list ends."""
        provider, _, name = model_id.partition("/")
        backend = self.backends.get(provider)
        return (model_id, *backend.inferencer.fallbacks.get(name, ())) if backend else (model_id,)

    def relay(
        self,
        client: Dialect,
        model_id: str,
        fields: Fields,
        headers: Mapping[str, str] | None = None,
    ) -> Relay | None:
        """Prepare a client's request to be relayed. None means that it must be translated instead."""
        if client.watcher is None or model_id.partition("/")[0] not in self.backends:
            return None
        backend, name = self.backend(model_id)
        if (relayed := for_relay(backend.inferencer, client, fields)) is None:
            return None
        relayed = {**relayed, "model": name}
        return Relay(
            backend,
            client.route,
            relayed,
            client.watcher,
            headers,
            client.has_effects(relayed),
            client.runs_tools(relayed),
        )

    def model(self, model_id: str) -> LanguageModel:
        provider, _, name = model_id.partition("/")
        return self.added[provider](name) if provider in self.added else RemoteModel(*self.backend(model_id))

    async def listing(self) -> dict[str, list[Entry]]:
        """List each provider's models."""
        backends = self.backends
        return dict(zip(backends, await asyncio.gather(*map(entries_of, backends.values())), strict=True))
