"""Cuts a byte stream into server-sent events or JSON lines, in linear time and without I/O."""

import codecs
import re
from collections.abc import Iterator
from typing import TypeAlias

from msgspec.json import encode

from ..errors import InferenceError

MAX_EVENT_BYTES = 32 << 20
EVENT_END = b"\n\n"
LINE_END = b"\n"
_CR = ord("\r")
# Nearly every event is one line of data, perhaps after a name. The third group takes any other event whole.
_EVENT = re.compile(rb"(?:event: (\w.*\w)\n|)data: ?(\S.*)\n\n|(.+(?:\n.+)*)")

Event: TypeAlias = tuple[bytes, bytes]
"""An event's name, or b"" if it has none, and its data."""


class Framer:
    """Holds back an unfinished frame. What comes out ends its lines in LF, whatever came in."""

    def __init__(self, end: bytes) -> None:
        self._end = end
        self._held = bytearray()
        self._after_cr = False
        self._bom = codecs.BOM_UTF8

    def feed(self, data: bytes) -> bytes:
        """Return the frames that `data` completes, as one block."""
        if self._after_cr or _CR in data:
            data = self._with_lf(data)
        held = self._held
        if not held and not self._bom and data.endswith(self._end):
            return data  # Most reads hold whole frames only.
        searched = len(held) - 1 if held else 0
        held += data
        if (last := held.rfind(self._end, searched)) < 0:
            if len(held) > MAX_EVENT_BYTES:
                message = f"the provider sent an event over the limit of {MAX_EVENT_BYTES >> 20} MiB"
                raise InferenceError("upstream_error", message)
            return b""
        cut = last + len(self._end)
        block = bytes(held[:cut]).removeprefix(self._bom)
        del held[:cut]
        self._bom = b""
        return block

    def _with_lf(self, data: bytes) -> bytes:
        """Turn every line end into LF. A CRLF may come in two reads."""
        rest = data.removeprefix(b"\n") if self._after_cr else data
        self._after_cr = data.endswith(b"\r")
        return rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def finish(self) -> bytes:
        """Return the last frame, if the sender has omitted only its last line end."""
        self._after_cr = False
        return self.feed(LINE_END)


def events(block: bytes) -> list[Event]:
    """Return the name and data of each event in a block, skipping those that hold no data."""
    return [
        event
        for name, data, other in _EVENT.findall(block)
        if (event := (name, data) if data else _any_event(other))
    ]


def _any_event(text: bytes) -> Event | None:
    fields = [line.partition(b":") for line in text.split(LINE_END)]
    name = b"".join([value.strip() for key, _, value in fields if key == b"event"][-1:])
    data = LINE_END.join([value.removeprefix(b" ") for key, _, value in fields if key == b"data"])
    return (name, data) if data.strip() else None


def sse(value: object, name: str = "") -> bytes:
    """Encode one server-sent event that holds `value` as JSON."""
    data = b"data: %b\n\n" % encode(value)
    return b"event: %b\n%b" % (name.encode(), data) if name else data


def located_events(block: bytes, word: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield the offset, name and data of each event in a block that holds `word` anywhere."""
    end = 0
    while (found := block.find(word, end)) >= 0:
        before = block.rfind(EVENT_END, end, found)
        start = end if before < 0 else before + len(EVENT_END)
        after = block.find(EVENT_END, found)
        end = len(block) if after < 0 else after + len(EVENT_END)
        yield from ((start, name, data) for name, data in events(block[start:end]))


def frames(block: bytes, end: bytes) -> list[Event]:
    """Return the name and data of each event in a block. A line counts as an event with no name."""
    if end == EVENT_END:
        return events(block)
    return [(b"", line) for line in block.split(LINE_END) if line.strip()]
