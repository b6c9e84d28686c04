"""Builds a response object from a run's events, and emits the events of its stream."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import NamedTuple

from msgspec.json import encode

from ...errors import InferenceError
from ...lm import CallDelta, Done, Reasoning, RunEvent, Text, ToolCall, ToolStarted, Usage
from ...values import Json
from .. import signatures
from ..framing import sse
from .items import item_id, output_text
from .tools import ClientTools

INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_CODES_THAT_CLIENTS_ACT_ON = ("context_length_exceeded", "insufficient_quota")


class _TextKind(NamedTuple):
    """Says how one kind of text travels: in which item and part, and under which names."""

    item: Json
    part: Callable[[str], Json]
    text_event: str
    part_event: str = "content_part"
    parts_field: str = "content"
    text_field: str = "text"
    event_fields: Mapping[str, object] = {}


_MESSAGE = {"type": "message", "role": "assistant"}
_TEXT_KINDS = {
    "answer": _TextKind(_MESSAGE, output_text, "output_text", event_fields={"logprobs": []}),
    "refusal": _TextKind(
        _MESSAGE, lambda text: {"type": "refusal", "refusal": text}, "refusal", text_field="refusal"
    ),
    # Reasoning goes in the summary, because that is the only part that every client shows.
    "reasoning": _TextKind(
        {"type": "reasoning"},
        lambda text: {"type": "summary_text", "text": text},
        "reasoning_summary_text",
        part_event="reasoning_summary_part",
        parts_field="summary",
    ),
}


class ResponseWriter:
    """Takes a run's events one at a time. At most one item is open, and it is the last of the output.

    `Done` completes `response` but emits no last event. The caller first stores the response, and then
    calls `end`, or `fail` if it could not be stored.
    """

    def __init__(self, head: Json, tools: ClientTools, streamed: bool) -> None:
        self._tools = tools
        self._streamed = streamed
        self._output: list[Json] = []
        self.response = {**head, "status": "in_progress", "output": self._output}
        self.answer_start = 0
        """Where the last turn begins in the output. A stream also holds what a recipe said before a tool."""
        self._open = ""
        """What the open item holds: a kind of text, "call", or "" if no item is open."""
        self._pieces: list[str] = []
        self._item_numbers = count()
        self._event_numbers = count()
        self._pending: list[bytes] = []
        self._emit("created", response=self.response)
        self._emit("in_progress", response=self.response)

    def take(self, event: RunEvent) -> None:
        if isinstance(event, Text):
            if event.kind != self._open:
                self._open_text(event.kind)
            self._add_piece(event.text)
        elif isinstance(event, Reasoning):
            self._sign(event)
        elif isinstance(event, CallDelta):
            self._take_piece_of_call(event)
        elif isinstance(event, ToolCall):
            self._take_call(event)
        elif isinstance(event, ToolStarted):
            self._close()
            if not self._streamed:
                self._output.clear()  # What a model says on its way to a tool is no part of the answer.
            self.answer_start = len(self._output)
        elif isinstance(event, Done):
            self._finish(event)

    def flush(self) -> bytes:
        """Return the events that have been emitted since the last flush."""
        data = b"".join(self._pending)
        self._pending.clear()
        return data

    def end(self) -> bytes:
        """Return the rest of the stream, or the whole response if there is no stream."""
        self._emit(
            "incomplete" if self.response["incomplete_details"] else "completed", response=self.response
        )
        return self.flush() if self._streamed else encode(self.response)

    def fail(self, error: InferenceError) -> bytes:
        """Return the rest of a stream that has failed."""
        if self._open == "call":
            self._output[-1]["status"] = "incomplete"  # It stays open: a client runs a call that is done.
        else:
            self._close("incomplete")
        self._emit("failed", response=failed(self.response, error))
        return self.flush()

    def _emit(self, step: str, **fields: object) -> None:
        if self._streamed:
            name = f"response.{step}"
            self._pending.append(
                sse({"type": name, "sequence_number": next(self._event_numbers), **fields}, name)
            )

    def _add_item(self, fields: Json) -> None:
        self._close()
        id = item_id(fields["type"], self.response["id"], next(self._item_numbers))
        item = {**fields, "id": id, "status": "in_progress"}
        self._emit("output_item.added", output_index=len(self._output), item=item)
        self._place = {"item_id": id, "output_index": len(self._output)}
        self._output.append(item)
        self._pieces = []

    def _end_item(self, **fields: object) -> None:
        self._open = ""
        self._output[-1].update(fields)
        self._emit("output_item.done", output_index=len(self._output) - 1, item=self._output[-1])

    def _prepare_deltas(self, subject: str, fields: Mapping[str, object]) -> None:
        """Encode once what all the deltas of an item share. Only the text and the number differ."""
        if self._streamed:
            name = f"response.{subject}.delta"
            shared = sse({"type": name, **self._place, **fields}, name).removesuffix(b"}\n\n")
            self._delta = shared + b',"delta":%b,"sequence_number":%d}\n\n'

    def _add_piece(self, piece: str) -> None:
        self._pieces.append(piece)
        if self._streamed:
            self._pending.append(self._delta % (encode(piece), next(self._event_numbers)))

    def _open_text(self, name: str) -> None:
        kind = _TEXT_KINDS[name]
        self._add_item({**kind.item, kind.parts_field: []})
        self._place[f"{kind.parts_field}_index"] = 0
        self._emit(f"{kind.part_event}.added", **self._place, part=kind.part(""))
        self._prepare_deltas(kind.text_event, kind.event_fields)
        self._open = name

    def _close(self, status: str = "completed") -> None:
        """End the open item. A call that is still open here was cut short."""
        if self._open == "call":
            self._end_call("incomplete")
        elif self._open:
            kind, text = _TEXT_KINDS[self._open], "".join(self._pieces)
            self._emit(
                f"{kind.text_event}.done", **self._place, **kind.event_fields, **{kind.text_field: text}
            )
            self._emit(f"{kind.part_event}.done", **self._place, part=kind.part(text))
            self._end_item(status=status, **{kind.parts_field: [kind.part(text)]})

    def _sign(self, reasoning: Reasoning) -> None:
        """Put a signature on the reasoning that is open, or in an item of its own if it belongs to no text.

        Clients such as Codex send back only the standard fields of an item, and this is one of them.
        """
        token = signatures.pack(reasoning)
        if self._open == "reasoning" and reasoning.text:
            self._output[-1]["encrypted_content"] = token
            self._close()
        else:
            self._add_item({"type": "reasoning", "summary": [], "encrypted_content": token})
            self._end_item(status="completed")

    def _take_piece_of_call(self, delta: CallDelta) -> None:
        item = self._tools.call_item(ToolCall(delta.id, delta.name, ""))
        if item["type"] == "function_call":  # A custom tool's text is known only once its JSON is whole.
            self._open_call(item)
            self._add_piece(delta.arguments)

    def _take_call(self, call: ToolCall) -> None:
        item = self._tools.call_item(call)
        if item["type"] == "tool_search_call":  # Its arguments are an object, and have no deltas.
            self._add_item(item)
            self._end_item(status="completed")
            return
        self._open_call(item)
        if rest := item[_call_field(item)].removeprefix("".join(self._pieces)):
            self._add_piece(rest)
        self._output[-1] = item | self._output[-1]
        self._end_call("completed")

    def _open_call(self, item: Json) -> None:
        if self._open != "call" or self._output[-1]["call_id"] != item["call_id"]:
            self._add_item(item | {_call_field(item): ""})
            self._prepare_deltas(f"{item['type']}_{_call_field(item)}", {})
            self._open = "call"

    def _end_call(self, status: str) -> None:
        item = self._output[-1]
        whole = {_call_field(item): "".join(self._pieces)}
        self._emit(f"{item['type']}_{_call_field(item)}.done", **self._place, name=item["name"], **whole)
        self._end_item(status=status, **whole)

    def _finish(self, done: Done) -> None:
        reason = INCOMPLETE.get(done.finish)
        status = "incomplete" if reason else "completed"
        if not self._output:
            self._open_text("answer")  # Clients read output[0] without looking.
        self._close(status)
        self.response.update(
            status=status,
            incomplete_details={"reason": reason} if reason else None,
            usage=_usage(done.usage) if done.usage else None,
        )


def failed(response: Json, error: InferenceError) -> Json:
    """Give the response as its `response.failed` event shows it.

    Clients decide by the code whether to ask again, so a failure that is final is `invalid_prompt`.
    """
    if (code := error.details["code"]) not in _CODES_THAT_CLIENTS_ACT_ON:
        is_final = error.status < 500 and error.status not in (408, 409)
        code = (
            "rate_limit_exceeded" if error.status == 429 else "invalid_prompt" if is_final else "server_error"
        )
    return response | {"status": "failed", "error": {"code": code, "message": error.message}}


def _call_field(item: Json) -> str:
    return "input" if item["type"] == "custom_tool_call" else "arguments"


def _usage(usage: Usage) -> Json:
    cache = {"cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.cache_write_tokens}
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": cache,
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
