"""What a stateless server answers about a call that only runs as a task."""

from typing import Any

from woollama_fixtures.toolbox import RpcError

from ...client.mcp import META, Json
from ..mcp import block

EXTENSION: Json = {"extensions": {META + "tasks": {}}}
NEEDS_TASKS = RpcError(-32021, "E1", {"requiredCapabilities": EXTENSION})
TIMES = dict.fromkeys(["createdAt", "lastUpdatedAt"], "2026-07-28T10:30:00Z")


def state(status: str, **more: Any) -> Json:
    return {"taskId": "t1", "status": status, "ttlMs": 60_000, "pollIntervalMs": 1, **TIMES, **more}


STARTED = state("working", resultType="task")
DONE = state("completed", result={"content": [block("done")]})
