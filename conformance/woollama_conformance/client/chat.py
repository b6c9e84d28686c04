"""Reads a chat completion in the same way, whether it was streamed or whole."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.prompts import Json, ToolCall

from ..wire import chat, sse
from .model_reply import ModelReply
from .transcript import Transcript


def _choices(bodies: Iterable[Any]) -> Iterator[Json]:
    for body in bodies:
        if isinstance(body, dict):
            yield from (choice for choice in body.get("choices") or [] if not choice.get("index"))


def _message(choice: Json) -> Json:
    return choice.get("delta") or choice.get("message") or {}


def _reasoning(message: Json) -> str:
    return message.get("reasoning") or message.get("reasoning_content") or ""


class ChatReply(ModelReply):
    @cached_property
    def chunks(self) -> list[Json]:
        """Return the JSON objects received: the chunks of a stream, or the one completion."""
        if self.status >= 300 or (self.wait().broken and not self.streamed):
            return []
        if not self.streamed:
            return [self.json]
        return [
            event.json for event in self.events if isinstance(event.json, dict) and not chat.is_error(event)
        ]

    @cached_property
    def failed(self) -> bool:
        """Tell whether a client sees a failure: an error status, an error event or a broken connection."""
        return self.status >= 400 or self.wait().broken or any(map(chat.is_error, self.events))

    @property
    def failure(self) -> str:
        """Return everything that the router said about the failure."""
        if not self.failed:
            raise AssertionError(f"expected a failure, received a reply that ends in {self.ending}")
        errors = [event.data for event in self.events if chat.is_error(event)]
        return self.body.decode(errors="replace") if self.status >= 400 else "\n".join(errors)

    @property
    def finishes(self) -> list[str]:
        """Return the distinct finish reasons.

        A provider may repeat one, as OpenRouter does on its usage chunk.
        """
        reasons = (choice.get("finish_reason") for choice in _choices(self.chunks))
        return list(dict.fromkeys(filter(None, reasons)))

    @property
    def ending(self) -> str:
        """Return `failure`, a finish reason, or words for what came instead.

        A client stops reading at an error.
        """
        if self.failed:
            return "failure"
        return " and ".join(self.finishes) or "neither an error nor a finish reason"

    @property
    def result(self) -> Outcome:
        if not self.streamed and self.status < 300 and not self.holds_json:
            return Outcome(self.status, "" if self.broken else None)
        if self.failed or not any(True for _ in _choices(self.chunks)):
            return Outcome(self.status, self.failure if self.failed else None, finishes=self.finishes)
        return Outcome(
            self.status, None, self.text, self.reasoning, self.refusal, self.calls, self.finishes, self.usage
        )

    @cached_property
    def _messages(self) -> list[Json]:
        if self.failed:
            how = self.summary if self.status >= 400 else self.failure[:200] or "a broken connection"
            raise AssertionError(f"expected an answer, received {how}")
        if not (messages := [_message(choice) for choice in _choices(self.chunks)]):
            raise AssertionError(f"expected an answer with a choice, received no choice\n{self.summary}")
        return messages

    @property
    def text(self) -> str:
        return "".join(message.get("content") or "" for message in self._messages)

    @property
    def reasoning(self) -> str:
        return "".join(map(_reasoning, self._messages))

    @property
    def refusal(self) -> str:
        return "".join(message.get("refusal") or "" for message in self._messages)

    @property
    def finish(self) -> str | None:
        return self.finishes[-1] if self._messages and self.finishes else None

    @property
    def usage(self) -> tuple[int, int, int] | None:
        """Return the counts of prompt, completion and total tokens."""
        usages = [chunk["usage"] for chunk in self.chunks if self._messages and chunk.get("usage")]
        keys = ("prompt_tokens", "completion_tokens", "total_tokens")
        return tuple(map(usages[-1].get, keys)) if usages else None

    @property
    def calls(self) -> list[ToolCall]:
        """Return the tool calls.

        Fragments are joined as the OpenAI SDK does it: by index, with each string appended.
        """
        joined: dict[object, Json] = {}
        for message in self._messages:
            for position, fragment in enumerate(message.get("tool_calls") or []):
                index = fragment.get("index") if self.streamed else position
                call = joined.setdefault(index, dict.fromkeys(ToolCall._fields, ""))
                fields = {"id": fragment.get("id"), **(fragment.get("function") or {})}
                for key in call:
                    call[key] += fields.get(key) or ""
        for call in joined.values():
            call["arguments"] = sse.json_or_text(call["arguments"])
        return [ToolCall(**call) for call in joined.values()]

    @property
    def text_so_far(self) -> str:
        events = sse.parse(bytes(self.received))
        return "".join(_message(choice).get("content") or "" for choice in _choices(e.json for e in events))

    @property
    def transcript_of_answer(self) -> str:
        """Return the transcript without the finish reason, usage and [DONE], which have their own clauses."""
        calls = self.calls
        lines = Transcript()
        lines.add(f"{self.status} {self.chunks[0].get('object') or 'without the field `object`'}")
        for message in self._messages:
            for label, text in ("reasoning", _reasoning(message)), ("content", message.get("content")):
                if text:
                    lines.extend(label, text)
        for call in calls:
            lines.add(f"call {lines.id(call.id)} {call.name}", call.arguments)
        return str(lines)

    @property
    def transcript(self) -> str:
        lines = Transcript()
        for finish in self.finishes:
            lines.add("finish", finish)
        # Usage that the client did not ask for is an extra field like any other.
        if not self.streamed or "stream_options" in self.asked:
            lines.add("usage" if self.usage else "no usage", self.usage)
        if self.streamed and self.events[-1].data == sse.DONE:
            lines.add(sse.DONE)
        return f"{self.transcript_of_answer}{lines}"
