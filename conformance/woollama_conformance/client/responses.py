"""Reads a reply of the Responses API in the same way, whether it was streamed or whole."""

from collections.abc import Iterable
from functools import cached_property

from woollama_fixtures.outcomes import Outcome
from woollama_fixtures.prompts import Json, ToolCall

from ..wire import responses, sse
from .model_reply import ModelReply
from .transcript import Transcript

_FINISHES = {"max_output_tokens": "length", "content_filter": "content_filter"}


def _deltas(events: Iterable[sse.Event]) -> str:
    return "".join(e.json.get("delta") or "" for e in events if responses.kind(e) == responses.TEXT_DELTA)


class ResponseReply(ModelReply):
    @property
    def kinds(self) -> list[str]:
        """Return the type of each event in the stream."""
        return list(filter(None, map(responses.kind, self.events)))

    @cached_property
    def _last_seen(self) -> Json:
        if self.status >= 300 or (self.wait().broken and not self.streamed):
            return {}
        if not self.streamed:
            return self.json if isinstance(self.json, dict) else {}
        ends = [
            event.json.get("response") for event in self.events if responses.kind(event) in responses.ENDS
        ]
        if not ends or not isinstance(ends[-1], dict):
            return {}
        # The wire checks report a last event without its output. Read the items from their own events then,
        # so that this one defect does not fail every case.
        done = [event.json for event in self.events if responses.kind(event) == "response.output_item.done"]
        items = [event["item"] for event in done if isinstance(event.get("item"), dict)]
        return ends[-1] | {"output": ends[-1].get("output") or items}

    @property
    def outcome(self) -> str | None:
        """Return the status that the response ended with, if it has one."""
        return self._last_seen.get("status")

    @cached_property
    def failed(self) -> bool:
        """Tell whether a client sees a failure: an error status, an error event or a broken connection."""
        in_band = self.outcome == "failed" or any(map(responses.is_error, self.events))
        return self.status >= 400 or self.wait().broken or in_band

    @property
    def ending(self) -> str:
        """Return `failure` or the response's status.

        If the reply has both or neither, return words that say so.
        """
        claimed = [self.outcome] if self.outcome not in (None, "failed") else []
        return (
            " and ".join(["failure"] * self.failed + list(map(str, claimed)))
            or "neither an error nor a status"
        )

    @property
    def failure(self) -> str:
        """Return everything that the router said about the failure."""
        if not self.failed:
            raise AssertionError(f"expected a failure, received a response that is {self.outcome}")
        if self.status >= 400 or not self.streamed:
            return self.body.decode(errors="replace")
        return "\n".join(event.data for event in self.events if responses.is_error(event))

    @property
    def response(self) -> Json:
        """Return the response object: the whole body, or the one in the last event of a stream."""
        if self.failed or "output" not in self._last_seen:
            how = self.failure[:300] if self.failed and self.status < 400 else self.summary
            if self.streamed and not self.failed:
                how = f"a stream that ends in {self.kinds[-1] if self.kinds else 'no event'}"
            raise AssertionError(f"expected a response, received {how or 'a broken connection'}")
        return self._last_seen

    @property
    def id(self) -> str:
        return str(self.response["id"])

    @property
    def conversation(self) -> str:
        """Return the id of the conversation that holds this turn."""
        if not isinstance(conversation := self.response.get("conversation"), dict):
            raise AssertionError(f"expected a conversation, received {conversation!r}")
        return str(conversation["id"])

    def _items(self, kind: str) -> list[Json]:
        return [item for item in self.response["output"] if item.get("type") == kind]

    def _parts(self, kind: str) -> list[Json]:
        lists = (item.get(name) or [] for item in self._items(kind) for name in ("summary", "content"))
        return [part for parts in lists for part in parts]

    @property
    def text(self) -> str:
        return "".join(part["text"] for part in self._parts("message") if part["type"] == "output_text")

    @property
    def refusal(self) -> str:
        return "".join(part["refusal"] for part in self._parts("message") if part["type"] == "refusal")

    @property
    def reasoning(self) -> str:
        return "".join(part["text"] for part in self._parts("reasoning"))

    @property
    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(item.get("call_id") or "", item["name"], sse.json_or_text(item["arguments"]))
            for item in self._items("function_call")
        ]

    @property
    def usage(self) -> tuple[int, int, int] | None:
        """Return the counts of input, output and total tokens."""
        usage = self.response.get("usage")
        return tuple(map(usage.get, ("input_tokens", "output_tokens", "total_tokens"))) if usage else None

    @property
    def finishes(self) -> list[str]:
        """Return the finish reason that means the same as the response's status."""
        if self.outcome == "completed":
            output = self._last_seen.get("output") or []
            return ["tool_calls" if any(item.get("type") == "function_call" for item in output) else "stop"]
        if self.outcome == "incomplete":
            reason = (self._last_seen.get("incomplete_details") or {}).get("reason")
            return [_FINISHES.get(str(reason), "incomplete")]
        return [] if self.outcome in (None, "failed") else [str(self.outcome)]

    @property
    def result(self) -> Outcome:
        if not self.streamed and self.status < 300 and not self.holds_json:
            return Outcome(self.status, "" if self.broken else None)
        if self.failed or "output" not in self._last_seen:
            return Outcome(self.status, self.failure if self.failed else None, finishes=self.finishes)
        return Outcome(
            self.status, None, self.text, self.reasoning, self.refusal, self.calls, self.finishes, self.usage
        )

    @property
    def text_so_far(self) -> str:
        return _deltas(sse.parse(bytes(self.received)))

    @property
    def transcript(self) -> str:
        """Return the response in the form that a golden holds.

        Usage is left out, so that a router without it fails only the clause on usage.
        """
        lines = Transcript()
        lines.add(f"{self.status} {self.response.get('object')}")
        for event in self.events:
            kind = responses.kind(event)
            if kind.endswith(".delta"):
                lines.extend(kind, event.json.get("delta") or "")
            elif kind in responses.CHECKED and kind != "response.in_progress":
                lines.add(kind)
        if self.text:
            lines.add("text", self.text)
        for call in self.calls:
            lines.add(f"call {lines.id(call.id)} {call.name}", call.arguments)
        lines.add("status", self.outcome)
        for name, key in ("incomplete_details", "reason"), ("required_action", "type"):
            if details := self.response.get(name):
                lines.add(name, details.get(key))
        return str(lines)
