"""From a case's exception to expected, received and a reason that stays the same between runs."""

import pprint
import re
import zlib
from pathlib import Path
from typing import NamedTuple

import pytest
from syrupy.assertion import SnapshotAssertion

from ..client import Hung
from ..verdict.results import Failure

LONGEST_VALUE = 4000
LONGEST_REASON = 240

CHANGEABLE = {
    r"(?:/[\w.-]+)*/wc-\w{8}(?:/\w{8}\b)?": "<tmp>",
    r"(?<=127\.0\.0\.1)(?::|', )\d+|(?<=localhost):\d+|(?<=\[::1]):\d+": ":<port>",
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-z])[0-9a-f]{12,}|0x[0-9a-f]{6,}": "<id>",
    r"(?:(?<=[a-z]{3}[_-]))(?=[A-Za-z_=-]*\d)[\w=-]{16,}": "<id>",
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*Z?|\b[12]\d{9}(?:\.\d+)?\b": "<time>",
    r"\w{3}, \d\d \w{3} \d{4} [\d:]{8}": "<time>",
    r"\s+": " ",
}
REPLY_BODY = re.compile(r"(?<=, received \d{3}) .*")
"""What follows a reply's status is the router's wording, cut wherever 200 bytes end."""


class Comparison(NamedTuple):
    """Cases write `received == expected`."""

    received: object
    operator: str
    expected: object


def steady(text: str) -> str:
    """Without the ports, paths, ids and times that differ between two runs of one failure."""
    text = text[: LONGEST_VALUE * 2]
    for pattern, placeholder in CHANGEABLE.items():
        text = re.sub(pattern, placeholder, text)
    return text.strip()


def explain(
    error: pytest.ExceptionInfo[BaseException], comparisons: list[Comparison], cases: Path
) -> Failure:
    entries = [entry for entry in error.traceback if Path(entry.path).is_relative_to(cases)]
    statement = " ".join(str(entries[-1].statement).split()).removeprefix("assert ") if entries else ""
    message = str(error.value).strip()
    if not isinstance(error.value, AssertionError):
        message = f"{error.typename}: {message}"
    failure = Failure("", f"{statement}\n{_clipped(message)}".strip(), hung=isinstance(error.value, Hung))
    # Later lines of pytest's explanation repeat whole objects.
    said = REPLY_BODY.sub("", message.partition("\n")[0])
    if len(comparisons) == 1 and said.startswith("assert "):
        received, operator, expected = comparisons[0]
        if isinstance(expected, SnapshotAssertion):
            recalled = expected.executions[expected.num_executions - 1].recalled_data
            failure.expected = recalled.decode() if isinstance(recalled, bytes) else "(no golden)"
            failure.received = _clipped(str(received))
        elif operator in ("in", "not in") and isinstance(expected, str | bytes | list | dict | set):
            failure.expected = f"something {'with' if operator == 'in' else 'without'} {_shown(received)}"
            failure.received = _shown(expected)
        else:
            failure.expected = _shown(expected) if operator == "==" else f"{operator} {_shown(expected)}"
            failure.received = _shown(received)
        failure.message, said = statement, f"received {failure.received}"
        # A router's wording and its log are too changeable to be part of a reason.
        if operator in ("in", "not in") and isinstance(expected, str | bytes):
            said = f"expected text {failure.expected.removeprefix('something ')}"
    failure.reason = f"{_brief(statement)}: {_brief(steady(said))}".removeprefix(": ")
    return failure


def _shown(value: object) -> str:
    return _clipped(pprint.pformat(value, width=100))


def _clipped(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…"


def _brief(text: str) -> str:
    """A checksum stands for what is cut, so that a change there is still a change."""
    if len(text) <= LONGEST_REASON:
        return text
    return f"{text[:LONGEST_REASON]}… #{zlib.crc32(text.encode(errors='replace')):08x}"
