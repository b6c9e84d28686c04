"""Takes out of an observation what differs between two runs of one router."""

import json
import re
from functools import lru_cache
from typing import Any

from ...wire import sse
from ..traces import TRACE
from .session import Session

TIMES = {"created", "created_at", "updated_at", "completed_at", "expires_at", "processed_at"}
OPAQUE = {"encrypted_content", "signature"}
JSON_TEXTS = {"arguments", "partial_json"}


class Masker:
    """Replaces what differs between two runs of one router: ids, times, paths, ports and tools' names."""

    def __init__(self, session: Session, words: dict[str, str] | None = None) -> None:
        self._known = (words or {}) | session.ids
        self._folder = str(session.sandbox.folder)
        self._ids: dict[str, str] = {}

    def masked(self, value: Any, key: str = "") -> Any:
        if isinstance(value, str):
            return self._known.get(value) or self._text(value, key)
        if isinstance(value, dict):
            return {name: self.masked(value[name], name) for name in sorted(value)}
        if isinstance(value, (list, tuple)):
            return [self.masked(item, key) for item in value]
        if key in TIMES and isinstance(value, int | float):
            return f"<a time of {len(str(int(value)))} digits>"
        return value

    def _text(self, text: str, key: str) -> str:
        if (key == "id" or key.endswith("_id")) and text and "/" not in text and not TRACE.search(text):
            # Equal ids get equal placeholders, so that an id which is used twice still shows.
            return self._ids.setdefault(text, f"<id {len(self._ids) + 1}>")
        # In `reasoning_details`, a signature that the router has packed is called `data`. Base64 has no dot.
        is_packed = key in OPAQUE or (key == "data" and "." in text)
        if is_packed and len(text) > 20 and re.fullmatch(r"[\w+/=:.-]+", text) and not TRACE.search(text):
            return "<opaque>"
        if key in JSON_TEXTS and (respelled := _respelled(text)):
            return respelled
        if key in ("uri", "uriTemplate"):
            return text.rpartition("/")[2]
        if "/" in text:
            return re.sub(r"(?<=127\.0\.0\.1):\d+", "", text.replace(self._folder, "<sandbox>"))
        return text


@lru_cache(256)
def _respelled(text: str) -> str | None:
    """Write a JSON object in one fixed way. A history brings the same arguments again in each round."""
    parsed = sse.json_or_text(text)
    return json.dumps(parsed, ensure_ascii=False, sort_keys=True) if isinstance(parsed, dict) else None
