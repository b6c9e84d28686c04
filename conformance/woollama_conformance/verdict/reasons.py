"""Writes what a case observed as a reason: one line, with no Python, that is the same in every run."""

import dataclasses
import json
import re
import zlib
from collections.abc import Mapping
from pathlib import PurePath

import msgspec

LONGEST_REASON = 240
LONGEST_MASKED = 8000

CHANGEABLE = {
    r"(?:/[\w.-]+)*/wc-\w{8}(?:/\w{8}\b)?": "<tmp>",
    r"(?<=127\.0\.0\.1)(?::|['\"], )\d+|(?<=localhost):\d+|(?<=\[::1]):\d+": ":<port>",
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9a-f]{6,}": "<id>",
    # The digits of a fraction are no id. Nor is a number near 2^53, which shows whether a gateway rounds.
    r"(?<![0-9a-z])(?<!\d\.)(?!9007199254740\d{3}\b)[0-9a-f]{12,}": "<id>",
    r"(?:(?<=[a-z]{3}[_-]))(?=[A-Za-z_=-]*\d)[\w=-]{16,}": "<id>",
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*Z?|\b[12]\d{9}(?:\.\d+)?\b": "<time>",
    r"\w{3}, \d\d \w{3} \d{4} [\d:]{8}": "<time>",
    r"\s+": " ",
}
CRASH = "the router exited with status"
UNMET = "received something that does not meet the check"
"""The reason for a check that gives only true or false, and so no received value."""


def masked(text: str) -> str:
    """Replace the ports, paths, ids and times that differ between two runs of one failure."""
    text = text[:LONGEST_MASKED]
    for pattern, placeholder in CHANGEABLE.items():
        text = re.sub(pattern, placeholder, text)
    return text.strip()


def reason(observed: str, status: int | None) -> str:
    """Finish a reason. `status` is that of the case's last reply, if it had one.

    An error status is always named, so that a baseline that accepts a 502 does not go on to accept a 400.
    """
    text = masked(observed) or UNMET
    if len(text) > LONGEST_REASON:
        # A checksum stands for what is cut, so that a change there is still a change.
        text = f"{text[:LONGEST_REASON]}… #{zlib.crc32(text.encode(errors='replace')):08x}"
    if text == f"received {status}":
        return f"received HTTP {status}"
    if status and (status >= 400 or text == UNMET):
        text += f" (HTTP {status})"
    return text


def as_json(value: object, indent: int | None = None) -> str:
    """Write a value as JSON, which the authors of a router can read whatever their language."""
    return json.dumps(_plain(value), ensure_ascii=False, indent=indent)


def _plain(value: object) -> object:
    match value:
        case None | str() | int() | float():
            return value
        case bytes() | bytearray():
            return value.decode(errors="backslashreplace")
        case Mapping():
            return {str(key): _plain(value[key]) for key in sorted(value, key=str)}
        case set() | frozenset():
            return sorted(map(_plain, value), key=str)
        case list() | tuple():
            return [_plain(each) for each in value]
        case msgspec.Struct():
            return _plain(msgspec.structs.asdict(value))
        case _ if dataclasses.is_dataclass(value):
            shown = (field.name for field in dataclasses.fields(value) if field.repr)
            return _plain({name: getattr(value, name) for name in shown})
        case PurePath():
            return str(value)
        case _:
            return repr(value)
