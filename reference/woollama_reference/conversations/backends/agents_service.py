"""Anthropic's Managed Agents service, through its SDK: errors, and the resources that a session needs."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from ... import lazy
from ...cancellation import uninterrupted
from ...config import Settings
from ...errors import NO_RETRY, InferenceError, kind_for

_MODELS = {"opus": "claude-opus-5-6", "sonnet": "claude-sonnet-5-6", "haiku": "claude-haiku-5-5"}
_ASK_USER = {
    "type": "custom",
    "name": "ask_user",
    "description": "Put a question to the user. Use it only when you cannot go on without the answer.",
    "input_schema": {
        "type": "object",
        "properties": {
            "question": {"type": "string"},
            "options": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["question"],
    },
}
_ENVIRONMENT = "woollama-agents"
_STOP_SECONDS = 5
_POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


def fault(what: str) -> InferenceError:
    return InferenceError("upstream_error", f"Managed Agents {what}", headers=NO_RETRY)


class AgentsService:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client: Any = None
        self._making = asyncio.Lock()

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    @asynccontextmanager
    async def api(self) -> AsyncIterator[Any]:
        """Give the SDK's beta resources. Whatever the SDK raises leaves the block as an InferenceError."""
        if not (key := (self._settings.anthropic_api_key or "").strip()):
            raise fault("needs a key: set ANTHROPIC_API_KEY to it and restart the router")
        try:
            sdk, http = await lazy.load("anthropic"), await lazy.load("httpx2")
        except ModuleNotFoundError as error:
            message = "Managed Agents needs the anthropic SDK; install the router with its extra `agents`"
            raise InferenceError("not_implemented", message, param="model") from error
        if not self._client:
            async with self._making:
                self._client = self._client or await asyncio.to_thread(self._connect, sdk, key)
        try:
            yield self._client.beta
        except (sdk.APITimeoutError, http.TimeoutException) as error:
            raise InferenceError("timeout", "Managed Agents timed out", headers=NO_RETRY) from error
        # The SDK does not check replies, so a malformed one raises one of Python's own errors.
        except (
            sdk.AnthropicError,
            http.HTTPError,
            ValueError,
            LookupError,
            AttributeError,
            TypeError,
        ) as error:
            failure = fault(f"failed: {str(error).replace(key, '[redacted]')[:2000] or repr(error)}")
            if is_rejection(error):
                failure = _rejection(error, failure.message)
            raise failure from error

    def _connect(self, sdk: Any, key: str) -> Any:
        """Make the client, with its lazy imports done. It must not retry, or an input could be sent twice."""
        timeout = sdk.Timeout(self._settings.backend_timeout, connect=10)
        base_url = self._settings.anthropic_base_url
        client = sdk.AsyncAnthropic(api_key=key, base_url=base_url, max_retries=0, timeout=timeout)
        _ = client.beta.environments, client.beta.agents, client.beta.sessions.events
        return client

    async def new_session(self, api: Any, model_name: str, title: str | None) -> str:
        """Start a session, on the environment and the agent that the account has or now gets."""
        model, networking = _MODELS.get(model_name, model_name), self._settings.agent_networking
        # Names may have to be unique, so each kind of networking has a name of its own.
        name = _ENVIRONMENT if networking == "limited" else f"{_ENVIRONMENT}-{networking}"
        wanted = {"type": "cloud", "networking": {"type": networking}}

        def is_our_environment(found: Any) -> bool:
            return bool(found.config.type == "cloud" and found.config.networking.type == networking)

        def is_our_agent(found: Any) -> bool:
            tools = [getattr(tool, "name", None) for tool in found.tools]
            return found.model.id == model and tools == ["ask_user"] and not found.system

        environment = await self._reuse(api.environments, name, is_our_environment, config=wanted)
        agent = await self._reuse(
            api.agents, f"woollama:{model}", is_our_agent, model=model, tools=[_ASK_USER]
        )
        titled = {"title": title} if title else {}
        return str((await api.sessions.create(agent=agent, environment_id=environment, **titled)).id)

    async def _reuse(self, resources: Any, name: str, fits: Callable[[Any], bool], **fields: object) -> str:
        """Give the id of a resource that has this name and fits. Make one only if the account has none.

        Someone may have edited ours, or another router may use the name. Then the new one gets a suffix.
        """

        async def named() -> list[Any]:
            return [each async for each in resources.list() if each.name.partition(" ")[0] == name]

        if not any(map(fits, found := await named())):
            async with self._making:
                if not any(map(fits, found := await named())):
                    suffix = f" {secrets.token_hex(3)}" if found else ""
                    return str((await resources.create(name=name + suffix, **fields)).id)
        return str(next(filter(fits, found)).id)


def is_rejection(error: BaseException) -> bool:
    """Tell whether the service answered with a 4xx, and so did nothing."""
    return 400 <= int(getattr(error, "status_code", 0)) < 500


def _rejection(error: Any, message: str) -> InferenceError:
    """Pass a 4xx on with its status and its `Retry-After`, as for any provider."""
    delay = error.response.headers.get("retry-after", "")
    headers = {"retry-after": delay} if delay.isascii() and delay.isdigit() else {}
    kind = kind_for(error.status_code)
    return InferenceError(kind, message, status=error.status_code, headers=headers)


async def interrupt(api: Any, session: str) -> None:
    await api.sessions.events.send(session, events=[{"type": "user.interrupt"}])


async def delete_session(api: Any, session: str) -> None:
    """Delete a session. The service refuses while it runs, and for a moment after it has gone idle."""
    sdk = await lazy.load("anthropic")
    with suppress(sdk.NotFoundError):
        try:
            await api.sessions.delete(session)
        except sdk.BadRequestError:
            await interrupt(api, session)
            for _ in range(int(_STOP_SECONDS / _POLL_SECONDS)):
                if (await api.sessions.retrieve(session)).status not in ("running", "rescheduling"):
                    break
                await asyncio.sleep(_POLL_SECONDS)
            await api.sessions.delete(session)


async def attempt(clean_up: Awaitable[object], session: str) -> None:
    """Clean up after a turn that has failed. A failure here must not hide that of the turn."""
    try:
        await uninterrupted(asyncio.wait_for(clean_up, _STOP_SECONDS))
    except Exception as error:
        log.warning("the managed agent's session %s may still be running: %s", session, type(error).__name__)
