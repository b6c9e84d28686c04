"""Tasks: calls that a server goes on with after it has responded, and that a client asks about later.

Two servers may give a task the same id, and a server may count its ids from 1. So a client gets an id that
nobody can guess. A task of a session is shown only to that session. In the stateless revision, whoever has
the id has the task.
"""

import asyncio
from typing import TYPE_CHECKING, NamedTuple

from ...downstream import ToolServer
from ...errors import InferenceError
from ...mcp_protocol.messages import INVALID_PARAMS, Fields, RpcError, member, meta_of, required
from ...mcp_protocol.revisions import RELATED_TASK, STATELESS
from ...values import new_id, put_bounded, without

if TYPE_CHECKING:
    from .client import Request

MOST_TASKS = 10_000
"""Past this number, the oldest task is forgotten."""


class _Task(NamedTuple):
    server: ToolServer
    id: str
    """The server's own id for it."""
    client: object
    session: object
    """The session with the server. After a restart, the server may use the id for another task."""


class Tasks:
    def __init__(self) -> None:
        self._tasks: dict[str, _Task] = {}

    def adopt(self, request: "Request", server: ToolServer, result: Fields) -> Fields:
        """Record the task that a result announces, and return the result with the task's public id."""
        if request.revision == STATELESS:
            task = _Task(server, required(result, "taskId"), None, None)
        else:
            described = required(result, "task", dict)
            task = _Task(server, required(described, "taskId"), request.client, server.current)
            result["task"] = with_task_id(described, request)
        result = with_task_id(result, request)
        put_bounded(self._tasks, request.task_id, task, MOST_TASKS)
        return result

    def _is_visible(self, task: _Task, request: "Request") -> bool:
        if request.revision == STATELESS:
            return task.client is None
        return task.client is request.client and task.session is task.server.current

    def find(self, request: "Request") -> tuple[ToolServer, Fields]:
        """Return the server of the task that a request asks about, and the params to send it."""
        task = self._tasks.get(public := required(request.params, "taskId"))
        if not task or not self._is_visible(task, request):
            raise RpcError(INVALID_PARAMS, f"unknown task {public[:200]!r}")
        request.task_id = public
        return task.server, request.params | {"taskId": task.id}

    async def list(self, request: "Request") -> Fields:
        async def state_of(public: str, task: _Task) -> Fields | None:
            try:
                state = await task.server.relay("tasks/get", {"taskId": task.id}, request)
            except (RpcError, InferenceError):
                return None  # The server has dropped it.
            return without(state, "_meta") | {"taskId": public}

        own = [state_of(*entry) for entry in self._tasks.items() if self._is_visible(entry[1], request)]
        return {"tasks": [state for state in await asyncio.gather(*own) if state]}


def with_task_id(fields: Fields, request: "Request") -> Fields:
    """Put the public id of a request's task wherever a server's message has the server's own."""
    meta = meta_of(fields)
    if member(fields, "taskId", str) is None and RELATED_TASK not in meta:
        return fields
    request.task_id = request.task_id or new_id("task_")
    if "taskId" in fields:
        fields = fields | {"taskId": request.task_id}
    if RELATED_TASK in meta:
        fields = fields | {"_meta": meta | {RELATED_TASK: {"taskId": request.task_id}}}
    return fields
