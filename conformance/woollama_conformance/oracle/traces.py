"""Makes and finds traces: values that are unique in a run, and can be recognised wherever they appear.

A text carries a trace such as `User_17_`, whose word says where it began. A number that is a setting ends in
737. So a value that is lost, doubled or sent to the wrong place can be seen without knowing the dialect.
"""

import json
import re
from typing import Any

import msgspec

TRACE = re.compile(r"[A-Z][a-z]{2,11}_\d+_")
NUMBER_ENDING = 737
_NUMBER = re.compile(rf"[:\[,]\s*((?:0\.)?\d\d{NUMBER_ENDING})(?=\s*[,}}\]])")
_ENCODER = msgspec.json.Encoder(enc_hook=repr)


def trace(kind: str, number: int) -> str:
    return f"{kind}_{number}_"


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    try:
        return _ENCODER.encode(value).decode()
    except UnicodeEncodeError:  # A router may send half of a surrogate pair, which msgspec cannot write.
        return json.dumps(msgspec.to_builtins(value, enc_hook=repr))


def traces_in(value: Any, *kinds: str) -> list[str]:
    """List the traces in a text, a JSON value or an action, in order. With `kinds`, list only those kinds."""
    found = TRACE.findall(as_text(value))
    return [each for each in found if each.startswith(kinds)] if kinds else found


def numbers_in(value: Any) -> set[str]:
    """Return the traceable numbers in a JSON value."""
    return set(_NUMBER.findall(as_text(value)))


def kinds_of(traces: list[str] | set[str]) -> str:
    """Name the kinds of these traces, in words that are the same in every run."""
    return ", ".join(sorted({each.partition("_")[0].lower() if "_" in each else "number" for each in traces}))
