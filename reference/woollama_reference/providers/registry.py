"""Turns a model id, `provider/model`, into a backend or a LanguageModel."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from ..config import Config, Recipe, Settings, load_config
from ..errors import InferenceError, invalid
from ..lm import GenParams, LanguageModel
from ..wire.chat import decode_params
from .backend import Backend
from .claude import model as claude_code
from .exchange import Exchange
from .pool import Pool
from .remote import RemoteModel

DISCOVERY_SECONDS = 2

log = logging.getLogger(__name__)


class Listed(Struct):
    id: str
    created: Any = None


class _Listing(Struct):
    data: list[Listed] | None


_LISTING = Decoder(_Listing | list[Listed])


class ModelRegistry(AbstractAsyncContextManager["ModelRegistry"]):
    """The configured providers and their connections. Close it, or use it in `async with`."""

    def __init__(self, config: Config | None = None, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.from_env()
        self.config = config or load_config(self.settings)
        self._pool = Pool(self.settings.backend_timeout)
        self._added: dict[str, Callable[[str], LanguageModel]] = {}
        self.backends = {
            name: Backend(name, inferencer, self.settings, self._pool)
            for name, inferencer in self.config.inferencers.items()
        }

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._pool.close()

    def add(self, provider: str, factory: Callable[[str], LanguageModel]) -> None:
        """Serve `provider/NAME` with `factory(NAME)`."""
        self._added[provider] = factory

    def backend(self, model_id: str) -> tuple[Backend, str]:
        """The backend, and its own name for the model."""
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

    def model(self, model_id: str) -> LanguageModel:
        provider, _, name = model_id.partition("/")
        return (
            self._added[provider](name) if provider in self._added else RemoteModel(*self.backend(model_id))
        )

    def defaults(self, recipe: Recipe) -> GenParams:
        provider = recipe.inferencer.partition("/")[0]
        if provider in self._added:
            return GenParams()
        if provider not in self.backends:
            message = f"the recipe's provider {provider!r} is unknown; add it to inferencers.toml"
            raise InferenceError("not_implemented", message)
        return decode_params(self.backends[provider].inferencer.extra_body)

    async def listing(self) -> dict[str, list[Listed]]:
        """Each provider's models: those configured, then those it reports in time."""
        return dict(
            zip(self.backends, await asyncio.gather(*map(_models, self.backends.values())), strict=True)
        )


async def _models(backend: Backend) -> list[Listed]:
    inferencer = backend.inferencer
    models = {name: Listed(name) for name in inferencer.models}
    if inferencer.discover and backend.has_key:
        patterns = inferencer.model_patterns or ("*",)
        models |= {m.id: m for m in await _discover(backend) if any(fnmatchcase(m.id, p) for p in patterns)}
    return list(models.values())


async def _discover(backend: Backend) -> list[Listed]:
    try:
        async with asyncio.timeout(DISCOVERY_SECONDS), Exchange(backend, "models") as exchange:
            listing = backend.decode(await exchange.read(), _LISTING)
    except (InferenceError, TimeoutError) as error:
        log.warning(
            "the models of %r are not listed: %s", backend.name, str(error) or "it answers too slowly"
        )
        return []
    return (listing.data or []) if isinstance(listing, _Listing) else listing
