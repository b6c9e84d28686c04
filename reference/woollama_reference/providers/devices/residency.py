"""Asks a device what it has loaded, and has it load and unload models."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import aiohttp
import msgspec
from yarl import URL

from ...config.pooling import Endpoint, OllamaProtocol, Protocol, RestProtocol, RunningEndpoint
from ...errors import InferenceError
from ..connections import proxy_for, read_up_to

if TYPE_CHECKING:
    from ..provider import Provider

LIST_SECONDS = 30
LOAD_SECONDS = 120
_MAX_REPLY_BYTES = 8 << 20
_LONGEST_POLL_SECONDS = 0.5

Loaded: TypeAlias = dict[str, list[str]]
"""The loaded models, each with the capabilities that the device reports for it."""


class Residency(ABC):
    """Speaks one management protocol. Each failure is an InferenceError with the status 502."""

    def __init__(self, provider: "Provider", environ: Mapping[str, str]) -> None:
        self._provider = provider
        self._environ = environ

    def canonical(self, model: str) -> str:
        """Return one spelling for all the names by which the device knows a model."""
        return model

    @abstractmethod
    async def loaded(self) -> Loaded: ...

    @abstractmethod
    async def load(self, model: str) -> Loaded:
        """Load a model, and return what is loaded once it is ready."""

    @abstractmethod
    async def unload(self, model: str) -> Loaded:
        """Unload a model, and return what is loaded once it has gone."""

    async def _poll(self, model: str, until_loaded: bool) -> Loaded:
        pause = 0.01
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                while (model in (loaded := await self.loaded())) != until_loaded:
                    await asyncio.sleep(pause)
                    pause = min(2 * pause, _LONGEST_POLL_SECONDS)
        except TimeoutError:
            verb = "load" if until_loaded else "unload"
            raise self._fault(f"did not {verb} {model!r} within {LOAD_SECONDS} seconds") from None
        return loaded

    async def _call(self, endpoint: Endpoint, model: str = "", key: str = "") -> bytes:
        """Call an endpoint, with `{base}` and `{id}` filled in, and return the body of its reply."""

        def filled(text: str) -> str:
            return text.replace("{base}", self._provider.inferencer.device).replace("{id}", model)

        headers = {"authorization": f"Bearer {key}"} if key else {}
        headers |= {"content-type": "application/json"} if endpoint.body else {}
        headers |= {name.lower(): filled(value) for name, value in endpoint.headers.items()}
        what = f"could not load or unload {model!r}" if model else "could not list its loaded models"
        try:
            url = URL(filled(endpoint.url))
            # These calls are rare, and on a new connection none has to be sent twice.
            async with self._provider.connections.session(reuse=False).request(
                endpoint.method,
                url,
                data=filled(endpoint.body).encode() or None,
                headers=headers,
                proxy=proxy_for(url, self._environ),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=LOAD_SECONDS if model else LIST_SECONDS),
            ) as response:
                if (body := await read_up_to(_MAX_REPLY_BYTES, response)) is None:
                    raise self._fault(f"{what}: its reply is over {_MAX_REPLY_BYTES >> 20} MiB")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # aiohttp's own message quotes the URL, which may hold a key.
            raise self._fault(f"{what} ({type(error).__name__}); check its management_url") from None
        if response.status >= 300:
            said = self._provider.own_error(body, response.status).message[:500]
            raise self._fault(f"{what}: it answered {response.status}, {said}")
        return body

    async def _list(self, endpoint: RunningEndpoint, key: str = "") -> tuple[Loaded, Any]:
        """Return the models that a reply lists, and the whole reply."""
        try:
            found = reply = msgspec.json.decode(await self._call(endpoint, key=key))
        except (ValueError, RecursionError):
            raise self._fault("did not list its loaded models as JSON") from None
        for name in filter(None, endpoint.path.split(".")):
            found = found.get(name) if isinstance(found, dict) else None
        if not isinstance(found, list | None):
            raise self._fault(f"has no array of loaded models at {endpoint.path!r}")
        ids = found or []
        if endpoint.id_field:
            ids = [item.get(endpoint.id_field) for item in ids if isinstance(item, dict)]
        return {self.canonical(id): [] for id in ids if id and isinstance(id, str)}, reply

    def _fault(self, what: str) -> InferenceError:
        return InferenceError("server_error", self._provider.fault(what).message, status=502)


class _Rest(Residency):
    def __init__(self, provider: "Provider", environ: Mapping[str, str], protocol: RestProtocol) -> None:
        super().__init__(provider, environ)
        self._endpoints = protocol.endpoints
        self._key = environ.get(provider.inferencer.api_key_env, "").strip()

    async def loaded(self) -> Loaded:
        loaded, reply = await self._list(self._endpoints.running, self._key)
        match reply:
            case {"instances": {"running": list(instances)}}:
                for instance in instances:
                    match instance:
                        case {"model_id": str(model), "capabilities": list(words)} if model in loaded:
                            loaded[model] = [str(word).lower() for word in words]
        return loaded

    async def load(self, model: str) -> Loaded:
        await self._call(self._endpoints.start, model, self._key)
        return await self._poll(model, until_loaded=True)

    async def unload(self, model: str) -> Loaded:
        await self._call(self._endpoints.stop, model, self._key)
        return await self._poll(model, until_loaded=False)


class _Ollama(Residency):
    """Loads a model by asking it nothing, as Ollama's API documents."""

    def __init__(self, provider: "Provider", environ: Mapping[str, str], protocol: OllamaProtocol) -> None:
        super().__init__(provider, environ)
        self._keep_alive = {} if protocol.keep_alive is None else {"keep_alive": protocol.keep_alive}

    def canonical(self, model: str) -> str:
        return model if ":" in model.rpartition("/")[2] else f"{model}:latest"

    async def loaded(self) -> Loaded:
        return (await self._list(RunningEndpoint("{base}/api/ps", path="models", id_field="name")))[0]

    async def load(self, model: str) -> Loaded:
        try:
            await self._post("generate", model, self._keep_alive)
        except InferenceError as error:
            if "does not support generate" not in error.message:
                raise
            await self._post("embed", model, self._keep_alive)
        # The call returns when the model is ready. With a short keep_alive it may never be listed.
        return await self.loaded() | {model: []}

    async def unload(self, model: str) -> Loaded:
        await self._post("generate", model, {"keep_alive": 0})
        return await self._poll(model, until_loaded=False)

    async def _post(self, route: str, model: str, fields: Mapping[str, object]) -> None:
        body = msgspec.json.encode({"model": model, **fields}).decode()
        await self._call(Endpoint(f"{{base}}/api/{route}", body=body), model)


def residency_for(provider: "Provider", environ: Mapping[str, str], protocol: Protocol) -> Residency:
    if isinstance(protocol, RestProtocol):
        return _Rest(provider, environ, protocol)
    return _Ollama(provider, environ, protocol)
