"""Conversations that Anthropic hosts, one session of a managed agent for each."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

from ... import lazy
from ...config import Settings
from ...engine.events import Done, RunEvent
from ...errors import NO_RETRY, InferenceError, invalid
from ...lm import Assistant, Finish, Image, Message, Text, Usage, User
from ...providers.claude.model import usage
from ...providers.claude.prompt import blocks, refuse_settings
from ...values import Json
from ..backend import ConversationBackend, Item, Turn
from ..handle import Handle

_MODELS = {"opus": "claude-opus-4-8", "sonnet": "claude-sonnet-4-6", "haiku": "claude-haiku-4-5"}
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
_QUESTION, _ANSWER = "agent.custom_tool_use", "user.custom_tool_result"
_CLEAN_UP_SECONDS = 5

log = logging.getLogger(__name__)


class ManagedAgents(ConversationBackend):
    name = "managed-agents"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client: Any = None
        self._environment = ""
        self._agents: dict[str, str] = {}
        self._making = asyncio.Lock()

    async def turn(self, draft: Handle, turn: Turn) -> AsyncGenerator[RunEvent]:
        refuse_settings("a managed agent", turn.params, turn.tools)
        if turn.instructions:
            raise invalid(
                "instructions", "cannot be set for one turn of a managed agent; put them in `input`"
            )
        said: Json = {"type": "user.message", "content": blocks(turn.messages)}
        async with self._api() as api:
            questions = await self._open_questions(api, draft)
            if draft.pending_tool_use_id in questions:
                said |= {"type": _ANSWER, "custom_tool_use_id": draft.pending_tool_use_id}
            draft.required_action = draft.pending_tool_use_id = None
            is_first = not draft.native_id
            id = draft.native_id = draft.native_id or await self._new_session(api, draft)
            try:
                # The stream has no cursor: what happens before it opens is never seen.
                async with await api.sessions.events.stream(id) as stream:
                    sent = await api.sessions.events.send(id, events=[said])
                    async with aclosing(_follow(stream, sent.to_dict(), draft, questions)) as events:
                        async for event in events:
                            if isinstance(event, Done):
                                break
                            yield event
            except BaseException:
                interrupt = [{"type": "user.interrupt"}]
                await _attempt(
                    api.sessions.delete(id) if is_first else api.sessions.events.send(id, events=interrupt)
                )
                raise
        yield event

    async def items(self, handle: Handle) -> Sequence[Item]:
        if not handle.native_id:
            return []
        async with self._api() as api:
            events = _history(api, handle, "user.message", "agent.message", _QUESTION, _ANSWER)
            return [Item(f"msg_{event['id']}", said) async for event in events if (said := _message(event))]

    async def delete(self, handle: Handle) -> None:
        if handle.native_id:
            async with self._api() as api:
                with suppress((await lazy.load("anthropic")).NotFoundError):
                    await api.sessions.delete(handle.native_id)

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    @asynccontextmanager
    async def _api(self) -> AsyncIterator[Any]:
        """The SDK's beta resources. What it raises leaves the block as an InferenceError."""
        if not (key := (self._settings.anthropic_api_key or "").strip()):
            raise _fault("needs a key: set ANTHROPIC_API_KEY to it and restart the router")
        sdk, http = await lazy.load("anthropic"), await lazy.load("httpx2")
        if not self._client:
            async with self._making:
                self._client = self._client or await asyncio.to_thread(self._connect, sdk, key)
        try:
            yield self._client.beta
        except (sdk.APITimeoutError, http.TimeoutException) as error:
            raise InferenceError("timeout", "Managed Agents timed out", headers=NO_RETRY) from error
        except (
            sdk.AnthropicError,
            http.HTTPError,
            ValueError,
            LookupError,
            AttributeError,
            TypeError,
        ) as error:
            raise _fault(f"failed: {str(error).replace(key, '[redacted]')[:2000] or repr(error)}") from error

    def _connect(self, sdk: Any, key: str) -> Any:
        """The SDK imports most of itself on first use. It must not retry: a message would be said twice."""
        timeout = sdk.Timeout(self._settings.backend_timeout, connect=10)
        base_url = self._settings.anthropic_base_url
        client = sdk.AsyncAnthropic(api_key=key, base_url=base_url, max_retries=0, timeout=timeout)
        _ = client.beta.environments, client.beta.agents, client.beta.sessions.events
        return client

    async def _new_session(self, api: Any, draft: Handle) -> str:
        name = draft.model.partition("/")[2] or "opus"
        model = _MODELS.get(name, name)
        async with self._making:
            if not self._environment:
                config = {"type": "cloud", "networking": {"type": self._settings.agent_networking}}
                self._environment = (await api.environments.create(name="woollama-agents", config=config)).id
            if model not in self._agents:
                agent = await api.agents.create(name=f"woollama:{model}", model=model, tools=[_ASK_USER])
                self._agents[model] = agent.id
        title = {"title": draft.title} if draft.title else {}
        session = await api.sessions.create(
            agent=self._agents[model], environment_id=self._environment, **title
        )
        return str(session.id)

    async def _open_questions(self, api: Any, draft: Handle) -> dict[str, Any]:
        """The log knows better than the handle: a turn may have given its answer, and then failed."""
        questions = {}
        if draft.pending_tool_use_id:
            async for event in _history(api, draft, _QUESTION, _ANSWER):
                if event["type"] == _QUESTION:
                    questions[event["id"]] = event["input"]
                else:
                    questions.pop(event.get("custom_tool_use_id"), None)
        return questions


