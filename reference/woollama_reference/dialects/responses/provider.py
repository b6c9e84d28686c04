"""Asks a provider that speaks the Responses API, for a recipe or for a client of another dialect."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder, encode

from ...errors import InferenceError, checked
from ...lm import (
    Finish,
    ForcedTool,
    GenParams,
    OutputFormat,
    Reasoning,
    ToolCall,
    ToolDefinition,
    Usage,
)
from ...values import Json, Name, present
from .. import history
from ..base import UNFINISHED, BadReplyError, Prompt, Reader, ReportedError, decoded
from ..chat.calls import unique_id
from ..native import native_settings, unsupported
from ..schemas import object_schema
from .items import NAME, decode_reasoning, encode_message

_SAME_AS_IN_CHAT = ("metadata", "prompt_cache_key", "safety_identifier", "service_tier", "user", "verbosity")
_TEXT_DELTAS: Mapping[str, Any] = {
    "response.output_text.delta": "answer",
    "response.refusal.delta": "refusal",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
}
ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def build_request(prompt: Prompt) -> Json:
    """Build a request that leaves nothing with the provider: the whole history goes with each one."""
    params = prompt.params
    if params.stop:
        raise unsupported("stop", NAME)
    messages = history.errors_as_text(history.results_after_calls(prompt.conversation))
    settings = native_settings(params, NAME, _SAME_AS_IN_CHAT)
    verbosity = settings.pop("verbosity", params.hints.fields.get("verbosity") if params.hints else None)
    choice = params.tool_choice
    body = {
        "model": prompt.model,
        "input": [item for message in messages for item in encode_message(message, to_provider=True)],
        "stream": params.stream,
        "store": False,
        "tools": list(map(_tool, prompt.tools)) or None,
        "tool_choice": {"type": "function", "name": choice.name}
        if isinstance(choice, ForcedTool)
        else choice,
        "parallel_tool_calls": params.parallel_tool_calls,
        "max_output_tokens": params.max_tokens,
        "temperature": params.temperature,
        "top_p": params.top_p,
        "text": present({"format": _format(params.format), "verbosity": verbosity}) or None,
        "reasoning": {"effort": params.effort} if params.effort else None,
        "truncation": "auto" if params.truncate else None,
    }
    return present(body) | settings


def _tool(tool: ToolDefinition) -> Json:
    """Always state `strict`. Left out, it means strict where possible here, but lax in other dialects."""
    fields = {
        "name": tool.name,
        "description": tool.description,
        "parameters": object_schema(tool.parameters),
    }
    return {"type": "function", **fields, "strict": bool(tool.strict)}


def _format(format: OutputFormat | None) -> Json | None:
    if not format or format.schema is None:
        return {"type": "json_object"} if format else None
    fields = {"name": format.name, "description": format.description, "strict": format.strict}
    return {"type": "json_schema", "schema": format.schema, **present(fields)}


class _Details(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    reason: str | None = None


class _Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None


class Response(Struct):
    status: str | None = None
    output: list[Json] | None = None
    error: Any = None
    incomplete_details: _Details | None = None
    usage: _Usage | None = None

    def check(self) -> None:
        """Raise unless the response has ended with an answer."""
        if self.error or self.status == "failed":
            raise ReportedError(encode({"error": self.error or "the response failed"}))
        if self.status not in ("completed", "incomplete") or self.output is None:
            raise BadReplyError(UNFINISHED)


class Event(Struct, gc=False):
    type: str = ""
    sequence_number: int | None = None
    output_index: int = 0
    summary_index: int = 0
    delta: Any = ""
    item: Json = field(default_factory=dict)
    response: Response | None = None
    error: Any = None


EVENT, RESPONSE = Decoder(Event), Decoder(Response)


class ResponsesReader(Reader):
    """Reads text from the deltas, and everything else from the finished items.

    A whole reply has no deltas, and some streams leave some out. So each finished item is compared with
    what its deltas said, and gives the rest.

    The last event lists every item again, and not always under the index that it had in the stream. So a
    call is known by its id, name and arguments, and any other item by its place among those of its type.
    """

    def __init__(self, params: GenParams, streamed: bool) -> None:
        super().__init__(params, streamed)
        self._said: list[str] = []
        """The text deltas of the open item."""
        self._call: tuple[int, str, str] | None = None
        """The index, id and name of the call whose arguments are being passed on in pieces."""
        self._held: list[tuple[int, Json]] = []
        """The items that finished during that call, and follow it."""
        self._finished: set[tuple[object, ...]] = set()
        self._call_ids: set[str] = set()
        self._response: Response | None = None

    def read(self, name: bytes, data: bytes) -> None:
        if not self.streamed:
            self._response = decoded(data, RESPONSE)
            return
        if name == b"error":
            raise ReportedError(data)
        if self.closed or data.strip() == b"[DONE]":
            return
        event = decoded(data, EVENT)
        if event.type == "error" or event.error:
            raise ReportedError(data)
        if (kind := _TEXT_DELTAS.get(event.type)) and isinstance(event.delta, str) and event.delta:
            self._said.append(event.delta)
            self.deltas.add_piece(event.delta, kind)
        elif event.type == "response.reasoning_summary_part.added" and event.summary_index:
            self._said.append("\n\n")
            self.deltas.add_piece("\n\n", "reasoning")
        elif event.type == "response.output_item.added" and self.params.detailed and not self._call:
            match event.item:
                case {"type": "function_call", "call_id": str(id), "name": str(tool)} if id and tool:
                    self._call = None if id in self._call_ids else (event.output_index, id, tool)
        elif event.type == "response.function_call_arguments.delta" and self._call:
            if event.output_index == self._call[0] and isinstance(event.delta, str) and event.delta:
                self.deltas.add_piece(event.delta, self._call[1:])
        elif event.type == "response.output_item.done":
            self._finish_item(event.output_index, event.item)
        elif event.type in ENDINGS:
            self._response, self.closed = event.response, True

    def _finish_item(self, index: int, item: Json) -> None:
        if self._call and index != self._call[0] and item.get("call_id") != self._call[1]:
            self._held.append((index, item))
            return
        if (identity := _identity(index, item)) in self._finished:
            return
        self._finished.add(identity)
        said, self._said, self._call = "".join(self._said), [], None
        try:
            self._rest_of(item, said)
        except InferenceError as error:
            raise BadReplyError(f"sent an item that makes no sense ({error.message})") from error
        self._release()

    def _release(self) -> None:
        held, self._held = self._held, []
        for index, item in held:
            self._finish_item(index, item)

    def _rest_of(self, item: Json, said: str) -> None:
        if item.get("type") == "reasoning":
            reasoning = decode_reasoning(item, "item")
            if reasoning.text != said and reasoning.text.startswith(said):
                self.deltas.add_piece(reasoning.text.removeprefix(said), "reasoning")
                said = reasoning.text
            if reasoning.signature and self.params.detailed:
                self.deltas.add(Reasoning(said, reasoning.signature))
        elif item.get("type") == "function_call" and item.get("status") != "incomplete":
            call = checked(item, _Call, "item")
            id = unique_id(call.call_id, self._call_ids)
            self.deltas.add(ToolCall(id, call.name, call.arguments or "{}"))
        elif item.get("type") == "message":
            for part in checked(item.get("content") or [], list[_Part], "item.content"):
                whole = part.text or part.refusal
                if rest := whole[len(said) :]:
                    self.deltas.add_piece(rest, "refusal" if part.refusal else "answer")
                said = said[len(whole) :]

    def finish(self) -> None:
        response = self._response or Response()
        response.check()
        seen = Counter(identity[0] for identity in self._finished)
        seen.update(_identity(index, item)[0] for index, item in self._held)
        for index, item in enumerate(response.output or ()):
            seen[kind := _identity(index, item)[0]] -= 1
            if seen[kind] < 0:
                self._finish_item(index, item)
        self._call = None  # If it is still open, it was cut short.
        self._release()
        finish: Finish = "tool_calls" if self._call_ids else "stop"
        if response.status == "incomplete":
            is_filtered = (response.incomplete_details or _Details()).reason == "content_filter"
            finish = "content_filter" if is_filtered else "length"
        self.outcome.finish = finish
        if usage := response.usage:
            read, written = (
                usage.input_tokens_details or _Details(),
                usage.output_tokens_details or _Details(),
            )
            self.outcome.usage = Usage(
                usage.input_tokens,
                usage.output_tokens,
                cached_tokens=read.cached_tokens or 0,
                reasoning_tokens=written.reasoning_tokens or 0,
                cache_write_tokens=read.cache_write_tokens or 0,
            )


def _identity(index: int, item: Json) -> tuple[object, ...]:
    """Return what tells an item from the others. It starts with what a repeat at any index shares with it."""
    if item.get("type") == "function_call" and item.get("call_id"):
        arguments = "".join(str(item.get("arguments") or "{}").split())  # The repeat may be spaced anew.
        return (encode([item["call_id"], item.get("name"), arguments]),)
    return str(item.get("type")), index


class _Call(Struct):
    name: Name
    arguments: str
    call_id: str | None = None


class _Part(Struct):
    text: str = ""
    refusal: str = ""
