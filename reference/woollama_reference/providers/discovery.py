"""Lists a provider's models: those in its config, then those that it reports in time."""

import asyncio
import logging
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from ..dialects.base import BadReplyError, decoded
from ..errors import InferenceError
from .backend import Backend
from .exchange import Exchange

DISCOVERY_SECONDS = 2

log = logging.getLogger(__name__)


class Listed(Struct):
    id: str
    created: Any = None


class _Page(Struct):
    data: list[Listed] | None
    has_more: bool | None = None


_PAGE = Decoder(_Page | list[Listed])


async def models_of(backend: Backend) -> list[Listed]:
    inferencer = backend.inferencer
    models = {name: Listed(name) for name in inferencer.models}
    if inferencer.discover and backend.has_key:
        patterns = inferencer.model_patterns or ("*",)
        try:
            async with asyncio.timeout(DISCOVERY_SECONDS):
                found = await _discover(backend)
            models |= {model.id: model for model in found if any(fnmatchcase(model.id, p) for p in patterns)}
        except (InferenceError, TimeoutError) as error:
            cause = str(error) or "it answers too slowly"
            log.warning("the models of %r are not listed: %s", backend.name, cause)
    return list(models.values())


async def _discover(backend: Backend) -> list[Listed]:
    found: list[Listed] = []
    url = backend.url("models")
    while True:
        async with Exchange(backend, "", url) as exchange:
            data = await exchange.read()
        try:
            page = decoded(data, _PAGE)
        except BadReplyError as error:
            raise backend.explain(error) from None
        if isinstance(page, list):  # Together sends a bare array.
            return page
        found += page.data or ()
        if not (page.data and page.has_more and "messages" in backend.inferencer.dialects):
            return found
        url = url.update_query(after_id=found[-1].id, limit=1000)
