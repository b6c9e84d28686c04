"""Conversations that Anthropic hosts. Each is one session of a managed agent."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from ... import effects, lazy
from ...config import Settings
from ...dialects.messages.blocks import decode_usage
from ...dialects.responses.items import encode_message, listed
from ...errors import invalid
from ...lm import Assistant, Done, Finish, Image, Message, RunEvent, Text, Usage, User
from ...providers.claude.prompt import blocks, refuse_settings
from ...values import Json
from ..backend import Executor, Transcript, Turn
from ..handle import Handle
from ..storage import Storage
from .agents_service import AgentsService, attempt, delete_session, fault, interrupt, is_rejection

_QUESTION, _ANSWER = "agent.custom_tool_use", "user.custom_tool_result"
_MAX_REOPENINGS = 3
"""How many times in a row a stream may drop without bringing a new event."""


class ManagedAgents(Executor):
    name = "managed-agents"

    def __init__(self, storage: Storage, settings: Settings) -> None:
        super().__init__(storage)
        self._service = AgentsService(settings)

    async def turn(self, draft: Handle, turn: Turn) -> AsyncGenerator[RunEvent]:
        refuse_settings("a managed agent", turn.params, turn.tools)
        if turn.instructions:
            raise invalid(
                "instructions", "cannot be set for one turn of a managed agent; put them in `input`"
            )
        said: Json = {"type": "user.message", "content": blocks(turn.messages)}
        async with self._service.api() as api:
            questions = await _open_questions(api, draft)
            if draft.pending_tool_use_id in questions:
                said |= {"type": _ANSWER, "custom_tool_use_id": draft.pending_tool_use_id}
            draft.required_action = draft.pending_tool_use_id = None
            is_first, model = not draft.native_id, draft.model.partition("/")[2] or "opus"
            id = draft.native_id = draft.native_id or await self._service.new_session(api, model, draft.title)
            try:
                async with aclosing(_session_events(api, id, said)) as events:
                    async for event in _run_events(events, draft, questions):
                        if not isinstance(event, Done):
                            yield event
            except BaseException:
                # Nobody has the id of a first turn's session, so it is deleted. Others are interrupted.
                await attempt(delete_session(api, id) if is_first else interrupt(api, id), id)
                raise
        yield event

    async def read(self, handle: Handle, through: str | None = None) -> Transcript:
        if not handle.native_id:
            return Transcript()
        async with self._service.api() as api:
            events = _log(api, handle.native_id, types=["user.message", "agent.message", _QUESTION, _ANSWER])
            said = [(event["id"], message) async for event in events if (message := _message(event))]
        return Transcript(
            [listed(item, f"msg_{id}") for id, message in said for item in encode_message(message)]
        )

    async def delete(self, handle: Handle) -> None:
        if handle.native_id:
            async with self._service.api() as api:
                await delete_session(api, handle.native_id)

    async def close(self) -> None:
        await self._service.close()


async def _open_questions(api: Any, draft: Handle) -> dict[str, Any]:
    """Find the open questions. The handle may be wrong, since a turn can give its answer and then fail."""
    questions = {}
    if draft.native_id and draft.pending_tool_use_id:
        async for event in _log(api, draft.native_id, types=[_QUESTION, _ANSWER]):
            if event["type"] == _QUESTION:
                questions[event["id"]] = event["input"]
            else:
                questions.pop(event.get("custom_tool_use_id"), None)
    return questions


async def _send(api: Any, session: str, said: Json) -> set[str]:
    """Send the turn's input, and give its id if the service tells it."""
    try:
        sent = await api.sessions.events.send(session, events=[said])
    except BaseException as error:
        if not is_rejection(error):
            effects.record()
        raise
    effects.record()
    return {event["id"] for event in sent.to_dict().get("data") or ()}


async def _session_events(api: Any, session: str, said: Json) -> AsyncGenerator[tuple[Json, bool]]:
    """Send the input, and yield each event once, with whether it is that input.

    A stream starts from the moment when it is opened. So it is opened before the input is sent. If it drops,
    a new one is opened first, and then the session's log gives the events that came in between.
    """
    sdk = await lazy.load("anthropic")
    ours: set[str] | None = None
    seen: set[str] = set()
    drops = 0
    while drops <= _MAX_REOPENINGS:
        async with await api.sessions.events.stream(session) as stream:
            missed = [] if ours is None else await _log_since(api, session, seen | ours)
            ours = await _send(api, session, said) if ours is None else ours
            try:
                async for event in _after(missed, stream):
                    if (id := event.get("id")) not in seen:
                        seen.update([id] if id else [])
                        drops = 0
                        yield event, id in ours
            except sdk.APIConnectionError as error:
                if isinstance(error, sdk.APITimeoutError):
                    raise
        drops += 1
    raise fault("closed its stream before the turn ended")


async def _after(missed: list[Json], stream: Any) -> AsyncIterator[Json]:
    for event in missed:
        yield event
    async for model in stream:
        yield model.to_dict(warnings=False)


async def _log_since(api: Any, session: str, known: set[str]) -> list[Json]:
    """Give the end of the log, from the newest event that is already known."""
    newest_first = []
    async for event in _log(api, session, order="desc"):
        newest_first.append(event)
        if event["id"] in known:
            return newest_first[::-1]
    raise fault("closed its stream before the turn began")


async def _run_events(
    events: AsyncIterator[tuple[Json, bool]], draft: Handle, questions: dict[str, Any]
) -> AsyncIterator[RunEvent]:
    """Translate the session's events, up to the one that ends the turn."""
    begun, is_withheld, gap, spent = False, False, "", Usage()
    async for event, is_our_input in events:
        # Until the turn has begun, what arrives may be the end of one that was abandoned.
        begun = begun or is_our_input or event["type"] == "session.status_running"
        match event:
            case {"type": "agent.message", "content": content} if begun:
                is_withheld |= any(block["type"] == "redacted" for block in content)
                yield Text(gap + "".join(block.get("text", "") for block in content))
                gap = "\n\n"
            case {"type": "agent.custom_tool_use", "id": id, "input": question}:
                questions[id] = question
            case {"type": "span.model_request_end", "model_usage": counts} if begun:
                spent += decode_usage(counts)
            case {"type": "session.error", "error": {"retry_status": {"type": "retrying"}}}:
                pass
            case {"type": "session.error", "error": error}:
                raise fault(f"failed: {error.get('message')}")
            case {"type": "session.status_terminated" | "session.deleted"}:
                raise fault("has ended this session; start a new conversation")
            case {"type": "session.status_idle", "stop_reason": {"event_ids": [id, *_]}} if id in questions:
                draft.pending_tool_use_id = id
                draft.required_action = {"type": "ask_user", "question": questions[id]}
                yield Done("stop", spent)
                return
            case {"type": "session.status_idle", "stop_reason": {"type": why}} if begun:
                yield Done(_finish(why, is_withheld), spent)
                return


def _finish(why: str, is_withheld: bool) -> Finish:
    if why not in ("end_turn", "refusal"):
        raise fault(f"stopped without finishing the turn: {why}")
    return "content_filter" if is_withheld or why == "refusal" else "stop"


async def _log(api: Any, session: str, **query: object) -> AsyncIterator[Json]:
    async for event in api.sessions.events.list(session, **query):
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
