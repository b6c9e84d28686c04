"""A layer around the reference's HTTP application, in which habits change each reply on its way out."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from woollama_reference.wire import framing

from . import Json

JSON, STREAM = "application/json", "text/event-stream"


@dataclass
class Reply:
    path: str
    request: bytearray = field(default_factory=bytearray)
    status: int = 0
    headers: MutableHeaders = field(default_factory=MutableHeaders)
    ended: bool = False
    aborted: bool = False

    @property
    def streamed(self) -> bool:
        return self.headers.get("content-type", "").startswith(STREAM)

    @property
    def is_mcp(self) -> bool:
        return self.path.startswith("/mcp")


class Habit:
    """Each reply gets its own. Every method leaves things as they are."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply

    def head(self) -> None:
        """May change the reply's headers, its content type included."""

    def events(self, events: list[Json]) -> list[Json]:
        """Those that are ready together. A whole reply is one event, and `[DONE]` is DONE."""
        return events

    def spelled(self, text: str) -> str:
        """One event's JSON."""
        return text

    def framed(self, lines: str) -> str:
        """One event of a stream."""
        return lines

    def written(self, writes: list[bytes]) -> list[bytes]:
        return writes


DONE: Json = {"done": None}


class Edge:
    def __init__(self, app: ASGIApp, habits: Sequence[type[Habit]]) -> None:
        self._app, self._habits = app, habits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = Reply(scope["path"])

        async def noting_receive() -> Message:
            message = await receive()
            reply.request += message.get("body", b"")
            return message

        await self._app(scope, noting_receive, _Writer(reply, [h(reply) for h in self._habits], send))


class _Writer:
    def __init__(self, reply: Reply, habits: list[Habit], send: Send) -> None:
        self._reply, self._habits, self._send = reply, habits, send
        self._framer: framing.Framer | None = None
        self._numbers = count()

    async def __call__(self, message: Message) -> None:
        reply = self._reply
        if reply.aborted:
            return
        if message["type"] == "http.response.start":
            reply.status, reply.headers = message["status"], MutableHeaders(raw=list(message["headers"]))
            self._framer = framing.Framer(framing.EVENT_END) if reply.streamed else None
            del reply.headers["content-length"]
            for habit in self._habits:
                habit.head()
            await self._send({**message, "headers": reply.headers.raw})
            return
        reply.ended = not message.get("more_body")
        writes = [self._rewritten(message.get("body", b""))]
        for habit in self._habits:
            writes = habit.written(writes)
        for write in filter(None, writes):
            await self._send({"type": "http.response.body", "body": write, "more_body": True})
        # The server breaks the connection of a reply that is left unfinished.
        if reply.ended and not reply.aborted:
            await self._send({"type": "http.response.body"})

    def _rewritten(self, body: bytes) -> bytes:
        texts = [data for _, data in framing.events(self._framer.feed(body))] if self._framer else [body]
        with suppress(ValueError):
            events = [DONE if text == b"[DONE]" else json.loads(text) for text in texts]
            for habit in self._habits:
                events = habit.events(events)
            return "".join(map(self._text, events)).encode(errors="backslashreplace")
        return body

    def _text(self, event: Json) -> str:
        if "sequence_number" in event:
            event["sequence_number"] = 10 * next(self._numbers) + 1
        text = "[DONE]"
        if event is not DONE:
            text = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
            for habit in self._habits:
                text = habit.spelled(text)
        if not self._reply.streamed:
            return text
        name = "message" if self._reply.is_mcp else event.get("type")
        lines = f"event: {name}\n" * bool(name) + "".join(f"data: {line}\n" for line in text.split("\n"))
        for habit in self._habits:
            lines = habit.framed(lines)
        return lines + ("\r\n" if lines.endswith("\r\n") else "\n")
