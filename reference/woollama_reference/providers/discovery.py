"""Lists a provider's models: those in its config, then those that it reports in time."""

import asyncio
import logging
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.json import Decoder

from ..dialects.base import BadReplyError, decoded
from ..errors import InferenceError
from ..values import Json
from .capabilities import declared
from .exchange import Exchange
from .provider import Provider

DISCOVERY_SECONDS = 2

log = logging.getLogger(__name__)


class Listed(Struct):
    id: str
    created: Any = None


class _Page(Struct):
    data: list[Listed] | None
    has_more: bool | None = None


_PAGE = Decoder(_Page | list[Listed])


class Entry(NamedTuple):
    id: str
    created: Any
    facts: Json
    """What the router knows of the model beyond OpenAI's fields: `capabilities`, `loaded`, `undeclared`."""


async def entries_of(provider: Provider) -> list[Entry]:
    """List a provider's models, and after them any others that its device has loaded."""
    models, loaded = await asyncio.gather(_models_of(provider), _loaded_on(provider))
    entries = [Entry(model.id, model.created, {}) for model in models]
    if loaded is not None and provider.device:
        canonical = provider.device.residency.canonical
        for entry in entries:
            entry.facts["loaded"] = canonical(entry.id) in loaded
        others = sorted(loaded - {canonical(entry.id) for entry in entries})
        entries += [Entry(id, None, {"loaded": True, "undeclared": True}) for id in others]
    for entry in entries:
        if capabilities := declared(provider.inferencer, entry.id):
            entry.facts["capabilities"] = capabilities
    return entries


async def _loaded_on(provider: Provider) -> set[str] | None:
    """Return the loaded models, or None if that is not known."""
    if provider.device and provider.has_key:
        with suppress(InferenceError, TimeoutError):
            return set(await asyncio.wait_for(provider.device.residency.loaded(), DISCOVERY_SECONDS))
    return None


async def _models_of(provider: Provider) -> list[Listed]:
    inferencer = provider.inferencer
    models = {name: Listed(name) for name in inferencer.models}
    if inferencer.discover and provider.has_key:
        patterns = inferencer.model_patterns or ("*",)
        try:
            async with asyncio.timeout(DISCOVERY_SECONDS):
                found = await _discover(provider)
            models |= {model.id: model for model in found if any(fnmatchcase(model.id, p) for p in patterns)}
        except (InferenceError, TimeoutError) as error:
            cause = str(error) or "it answers too slowly"
            log.warning("the models of %r are not listed: %s", provider.name, cause)
    return list(models.values())


async def _discover(provider: Provider) -> list[Listed]:
    found: list[Listed] = []
    url = provider.url("models")
    while True:
        async with Exchange(provider, "", url) as exchange:
            data = await exchange.read()
        try:
            page = decoded(data, _PAGE)
        except BadReplyError as error:
            raise provider.explain(error) from None
        if isinstance(page, list):  # Together sends a bare array.
            return page
        found += page.data or ()
        if not (page.data and page.has_more and "messages" in provider.inferencer.dialects):
            return found
        url = url.update_query(after_id=found[-1].id, limit=1000)
