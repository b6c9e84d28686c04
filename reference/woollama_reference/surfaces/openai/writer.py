"""A run's events as a response. One object builds it and tells of each step, for a client that listens."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from itertools import count
from typing import NamedTuple

from msgspec.json import encode

from ...conversations.handle import Handle
from ...dialects.framing import sse
from ...engine.events import Done, RunEvent, ToolStarted
from ...lm import Text, ToolCall, Usage
from ...values import Json, new_id
from ..http.replies import explained
from .items import call_item, output_text

Events = AsyncGenerator[Handle | RunEvent]


class _Form(NamedTuple):
    """How one kind of text travels: in which item and part, under which event name and field."""

    prefix: str
    item: Json
    part: Callable[[str], Json]
    event: str
    field: str = "text"
    extra: Json = {}  # noqa: RUF012


_MESSAGE = {"type": "message", "role": "assistant"}
_FORMS = {
    "answer": _Form("msg_", _MESSAGE, output_text, "output_text", extra={"logprobs": []}),
    "refusal": _Form(
        "msg_", _MESSAGE, lambda text: {"type": "refusal", "refusal": text}, "refusal", "refusal"
    ),
    "reasoning": _Form(
        "rs_",
        {"type": "reasoning", "summary": []},
        lambda text: {"type": "reasoning_text", "text": text},
        "reasoning_text",
    ),
}
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


class ResponseWriter:
    def __init__(self, head: Json) -> None:
        self._output: list[Json] = []
        self._response = {**head, "status": "in_progress", "output": self._output}
        self._handle: Handle | None = None
        self._kind = ""
        """Of the text in the open item. Empty when none is open."""
        self._texts: list[str] = []
        self._numbers = count()
        self._told: list[bytes] | None = None

    async def whole(self, events: Events) -> Json:
        async with aclosing(events):
            async for event in events:
                self._take(event)
                if isinstance(event, ToolStarted):
                    self._output.clear()  # What a model says on its way to a tool is no part of the answer.
        return self._response

    async def stream(self, events: Events) -> AsyncGenerator[bytes]:
        """Nothing is sent before the model's first event, so a failure until then is a plain HTTP error."""
        told = self._told = []
        started = False
        try:
            async with aclosing(events):
                async for event in events:
                    if not started and not isinstance(event, Handle):
                        started = True
                        self._tell("created", response=self._response)
                        self._tell("in_progress", response=self._response)
                    self._take(event)
                    if told:
                        yield b"".join(told)
                        told.clear()
        except (Exception, asyncio.CancelledError) as error:
            if not started:
                raise
            failure = explained(error)
            self._close("incomplete")
            code = "rate_limit_exceeded" if failure.status == 429 else "server_error"
            self._response.update(status="failed", error={"code": code, "message": failure.message})
            self._tell("failed", response=self._response)
            yield b"".join(told)

    def _tell(self, step: str, **fields: object) -> None:
        if self._told is not None:
            name = f"response.{step}"
            self._told.append(sse({"type": name, "sequence_number": next(self._numbers), **fields}, name))

    def _take(self, event: Handle | RunEvent) -> None:
        if isinstance(event, Text):
            if event.kind != self._kind:
                self._open(event.kind)
            self._texts.append(event.text)
            if self._told is not None:
                self._told.append(self._delta % (encode(event.text), next(self._numbers)))
        elif isinstance(event, ToolCall):
            self._call(event)
        elif isinstance(event, ToolStarted):
            self._close()
        elif isinstance(event, Handle):
            self._handle = event
            self._response.update(conversation={"id": event.id}, model=event.model)
        elif isinstance(event, Done):
            self._finish(event)

    def _add(self, item: Json) -> Json:
        """Returns the fields by which later events point at the item."""
        self._close()
        self._tell("output_item.added", output_index=len(self._output), item=item)
        self._output.append(item)
        return {"item_id": item["id"], "output_index": len(self._output) - 1}

    def _done(self, **fields: object) -> None:
        self._output[-1].update(fields)
        self._tell("output_item.done", output_index=len(self._output) - 1, item=self._output[-1])

    def _open(self, kind: str) -> None:
        form = _FORMS[kind]
        item = {"id": new_id(form.prefix), **form.item, "status": "in_progress", "content": []}
        self._place = self._add(item) | {"content_index": 0}
        self._tell("content_part.added", **self._place, part=form.part(""))
        self._kind, self._texts = kind, []
        # Only the text and the number differ from delta to delta, so the rest is encoded once.
        name = f"response.{form.event}.delta"
        opening = sse({"type": name, **self._place, **form.extra}, name).removesuffix(b"}\n\n")
        self._delta = opening + b',"delta":%b,"sequence_number":%d}\n\n'

    def _close(self, status: str = "completed") -> None:
        if self._kind:
            form, text, self._kind = _FORMS[self._kind], "".join(self._texts), ""
            self._tell(f"{form.event}.done", **self._place, **form.extra, **{form.field: text})
            self._tell("content_part.done", **self._place, part=form.part(text))
            self._done(status=status, content=[form.part(text)])

    def _call(self, call: ToolCall) -> None:
        place = self._add(call_item(new_id("fc_"), call) | {"status": "in_progress", "arguments": ""})
        self._tell("function_call_arguments.delta", **place, delta=call.arguments)
        self._tell("function_call_arguments.done", **place, name=call.name, arguments=call.arguments)
        self._done(status="completed", arguments=call.arguments)

    def _finish(self, done: Done) -> None:
        reason = _INCOMPLETE.get(done.finish)
        status = "incomplete" if reason else "completed"
        if not self._output:
            self._open("answer")  # Clients read output[0] without looking.
        self._close(status)
        self._response.update(
            status=status,
            incomplete_details={"reason": reason} if reason else None,
            usage=_usage(done.usage) if done.usage else None,
        )
        if self._handle and self._handle.required_action:
            self._response.update(status="requires_action", required_action=self._handle.required_action)
        self._tell(status, response=self._response)


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
