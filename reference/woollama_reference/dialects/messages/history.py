"""Removes from a history what Anthropic would refuse because another provider made it.

A client may change its model in the middle of a session, so relayed requests need this as well.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..signatures import PREFIX

_NOT_IN_AN_ID = re.compile(r"[^a-zA-Z0-9_-]")


def acceptable(messages: list[Any]) -> list[Any]:
    """Drop the thinking that the router signed, and give each call a valid id that no other call has.

    The same history always gets the same ids, so the provider's cache stays useful.
    """
    ids: dict[str, str] = {}
    uses: defaultdict[str, int] = defaultdict(int)

    def new_id(old: str) -> str:
        id = stem = _NOT_IN_AN_ID.sub("_", old)
        while uses[id]:
            uses[stem] += 1
            id = f"{stem}_{uses[stem]}"
        uses[id] += 1
        ids[old] = id
        return id

    def cleaned(blocks: list[Any]) -> Iterator[Any]:
        for block in blocks:
            kind = block.get("type") if isinstance(block, dict) else None
            if kind == "tool_use" and isinstance(id := block.get("id"), str):
                yield {**block, "id": new_id(id)}
            elif kind == "tool_result" and isinstance(id := block.get("tool_use_id"), str):
                yield {**block, "tool_use_id": ids.get(id, id)}
            elif kind != "thinking" or not str(block.get("signature")).startswith(PREFIX):
                yield block

    kept = []
    for message in messages:
        blocks = message.get("content") if isinstance(message, dict) else None
        if not blocks or not isinstance(blocks, list):
            kept.append(message)
        elif content := list(cleaned(blocks)):
            kept.append({**message, "content": content})
    return kept
