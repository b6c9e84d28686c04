"""Server-sent events, read as the WHATWG standard says, plus what it would drop in silence."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .violation import Violation

FRAMING = "WIRE-2"
FIELDS = ("", "data", "event", "id", "retry")
DONE = "[DONE]"


def strict_json(text: str | bytes) -> Any:
    """Raises ValueError on what Python alone accepts: NaN, UTF-16, a byte order mark."""

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    try:
        return json.loads(text.decode() if isinstance(text, bytes) else text, parse_constant=refuse)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def json_or_text(text: str) -> Any:
    """For a call's arguments, which a model may get wrong."""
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
        """None if the data is not JSON."""
        try:
            return strict_json(self.data)
        except ValueError:
            return None


def _lines(body: bytes) -> list[str]:
    """The last one is unfinished. Only CR and LF end a line, unlike in `str.splitlines`."""
    return re.split(r"\r\n|\r|\n", body.decode("utf-8-sig", "replace"))


def parse(body: bytes) -> list[Event]:
    """The events that a client would have been handed so far."""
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


def check(body: bytes) -> Iterator[Violation]:
    """For a stream that ended by itself."""
    try:
        body.decode()
    except UnicodeDecodeError:
        yield Violation(FRAMING, "the stream is not UTF-8")
    if any(line.partition(":")[0] not in FIELDS and line.startswith(("{", "[")) for line in _lines(body)):
        yield Violation(FRAMING, "a payload stands outside any data field, so clients drop it")
    events = parse(body)
    if len(parse(body + b"\n\n\n")) > len(events):
        yield Violation(FRAMING, "the last event lacks its blank line, so clients drop it")
    if any(event.data != DONE and not isinstance(event.json, dict) for event in events):
        yield Violation(FRAMING, "an event's data is neither a JSON object nor [DONE]")
