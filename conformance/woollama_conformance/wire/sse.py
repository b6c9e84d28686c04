"""Reads server-sent events as the WHATWG standard says, and reports what a client would silently drop."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .violation import Violation

FRAMING = "WIRE-2"
DONE = "[DONE]"


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_STRICT = json.JSONDecoder(parse_constant=_refuse)


def strict_json(text: str | bytes) -> Any:
    """Parse JSON. Raise ValueError for what only Python accepts: NaN, UTF-16 and a byte order mark."""
    try:
        return _STRICT.decode(text.decode() if isinstance(text, bytes) else text)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def json_or_text(text: str) -> Any:
    """Parse JSON, or return the text if it is not JSON. A model may write a call's arguments wrongly."""
    try:
        return strict_json(text)
    except ValueError:
        return text


@dataclass(frozen=True)
class Event:
    data: str
    name: str = ""

    @cached_property
    def json(self) -> Any:
        """Return the data as JSON, or None if it is not JSON."""
        try:
            return strict_json(self.data)
        except ValueError:
            return None


def _lines(body: bytes) -> list[str]:
    """Split a body into lines, of which the last is unfinished.

    Only CR and LF end a line, unlike in `str.splitlines`.
    """
    return body.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def parse(body: bytes) -> list[Event]:
    """Return the complete events in a body, which are those that a client would have received so far."""
    events: list[Event] = []
    data: list[str] = []
    name = ""
    for line in _lines(body)[:-1]:
        field, _, value = line.partition(":")
        if not line:
            events += [Event("\n".join(data), name)] if data else []
            data, name = [], ""
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.removeprefix(" ")
    return events


def check(body: bytes, events: list[Event]) -> Iterator[Violation]:
    """Check the framing of a stream that ended normally. `events` are those that `parse` finds in it."""
    try:
        body.decode()
    except UnicodeDecodeError:
        yield Violation(FRAMING, "the stream is not UTF-8")
    if any(line.startswith(("{", "[")) for line in _lines(body)):
        yield Violation(FRAMING, "a payload stands outside any data field, so clients drop it")
    if not body.endswith(b"\n\n") and len(parse(body + b"\n\n\n")) > len(events):
        yield Violation(FRAMING, "the last event lacks its blank line, so clients drop it")
    if any(event.data != DONE and not isinstance(event.json, dict) for event in events):
        yield Violation(FRAMING, "an event's data is neither a JSON object nor [DONE]")
