"""Reads a reply of Ollama's own API: one JSON object, or one on each line."""

from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.prompts import Json, ToolCall

from ...client import ModelReply
from ...wire import sse


def _objects(lines: list[bytes]) -> list[Json]:
    values = (sse.json_or_text(line.decode(errors="replace")) for line in lines)
    return [value for value in values if isinstance(value, dict)]


def _joined(lines: list[Json], field: str) -> str:
    return "".join((line.get("message") or {}).get(field) or "" for line in lines)


class OllamaReply(ModelReply):
    @property
    def streamed(self) -> bool:
        return self.asked.get("stream") is not False

    @property
    def text_so_far(self) -> str:
        return _joined(_objects(bytes(self.received).split(b"\n")[:-1]), "content")

    @property
    def result(self) -> Outcome:
        if self.status >= 400:
            return Outcome(self.status, self.body.decode(errors="replace"))
        lines = _objects(self.body.split(b"\n") if self.streamed else [self.body])
        errors = [str(line["error"]) for line in lines if line.get("error")]
        calls = [
            ToolCall(call.get("id") or "", call["function"]["name"], call["function"].get("arguments"))
            for line in lines
            for call in (line.get("message") or {}).get("tool_calls") or []
        ]
        endings = [line for line in lines if line.get("done")]
        reasons = [line.get("done_reason") or "stop" for line in endings]
        counts = [(line["prompt_eval_count"], line["eval_count"]) for line in endings if "eval_count" in line]
        return Outcome(
            self.status,
            error="\n".join(errors) if errors or self.broken else None,
            text=_joined(lines, "content"),
            reasoning=_joined(lines, "thinking"),
            calls=calls,
            # Ollama ends a turn of tool calls with "stop".
            finishes=["tool_calls" if calls and reason == "stop" else reason for reason in reasons],
            usage=(*counts[-1], sum(counts[-1])) if counts else None,
        )
