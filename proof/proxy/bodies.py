"""Applies the rules to the body of a request or of a reply."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import STREAM, Exchange, Hook, Json, Rule, Side, json_object

_EVENT = re.compile(rb".*?(?:\r\n\r\n|\n\n|\r\r)", re.DOTALL)
_LINE = re.compile(rb"[^\n]*\n")
_ID = re.compile(r"(?:^|(?<=[\r\n]))id:[^\r\n]*")
_DATA = re.compile(r"(?:^|(?<=[\r\n]))data: ?([^\r\n]*)")


def changes(rules: Iterable[Rule], hook: Hook) -> list[Callable[..., Any]]:
    return [rule.change for rule in rules if rule.hook is hook]


async def apply(rules: Iterable[Rule], hook: Hook, exchange: Exchange) -> None:
    for change in changes(rules, hook):
        if inspect.isawaitable(waiting := change(exchange)):
            await waiting


def request_body(exchange: Exchange) -> bytes:
    """Return the request's own bytes, unless a rule has changed its JSON."""
    if exchange.request == (json_object(exchange.request_body) or {}):
        return bytes(exchange.request_body)
    return json.dumps(exchange.request).encode()


class Rewriter:
    """Passes one reply through the rules of one side. What no rule changes keeps its exact bytes."""

    def __init__(self, exchange: Exchange, rules: Sequence[Rule], side: Side) -> None:
        self._exchange = exchange
        self._on_events = [rule for rule in rules if rule.hook.name in (f"{side}_EVENT", f"{side}_BATCH")]
        self._on_frames = changes(rules, Hook[f"{side}_FRAME"])
        self._on_writes = changes(rules, Hook[f"{side}_WRITE"])
        self._came_as_events = self._is_event_stream()
        self._frame = _EVENT if self._came_as_events else _LINE if exchange.streamed else None
        self._held = b""

    def _is_event_stream(self) -> bool:
        return self._exchange.headers.get("content-type", "").startswith(STREAM)

    def feed(self, data: bytes) -> list[bytes]:
        """Take the next bytes of the reply, and return the writes that are due."""
        if self._on_events or self._on_frames or self._is_event_stream() != self._came_as_events:
            frames = self._rewritten_with_ids(self._whole_frames(data))
            for change in self._on_frames:
                frames = [change(self._exchange, frame) for frame in frames]
            data = "".join(frames).encode(errors="surrogateescape")
        writes = [data]
        for change in self._on_writes:
            writes = [piece for write in writes for piece in change(self._exchange, write)]
        return [write for write in writes if write]

    def _whole_frames(self, data: bytes) -> list[str]:
        self._held += data
        frames, position = [], 0
        while self._frame and (match := self._frame.match(self._held, position)):
            frames.append(match[0])
            position = match.end()
        self._held = self._held[position:]
        if self._exchange.ended and self._held:
            frames.append(self._held)
            self._held = b""
        return [frame.decode(errors="surrogateescape") for frame in frames]

    def _rewritten_with_ids(self, frames: list[str]) -> list[str]:
        """Rewrite frames and keep their ids, from which a client may resume the stream."""
        if not (self._came_as_events and self._is_event_stream() and any(map(_ID.search, frames))):
            return self._rewritten(frames)
        kept = []
        for frame in frames:
            written, id = self._rewritten([frame]), _ID.search(frame)
            if id and written and not _ID.search(written[-1]):
                written[-1] = f"{id[0]}\n{written[-1]}"
            kept += written
        return kept

    def _rewritten(self, frames: list[str]) -> list[str]:
        events = list(map(self._parsed, frames))
        for hook, change in self._on_events:
            if hook is Hook.CLIENT_BATCH:
                events = change(self._exchange, events)
                continue
            results = [(event, change(self._exchange, event)) for event in events]
            events = [
                each for event, instead in results for each in ([event] if instead is None else instead)
            ]
        if self._is_event_stream() == self._came_as_events and events == list(map(self._parsed, frames)):
            return frames
        return list(map(self._text, events))

    def _parsed(self, frame: str) -> Json:
        event = json_object("\n".join(_DATA.findall(frame)) if self._came_as_events else frame)
        return {"raw": frame.rstrip("\r\n")} if event is None else event

    def _text(self, event: Json) -> str:
        if event.keys() == {"raw"}:
            return str(event["raw"]) + ("\n\n" if self._is_event_stream() else "\n")
        text = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
        text = text.encode(errors="backslashreplace").decode()  # Half a character stays a JSON escape.
        if not self._is_event_stream():
            return f"{text}\n" if self._exchange.streamed else text
        name = "message" if "jsonrpc" in event else event.get("type")
        return (f"event: {name}\n" if name else "") + f"data: {text}\n\n"
