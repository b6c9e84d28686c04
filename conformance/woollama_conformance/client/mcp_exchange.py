"""One MCP request, and what came back for it."""

from typing import TYPE_CHECKING, Any, Self, TypeAlias

from .reply import Reply
from .transcript import Transcript

if TYPE_CHECKING:
    from .mcp import McpClient

Json: TypeAlias = dict[str, Any]


class Exchange:
    """One MCP request and its response. Its properties wait for the response."""

    def __init__(self, client: "McpClient", message: Json) -> None:
        self.id, self.method, self.params = message["id"], message["method"], message.get("params") or {}
        self.http: Reply | None = None
        self._client = client
        self._start = len(client.inbox)

    def __repr__(self) -> str:
        return "reply"

    def _position(self) -> int | None:
        inbox = self._client.inbox
        answers = (at for at in range(self._start, len(inbox)) if "method" not in inbox[at])
        return next((at for at in answers if inbox[at].get("id") == self.id), None)

    @property
    def answered(self) -> bool:
        """Tell whether the response has arrived, without waiting for it."""
        self._client.pull()
        return self._position() is not None

    def wait(self, seconds: float | None = None) -> Self:
        # Check for the end before reading, so that the last message before the end is not missed.
        what = f"a response to {self.method}"
        self._client.wait_for(what, lambda: self._client.ended(self) | self.answered, seconds)
        return self

    @property
    def response(self) -> Json:
        if (at := self.wait()._position()) is None:
            raise AssertionError(
                f"expected a response to {self.method}, received "
                + (self.http.summary if self.http else "the end of the stream")
            )
        return self._client.inbox[at]

    @property
    def result(self) -> Json:
        if not isinstance(result := self.response.get("result"), dict):
            raise AssertionError(f"expected a result of {self.method}, received {self.response.get('error')}")
        return result

    @property
    def error_code(self) -> object:
        """Return the JSON-RPC error code, or None if the response is a result."""
        return (self.response.get("error") or {}).get("code")

    @property
    def failed(self) -> bool:
        """Tell whether the response is a JSON-RPC error or an `isError` result."""
        return "error" in self.response or self.result.get("isError") is True

    @property
    def ending(self) -> str:
        return "failure" if self.failed else "success"

    @property
    def text(self) -> str:
        """Return the text blocks of a tool's result, or the message of an error."""
        if "error" in self.response:
            return str(self.response["error"].get("message"))
        return "\n".join(block["text"] for block in self.result["content"] if block.get("type") == "text")

    @property
    def needs_input(self) -> bool:
        return (self.response.get("result") or {}).get("resultType") == "input_required"

    def notifications(self, method: str) -> list[Json]:
        """Return the parameters of the notifications that arrived between the request and its response."""
        between = self._client.inbox[self._start : self.wait()._position()]
        return [message.get("params", {}) for message in between if message.get("method") == method]

    @property
    def transcript(self) -> Transcript:
        """Return the tool's result in the form that a golden holds."""
        transcript = Transcript()
        for block in self.result["content"]:
            transcript.add("content", {key: value for key, value in block.items() if key != "_meta"})
        if "structuredContent" in self.result:
            transcript.add("structured", self.result["structuredContent"])
        transcript.add("tool error" if self.failed else "success")
        return transcript
