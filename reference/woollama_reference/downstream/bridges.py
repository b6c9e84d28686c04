"""Does for a client what its own revision gives it no way to do, so that every listed tool works for it.

The remaining case, a stateless client and a server that asks questions, is in `surfaces.mcp.paused`.
"""

import asyncio
from typing import TYPE_CHECKING

from ..mcp_protocol.messages import (
    MISSING_CAPABILITY,
    UNREAD_OBJECT,
    Fields,
    RpcError,
    member,
    meta_of,
    required,
)
from ..mcp_protocol.revisions import CAPABILITIES, RELATED_TASK, TASKS_EXTENSION
from ..values import Json, without
from .connection import Broken, Undelivered
from .owners import Caller

if TYPE_CHECKING:
    from .session import Session

MOST_ROUNDS = 32
"""How often a stateless server may ask for input during one call."""


async def run_as_task(session: "Session", params: Fields, caller: Caller) -> Fields:
    """Call a tool that only runs as a task of 2025-11-25, and wait for the task's result."""
    created = await session.request("tools/call", params | {"task": {}}, caller)
    if not (task := member(created, "task", dict)):
        return created
    which = {"taskId": task.get("taskId")}
    try:
        result = await session.request("tasks/result", which, caller)
    except Undelivered as error:
        raise Broken(str(error)) from None  # The call itself did arrive, so it must not be sent again.
    except (asyncio.CancelledError, TimeoutError):
        session.tell("tasks/cancel", which)
        raise
    return result | {"_meta": without(meta_of(result), RELATED_TASK)}


async def call_stateless(session: "Session", method: str, params: Fields, caller: Caller) -> Fields:
    """Get a stateless server's final result for a client with a session.

    The tasks extension is declared only once the server has refused the call for the lack of it, since a
    task has to be polled and is slower.
    """
    try:
        return await _supply_input(session, method, params, caller, {})
    except _NeedsTasks:
        with_tasks: Json = {"extensions": {TASKS_EXTENSION: {}}}
        result = await _supply_input(session, method, params, caller, with_tasks)
        if member(result, "resultType", str) != "task":
            return result
    which = {"taskId": required(result, "taskId"), "_meta": {CAPABILITIES: with_tasks}}
    try:
        return await _poll(session, which, caller)
    except (asyncio.CancelledError, TimeoutError, RpcError):
        session.tell("tasks/cancel", which)
        raise


class _NeedsTasks(Exception):
    """The server refused a call without running it, because it only runs as a task."""


async def _supply_input(
    session: "Session", method: str, params: Fields, caller: Caller, more: Json
) -> Fields:
    """Put the server's questions to the client, and repeat the request with the answers."""
    params = params | {"_meta": meta_of(params) | {CAPABILITIES: more}}
    extra: Fields = {}
    for round in range(MOST_ROUNDS):
        try:
            result = await session.request(method, params | extra, caller)
        except RpcError as error:
            if (
                error.code == MISSING_CAPABILITY
                and TASKS_EXTENSION in str(error.data)
                and not (more or extra)
            ):
                raise _NeedsTasks from None
            raise
        if member(result, "resultType", str) != "input_required":
            return result
        extra = {"requestState": result["requestState"]} if "requestState" in result else {}
        if questions := member(result, "inputRequests", dict[str, Json]):
            extra["inputResponses"] = await _answers(questions, caller)
        elif extra:
            await asyncio.sleep(0.05 * round)
        else:
            raise Broken("it asks for input, but does not say for which")
    raise Broken(f"it asked for input more than {MOST_ROUNDS} times")


async def _poll(session: "Session", which: Fields, caller: Caller) -> Fields:
    """Follow a stateless server's task to its end. The time that the client takes is not counted."""
    answered: set[str] = set()
    waited = 0.0
    while not session.tool_timeout or waited < session.tool_timeout:
        task = await session.request("tasks/get", which, caller)
        match member(task, "status", str):
            case "completed":
                return dict(required(task, "result", UNREAD_OBJECT))
            case "failed" | "cancelled" as status:
                raise Broken(f"its task has {status}: {member(task, 'error', dict) or 'no cause was given'}")
        if questions := without(member(task, "inputRequests", dict[str, Json]) or {}, *answered):
            answered.update(questions)
            answers = await _answers(questions, caller)
            await session.request("tasks/update", which | {"inputResponses": answers}, caller)
        seconds = min(max((member(task, "pollIntervalMs", float) or 500) / 1000, 0.05), 5)
        waited += seconds
        await asyncio.sleep(seconds)
    raise TimeoutError


async def _answers(questions: dict[str, Json], caller: Caller) -> Fields:
    answers = {}
    for key, question in questions.items():
        method, params = str(question.get("method")), question.get("params") or {}
        caller.check_can_answer(method, params)
        answers[key] = await caller.ask(method, params)
    return answers
