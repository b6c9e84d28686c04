"""The ways in which a right router's replies may differ from the reference's."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from . import Json, respelled
from .edge import DONE, JSON, STREAM, Habit

_API_OBJECTS = {
    *("choices", "content", "data", "delta", "error", "function", "incomplete_details", "item", "message"),
    *("output", "part", "required_action", "response", "tool_calls", "usage"),
}


def _objects(value: Any) -> Iterator[Json]:
    """Those that OpenAI's API defines. A client's metadata or a tool's schema is none of them."""
    if isinstance(value, dict):
        yield value
        for key in _API_OBJECTS & value.keys():
            yield from _objects(value[key])
    elif isinstance(value, list):
        for entry in value:
            yield from _objects(entry)


def _delta(event: Json) -> tuple[Json, str]:
    """Where an event holds a piece of text and nothing else. The key is empty if it does not."""
    match event:
        case {"type": str(), "delta": str()}:
            return event, "delta"
        case {"choices": [{"delta": {"content": str(), **rest} as delta} as choice]} if not rest:
            if not any([choice.get("finish_reason"), choice.get("logprobs"), event.get("usage")]):
                return delta, "content"
    return {}, ""


def _with_text(event: Json, text: str) -> Json:
    holder, key = _delta(event := deepcopy(event))
    holder[key] = text
    return event


class OtherJson(Habit):
    def spelled(self, text: str) -> str:
        return f"{{\n  {respelled(text)[1:]}"


class ExtraFields(Habit):
    def head(self) -> None:
        self.reply.headers.update({"x-request-id": "7", "server": "variant", "connection": "close"})
        if "content-type" in self.reply.headers:
            self.reply.headers["content-type"] += "; charset=utf-8"

    def events(self, events: list[Json]) -> list[Json]:
        for event in events:
            if self.reply.is_mcp:
                part: Json = event.get("result") or event.get("params") or {}
                part.setdefault("_meta", {})["example.org/hop"] = 1
            else:
                for each in _objects(event):
                    each["x_hop"] = 1
        return events


class NoNulls(Habit):
    """As Go's `omitempty`. Passthrough owes its client every field, so it is spared."""

    def events(self, events: list[Json]) -> list[Json]:
        relayed = (
            re.search("chat|embeddings|images", self.reply.path) and b"woollama/" not in self.reply.request
        )
        for each in [] if relayed or self.reply.is_mcp else _objects(events):
            # The SDK requires these two, even of an empty list.
            for key in {key for key, value in each.items() if value is None} - {"first_id", "last_id"}:
                del each[key]
        return events


class CrlfAndComments(Habit):
    def framed(self, lines: str) -> str:
        plain = re.sub("(?m)^data: (?!\\[DONE])", "data:", lines)
        return f": still here\n\nretry: 3000\n: more\n{plain}".replace("\n", "\r\n")


class TinyWrites(Habit):
    def written(self, writes: list[bytes]) -> list[bytes]:
        return [piece for write in writes for piece in re.split(rb"(?=[\x80-\xbf\n])", write, maxsplit=6)]


class SplitDeltas(Habit):
    def events(self, events: list[Json]) -> list[Json]:
        return [piece for event in events for piece in self._pieces(event)]

    def _pieces(self, event: Json) -> list[Json]:
        holder, key = _delta(event)
        return [_with_text(event, t) for t in (holder[key][:1], "", holder[key][1:])] if key else [event]


class MergedDeltas(Habit):
    def events(self, events: list[Json]) -> list[Json]:
        merged: list[Json] = []
        for event in events:
            (holder, key), (last, last_key) = _delta(event), _delta(merged[-1] if merged else {})
            if key and last_key and self._place(event) == self._place(merged[-1]):
                last[key] += holder[key]
            else:
                merged.append(event)
        return merged

    def _place(self, event: Json) -> Json:
        return _with_text(event, "") | {"sequence_number": 0}


class AbortsFailedStreams(Habit):
    def events(self, events: list[Json]) -> list[Json]:
        if self.reply.streamed and not self.reply.is_mcp and events and events[-1].get("error"):
            self.reply.aborted = True
            return events[:-1]
        return events


class AlwaysDone(Habit):
    """After an error too, and after the last event of a response."""

    def events(self, events: list[Json]) -> list[Json]:
        if not self.reply.streamed or self.reply.is_mcp:
            return events
        return [event for event in events if event is not DONE] + [DONE] * self.reply.ended


class FewerEvents(Habit):
    def events(self, events: list[Json]) -> list[Json]:
        optional = ("response.in_progress", "response.function_call_arguments.delta")
        return [event for event in events if event.get("type") not in optional]

    def framed(self, lines: str) -> str:
        return re.sub("^event: .*\n", "", lines)


class MoreEvents(Habit):
    def events(self, events: list[Json]) -> list[Json]:
        return [each for event in events for each in (event, *self._after(event))]

    def _after(self, event: Json) -> list[Json]:
        if event.get("type") == "response.created":
            return [event | {"type": "response.queued", "response": event["response"] | {"status": "queued"}}]
        if event.get("object") == "chat.completion.chunk" and "role" in str(event.get("choices"))[:80]:
            return [{key: event.get(key) for key in ("id", "object", "created", "model")} | {"choices": []}]
        return []


class JsonOnMcp(Habit):
    """Wherever the client has not asked for notifications."""

    plain = False

    def head(self) -> None:
        asked = self.reply.request
        if self.reply.is_mcp and self.reply.streamed and asked:
            self.plain = not re.search(rb'"progressToken"|"subscriptions/listen"', asked)
        if self.plain:
            self.reply.headers["content-type"] = JSON

    def events(self, events: list[Json]) -> list[Json]:
        return [event for event in events if not (self.plain and "method" in event)]


class EventsOnMcp(Habit):
    """Each after an event without data, as a server that can resume a stream sends."""

    def head(self) -> None:
        if self.reply.is_mcp and self.reply.status == 200 and self.reply.request:
            self.reply.headers["content-type"] = STREAM

    def framed(self, lines: str) -> str:
        return f"id: 0\ndata:\n\n{lines}" if self.reply.is_mcp else lines
