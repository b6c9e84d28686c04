"""Makes JSON that is valid except for one wrong part."""

import json
from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

JUNK: tuple[Any, ...] = (
    *(None, True, 0, -1, 1.5, 10**30, 1e308),
    *("", "x", "%s {0} \x00\x1b\n", "\ud83d", "é" * 300),
    *([], [None], ["x"], [[]], [{}], {}, {"type": []}, {"x": {}}),
)


def spoiled(value: Any, place: str = "$") -> Iterator[tuple[str, Any]]:
    """Leave out each part in turn, or replace it with junk. Yield what was done, and the changed value."""
    for junk in JUNK:
        yield f"{place} = {junk!a:.30}", junk
    if isinstance(value, dict):
        for key, part in value.items():
            yield f"no {place}.{key}", {other: kept for other, kept in value.items() if other != key}
            yield from ((how, value | {key: new}) for how, new in spoiled(part, f"{place}.{key}"))
    elif isinstance(value, list):
        for at, part in enumerate(value):
            before, after = value[:at], value[at + 1 :]
            yield f"no {place}[{at}]", before + after
            yield from ((how, [*before, new, *after]) for how, new in spoiled(part, f"{place}[{at}]"))


def mutated(data: bytes, draw: Random) -> bytes:
    """Make one random change to a JSON document, or to one line of a stream of them."""
    with suppress(ValueError, RecursionError):
        return json.dumps(_changed(json.loads(data), draw)).encode()
    lines = data.split(b"\n")
    at = draw.randrange(len(lines))
    label, brace, rest = lines[at].partition(b"{")
    try:
        lines[at] = label + json.dumps(_changed(json.loads(brace + rest), draw)).encode()
    except (ValueError, RecursionError):
        name, equals, _ = lines[at].partition(b" = ")
        junk = json.dumps(draw.choice(JUNK)).encode()
        lines[at] = name + equals + junk if equals else draw.choice(lines)
    return b"\n".join(lines)


def _changed(value: Any, draw: Random) -> Any:
    if not value or not isinstance(value, dict | list) or draw.random() < 0.15:
        return draw.choice([*JUNK, [value, value]])
    key = draw.choice(list(value)) if isinstance(value, dict) else draw.randrange(len(value))
    changed: Any = value.copy()
    if draw.random() < 0.1:
        del changed[key]
    else:
        changed[key] = _changed(changed[key], draw)
    return changed
