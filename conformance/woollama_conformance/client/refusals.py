"""Decides whether an error names a field, and builds the same request without that field. No I/O."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..wire import sse

STATUSES = (400, 422, 501)
_SAYING = {"error", "errors", "message", "param", "detail", "msg", "loc", "code"}
"""The members of an error that hold the server's own words.

Others, such as `input`, may quote the request.
"""
_REQUIRED = {
    "/chat/completions": {"model", "messages"},
    "/responses": {"model", "input"},
    "/messages": {"model", "messages", "max_tokens"},
    "/items": {"items"},
    "/run": {"input"},
}


def is_named(field: str, body: bytes, request: Mapping[str, Any]) -> bool:
    """Say whether the error itself names the field. A quotation of the request names nothing."""
    others = [name for name in request if name != field]
    for text in _sayings(sse.json_or_text(body.decode(errors="replace"))):
        own_words = _without_quotations(text, others)
        lists_every_field = len(others) > 1 and all(_is_assigned(name, own_words) for name in others)
        if _has_word(field, own_words) and not lists_every_field:
            return True
    return False


def _sayings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _sayings(item)
    elif isinstance(value, dict):
        yield from _sayings([value[name] for name in value if name in _SAYING])


def _has_word(word: str, text: str) -> bool:
    """Find `stream` in "streaming", but not in "upstream". The text may hold JSON with its escapes."""
    pattern = rf"(?i)(?:(?<![a-z\\])|(?<=\\n)){re.escape(word)}(?:s|e?d|ing)?(?![a-z])"
    return bool(re.search(pattern, text))


def _is_assigned(name: str, text: str) -> bool:
    """Say whether the text gives this key a value, as JSON, Python, Go or a query string would."""
    return bool(re.search(rf"""(?i)(?<![a-z_]){re.escape(name)}[\\"']*\s*[:=]""", text))


def _without_quotations(text: str, keys: Collection[str]) -> str:
    """Remove each pair of braces that directly holds one of the keys. The last may be cut off."""
    levels = [""]
    for piece in [*re.split(r"([{}])", text), *"}" * text.count("{")]:
        if piece == "{":
            levels.append("")
        elif piece == "}" and len(levels) > 1:
            inside = levels.pop()
            levels[-1] += " " if any(_is_assigned(key, inside) for key in keys) else f" {inside} "
        else:
            levels[-1] += piece
    return levels[0]


def without_fields(request: Mapping[str, Any], path: str, fields: Collection[str]) -> dict[str, Any] | None:
    """Return the request without these fields, wherever they stand, and without parts of such a type.

    Return None if there is no such request: the fields are not there, or no request can do without them.
    """
    required = next((names for end, names in _REQUIRED.items() if path.endswith(end)), {"model"})
    rest: dict[str, Any] = _strip(dict(request), [field for field in fields if field not in required])
    return None if rest == request else rest


def _strip(value: Any, fields: Collection[str]) -> Any:
    def is_field(name: object) -> bool:
        return isinstance(name, str) and any(_has_word(field, name) for field in fields)

    if isinstance(value, list):
        kept = (item for item in value if not (isinstance(item, dict) and is_field(item.get("type"))))
        return [_strip(item, fields) for item in kept]
    if isinstance(value, dict):
        members = {name: _strip(member, fields) for name, member in value.items() if not is_field(name)}
        return {name: member for name, member in members.items() if member != {} or value[name] == {}}
    return value
