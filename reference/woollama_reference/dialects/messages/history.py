"""Removes from a history what Anthropic would refuse because another provider made it.

A client may change its model in the middle of a session, so relayed requests need this as well.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..signatures import PREFIX

_NOT_IN_AN_ID = re.compile(r"[^a-zA-Z0-9_-]")


def acceptable(messages: list[Any]) -> list[Any]:
    """Drop the thinking that the router signed, and give each call a valid id that no other call has.

    The same history always gets the same ids, so the provider's cache stays useful.
    """
    ids: dict[str, str] = {}
    uses: Counter[str] = Counter()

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
            match block:
                case {"type": "thinking", "signature": str(signature)} if signature.startswith(PREFIX):
                    pass
                case {"type": "tool_use", "id": str(id)}:
                    yield {**block, "id": new_id(id)}
                case {"type": "tool_result", "tool_use_id": str(id)}:
                    yield {**block, "tool_use_id": ids.get(id, id)}
                case _:
                    yield block

    kept = []
    for message in messages:
        match message:
            case {"content": [_, *_] as blocks}:
                if content := list(cleaned(list(blocks))):
                    kept.append({**message, "content": content})
            case _:
                kept.append(message)
    return kept
