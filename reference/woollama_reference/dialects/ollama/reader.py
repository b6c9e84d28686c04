"""Reads a reply of Ollama's /api/chat, and explains its errors."""

import re
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from ...lm import GenParams, Usage
from ...values import Json
from ..base import UNFINISHED, BadReplyError, Reader, ReportedError, decoded
from ..chat.calls import Called, Fragment, unique_id, whole_call

_MISSING_MODEL = re.compile(r"""model ['"](\w[\w./:-]*)['"] not found""")
_TOO_LONG = re.compile(r"(exceeds|longer than) the (\w+ )?context (length|size)")


class _Message(Struct, gc=False):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[Fragment] | None = None


class _Line(Struct, gc=False):
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int = 0
    eval_count: int = 0
    error: Any = None


_LINE = Decoder(_Line)


class OllamaReader(Reader):
    def __init__(self, params: GenParams, streamed: bool) -> None:
        super().__init__(params, streamed)
        self._ids: set[str] = set()

    def read(self, name: bytes, data: bytes) -> None:
        line = decoded(data, _LINE)
        if line.error:
            raise ReportedError(data)
        if message := line.message:
            if message.thinking:
                self.deltas.add_piece(message.thinking, "reasoning")
            if message.content:
                self.deltas.add_piece(message.content)
            for call in message.tool_calls or ():
                # Ollama has no setting for one call at a time, so the turn ends after its first.
                if not self._ids or self.params.parallel_tool_calls is not False:
                    function = call.function or Called()
                    id = unique_id(call.id, self._ids)
                    self.deltas.add(whole_call(id, function.name, function.arguments, {}))
        if line.done:
            self.closed = True
            cut = line.done_reason == "length"
            self.outcome.finish = "length" if cut else "tool_calls" if self._ids else "stop"
            self.outcome.usage = Usage(line.prompt_eval_count, line.eval_count)

    def finish(self) -> None:
        if not self.closed:
            raise BadReplyError(UNFINISHED)


def advice(message: str) -> Json:
    """Return the fields that make one of Ollama's errors say what to do, or none."""
    if missing := _MISSING_MODEL.search(message):
        return {
            "message": f"{message}; run `ollama pull {missing[1]}`, or name a model that `ollama list` shows"
            " (a recipe names its own in recipes.toml)"
        }
    if _TOO_LONG.search(message):
        # Claude Code goes by the first words, and Codex by the code. Both then shorten their history.
        return {
            "message": f"prompt is too long: {message}; raise `num_ctx` in the request's `options` or the"
            " recipe's `params`, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH",
            "code": "context_length_exceeded",
            "param": "num_ctx",
        }
    return {}
