"""Lets a case speak for a server that asks questions, one message at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import Toolbox
from woollama_fixtures.toolbox.session import Question

from ...client.mcp import Json, McpClient
from .servers import ELICIT, QUESTIONS, answering


class HeldCall:
    """A call that its server keeps open, from a client that answers only when the case says so."""

    def __init__(self, mcp: McpClient, toolbox: Toolbox, server: str) -> None:
        mcp.answers = answering(ELICIT, "sampling/createMessage")
        mcp.answer_to = lambda _: None
        self.mcp, self._server, self._gate = mcp, toolbox.servers[server], Gate()
        earlier = len(toolbox.log)
        toolbox.script(f"{server}.ping", self._gate)
        self.reply = mcp.call(f"{server}.ping", wait=False)
        self.call = toolbox.wait_for_calls(earlier + 1)[-1]

    def send(self, method: str, params: Json) -> Question:
        """Send a request of the server, and return without waiting for the response."""
        return self._server.ask(self.call.session, method, params)

    def response_to(self, request: Question) -> Json:
        self._server.journal.wait_for("a response to the server", lambda: request.response)
        return request.response

    def result(self, method: str, params: Json) -> Json:
        if "result" not in (response := self.response_to(self.send(method, params))):
            raise AssertionError(f"expected a result of {method}, received {response.get('error')}")
        return dict(response["result"])

    def error_code(self, method: str, params: Json) -> object:
        return self.response_to(self.send(method, params)).get("error", {}).get("code")

    def ask(self, method: str = ELICIT, **more: object) -> tuple[Question, Json]:
        """Put a question, and return it both as the server has sent it and as the client has got it."""
        since = len(self.mcp.inbox)
        sent = self.send(method, QUESTIONS[method] | more)
        return sent, self.mcp.wait_for_notification(method, since)

    def ask_as_task(self, method: str = ELICIT) -> tuple[Json, Json]:
        """Put a question as a task. Return the task as it is announced, and the question as it arrives."""
        sent, arrived = self.ask(method, task={"ttl": 60_000})
        if "task" not in (result := self.response_to(sent).get("result", {})):
            raise AssertionError(f"expected a task, received a result with {sorted(result)}")
        return result["task"], arrived

    def end(self) -> None:
        """Answer the call, even if it was cancelled. Until then, a gateway counts it as running."""
        self._gate.open()
        self._server.journal.wait_for("the end of the call", lambda: self.call.finished)


@contextmanager
def held_call(mcp: McpClient, toolbox: Toolbox, server: str = "box") -> Iterator[HeldCall]:
    held = HeldCall(mcp, toolbox, server)
    try:
        yield held
    finally:
        held.end()


def named(task: Json) -> Json:
    """Return the parameters that name a task in a request about it."""
    return {"taskId": task.get("taskId")}