async def _follow(
    stream: Any, sent: Json, draft: Handle, questions: dict[str, Any]
) -> AsyncGenerator[RunEvent]:
    ours = [event["id"] for event in sent.get("data") or ()]
    begun, gap, spent = False, "", Usage()
    async for model in stream:
        event = model.to_dict(warnings=False)
        # Until then, what arrives may be the end of a turn that was abandoned.
        begun = begun or event.get("id") in ours or event["type"] == "session.status_running"
        match event:
            case {"type": "agent.message", "content": content} if begun:
                yield Text(gap + "".join(block.get("text", "") for block in content))
                gap = "\n\n"
            case {"type": "agent.custom_tool_use", "id": id, "input": question}:
                questions[id] = question
            case {"type": "span.model_request_end", "model_usage": counts} if begun:
                spent += usage(counts)
            case {"type": "session.error", "error": {"retry_status": {"type": "retrying"}}}:
                pass
            case {"type": "session.error", "error": error}:
                raise _fault(f"failed: {error.get('message')}")
            case {"type": "session.status_terminated" | "session.deleted"}:
                raise _fault("has ended this session; start a new conversation")
            case {"type": "session.status_idle", "stop_reason": {"event_ids": [id, *_]}} if id in questions:
                draft.pending_tool_use_id = id
                draft.required_action = {"type": "ask_user", "question": questions[id]}
                yield Done("stop", spent)
            case {"type": "session.status_idle", "stop_reason": {"type": why}} if begun:
                yield Done(_finish(why), spent)
    raise _fault("closed its stream before the turn ended")


def _finish(why: str) -> Finish:
    if why not in ("end_turn", "refusal"):
        raise _fault(f"stopped without finishing the turn: {why}")
    return "stop" if why == "end_turn" else "content_filter"


async def _history(api: Any, handle: Handle, *types: str) -> AsyncIterator[Json]:
    async for event in api.sessions.events.list(handle.native_id, types=types):
        yield event.to_dict(warnings=False)


def _message(event: Json) -> Message | None:
    if event["type"] == _QUESTION:
        return Assistant(str(event["input"].get("question", "")))
    parts = tuple(filter(None, map(_part, event.get("content") or ())))
    return (Assistant if event["type"] == "agent.message" else User)(parts) if parts else None


def _part(block: Json) -> str | Image | None:
    match block:
        case {"type": "image", "source": {"url": url}}:
            return Image(url)
        case {"type": "image", "source": {"media_type": kind, "data": data}}:
            return Image(f"data:{kind};base64,{data}")
    return block.get("text")


async def _attempt(clean_up: Awaitable[object]) -> None:
    try:
        await asyncio.wait_for(clean_up, _CLEAN_UP_SECONDS)
    except Exception as error:
        log.warning("a managed agent may still be working on an abandoned turn: %s", type(error).__name__)


def _fault(what: str) -> InferenceError:
    return InferenceError("upstream_error", f"Managed Agents {what}", headers=NO_RETRY)
