"""The official runner's scenarios on the tasks extension of 2026-07-28, with a scripted server behind."""

import time
from dataclasses import dataclass, field
from itertools import repeat

from woollama_fixtures.toolbox import Computed, RpcError, Tool

from ..cases import clause, configured, each, needs
from ..cases.mcp import block
from ..cases.mcp.conftest import channel, connect, mcp
from ..cases.mcp.servers import ELICIT, QUESTIONS, serve
from ..client.mcp import META
from ..target import Config, portable
from ..wire.mcp import STATELESS
from .test_mcp_runner import check_scenario

__all__ = ["channel", "connect", "mcp"]

EXTENSION = {"extensions": {META + "tasks": {}}}
QUESTION = {"method": ELICIT, "params": QUESTIONS[ELICIT]}
CREATED = "2026-07-28T00:00:00Z"


def completed(text, **more):
    return {"status": "completed", "result": {"content": [block(text)], **more}}


@dataclass
class Task:
    ending: dict
    ends_at: float
    questions: dict = field(default_factory=dict)

    def state(self, id):
        state = self.ending if time.monotonic() >= self.ends_at else {"status": "working"}
        if self.questions:
            state = {"status": "input_required", "inputRequests": dict(self.questions)}
        times = {"createdAt": CREATED, "lastUpdatedAt": CREATED, "ttlMs": 600_000, "pollIntervalMs": 50}
        return {"taskId": id, **times, **state}


class TaskServer:
    """The runner's fixture tools, and the three methods of the extension."""

    def __init__(self):
        self.tasks = {}

    def start(self, params, ending, *, questions=(), optional=False):
        if META + "tasks" not in params["_meta"][META + "clientCapabilities"].get("extensions", {}):
            refusal = RpcError(-32021, "It only runs as a task", {"requiredCapabilities": EXTENSION})
            return ending["result"] if optional else refusal
        id = str(len(self.tasks))
        seconds = (params.get("arguments") or {}).get("seconds", 0)
        self.tasks[id] = Task(ending, time.monotonic() + seconds, dict.fromkeys(questions, QUESTION))
        return Task(ending, float("inf")).state(id) | {"resultType": "task"}

    def ask_and_then_start(self, params):
        if not (answers := params.get("inputResponses")):
            return {"resultType": "input_required", "inputRequests": {"user_name": QUESTION}}
        return self.start(params, completed(str(answers)))

    def get(self, params):
        return self.tasks[params["taskId"]].state(params["taskId"])

    def update(self, params):
        for key in params.get("inputResponses", {}):
            self.tasks[params["taskId"]].questions.pop(key, None)
        return {}

    def cancel(self, params):
        if self.get(params)["status"] in ("working", "input_required"):
            self.tasks[params["taskId"]] = Task({"status": "cancelled"}, 0)
        return {}

    def tools(self):
        failed = {"status": "failed", "error": {"code": -32603, "message": "no"}}
        outcomes = {
            "greet": lambda params: f"Hello, {params['arguments'].get('name')}!",
            "slow_compute": lambda params: self.start(params, completed("done"), optional=True),
            "failing_job": lambda params: self.start(params, completed("no", isError=True)),
            "protocol_error_job": lambda params: self.start(params, failed),
            "confirm_delete": lambda params: self.start(params, completed("done"), questions="a"),
            "multi_input": lambda params: self.start(params, completed("done"), questions="ab"),
            "test_tool_with_task": self.ask_and_then_start,
        }
        return [Tool(name, handler=lambda _, name=name: Computed(outcomes[name])) for name in outcomes]


@portable
def with_a_task_server(sandbox):
    server = TaskServer()
    on = {f"tasks/{name}": repeat(Computed(getattr(server, name))) for name in ("get", "update", "cancel")}
    options = {"revision": STATELESS, "capabilities": {"tools": {}} | EXTENSION, "on": on}
    return Config(servers={"box": serve(sandbox, "box", server.tools(), **options)})


SCENARIOS = [
    *("lifecycle", "capability_negotiation", "wire_fields", "request_state_removal", "request_headers"),
    *("dispatch_and_envelope", "required_task_error", "mrtr_input", "mrtr_composition"),
]


@clause("RELAY-16")
@configured(with_a_task_server)
@needs("mcp.http", "mcp.stateless", "mcp.upstream.stateless", "mcp.elicitation", "extras.mcp")
@each("scenario", **{name: f"tasks-{name.replace('_', '-')}" for name in SCENARIOS})
def test_the_official_runner_passes_on_the_tasks_extension(sandbox, router, mcp, scenario):
    check_scenario(sandbox, router, mcp, scenario, STATELESS)
