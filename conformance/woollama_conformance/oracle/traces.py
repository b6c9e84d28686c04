"""Makes and finds traces: values that are unique in a run, and can be recognised wherever they appear.

A text carries a trace such as `User_17_`, whose word says where it began. A number that is a setting ends in
737. So a value that is lost, doubled or sent to the wrong place can be seen without knowing the dialect.
"""

import json
import re
from typing import Any

TRACE = re.compile(r"[A-Z][a-z]{2,11}_\d+_")
NUMBER_ENDING = 737
_NUMBER = re.compile(rf"[:\[,]\s*((?:0\.)?\d\d{NUMBER_ENDING})(?=\s*[,}}\]])")
_ENCODER = json.JSONEncoder(default=repr, check_circular=False)


def trace(kind: str, number: int) -> str:
    return f"{kind}_{number}_"


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else _ENCODER.encode(value)


def traces_in(value: Any, *kinds: str) -> list[str]:
    """List the traces in a text or a JSON value, in order. With `kinds`, list only those kinds."""
    found = TRACE.findall(_as_text(value))
    return [each for each in found if each.startswith(kinds)] if kinds else found


def numbers_in(value: Any) -> set[str]:
    """Return the traceable numbers in a JSON value."""
    return set(_NUMBER.findall(_as_text(value)))


def kinds_of(traces: list[str] | set[str]) -> str:
    """Name the kinds of these traces, in words that are the same in every run."""
    return ", ".join(sorted({each.partition("_")[0].lower() if "_" in each else "number" for each in traces}))
