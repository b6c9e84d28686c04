"""Runs a server's question as a task, if the server asks for that.

Such a server gets a task at once, and polls it for the answer. The router keeps the task itself and puts a
plain question to the client. So this works for a client without tasks too, and no poll needs an owner.
"""

import asyncio
from datetime import UTC, datetime

from ..mcp_protocol.messages import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    Fields,
    RpcError,
    meta_of,
    required,
)
from ..mcp_protocol.revisions import RELATED_TASK
from ..values import Json, new_id
from .owners import Caller

CAPABILITY: Json = {
    "cancel": {},
    "requests": {"elicitation": {"create": {}}, "sampling": {"createMessage": {}}},
}
TTL_SECONDS = 15 * 60
"""How long a task is kept. A client has less time than this to answer."""
MOST_TASKS = 1000
"""Past this number, the oldest task of a server is cancelled and forgotten."""


class _Task:
    def __init__(self, owner: Caller, asking: asyncio.Task[Fields]) -> None:
        self.owner, self.asking, now = owner, asking, _now()
        self.state: Json = {"taskId": new_id("task_"), "status": "working", "ttl": TTL_SECONDS * 1000}
        self.state |= {"createdAt": now, "lastUpdatedAt": now, "pollInterval": 500}
        asking.add_done_callback(self._on_done)

    def _on_done(self, asking: asyncio.Task[Fields]) -> None:
        if asking.cancelled():
            self.state["status"] = "cancelled"
        elif error := asking.exception():
            self.state |= {"status": "failed", "statusMessage": str(error)}
        else:
            self.state["status"] = "completed"
        self.state["lastUpdatedAt"] = _now()


class QuestionTasks:
    def __init__(self) -> None:
        self._tasks: dict[str, _Task] = {}

    def start(self, owner: Caller, asking: asyncio.Task[Fields]) -> Fields:
        """Make a task of a question that is being asked, and return the result that announces it."""
        if len(self._tasks) >= MOST_TASKS:
            self._forget(next(iter(self._tasks)))
        task = _Task(owner, asking)
        self._tasks[id := task.state["taskId"]] = task
        asyncio.get_running_loop().call_later(TTL_SECONDS, self._forget, id)
        return {"task": task.state}

    def _forget(self, id: str) -> None:
        if task := self._tasks.pop(id, None):
            task.asking.cancel()

    def open_for(self, caller: Caller | None) -> list[asyncio.Task[Fields]]:
        """Return the questions that this caller has not answered yet."""
        return [
            each.asking for each in self._tasks.values() if each.owner is caller and not each.asking.done()
        ]

    async def answer(self, method: str, params: Fields) -> Fields:
        """Answer the server's request about a task. Raises RpcError."""
        if method not in ("tasks/get", "tasks/result", "tasks/cancel"):
            raise RpcError(METHOD_NOT_FOUND, f"the router does not support {method}")
        if not (task := self._tasks.get(id := required(params, "taskId"))):
            raise RpcError(INVALID_PARAMS, f"unknown task {id[:200]!r}")
        if method == "tasks/get":
            return task.state
        if method == "tasks/cancel" and not task.asking.cancel():
            raise RpcError(INVALID_PARAMS, "the task has already ended")
        await asyncio.wait([task.asking])
        if method == "tasks/cancel":
            return task.state
        if task.asking.cancelled():
            raise RpcError(INTERNAL_ERROR, "the task was cancelled")
        answer = task.asking.result()
        return answer | {"_meta": meta_of(answer) | {RELATED_TASK: {"taskId": id}}}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
