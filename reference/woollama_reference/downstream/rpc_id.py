"""The id of a JSON-RPC message that is too long or too deep to parse, so that its call can still be ended."""

import json
import re

EDGE = 200
"""Bytes that are read at each end. Every SDK writes the id before or after all that is nested."""

_ID = rb'"id"\s*:\s*(0|-?[1-9]\d*|"[\w.:-]*")'
_FIRST = re.compile(rb"^\s*\{[^\[{]*" + _ID + rb"\s*,")
_LAST = re.compile(rb",\s*" + _ID + rb"\s*(?:,[^\]}]*)?\}\s*$")


def rpc_id(line: bytes) -> int | str | None:
    found = _FIRST.search(line[:EDGE]) or _LAST.search(line[-EDGE:])
    return json.loads(found[1]) if found else None
