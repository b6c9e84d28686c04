"""Makes a scenario smaller while it still shows a finding.

This is delta debugging: remove a part, play the rest, and keep the removal if the finding still shows. Each
try costs a play on both routers, so large parts go first: runs of steps, and then the members of a step.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from .actions import Ask, Overlap, Step, is_valid
from .data import Json, as_builtins, as_json, without
from .scenario import World

KEPT = {"do", "name", "unusual", "queues", "dialect", "model", "through", "method", "target", "role", "type"}
KEPT |= {"held_by", "text", "content", "id", "call_id", "tool_call_id", "arguments", "description", "reply"}
KEPT |= {"code", "message", "level", "data", "progress", "inferencer", "inputSchema", "input", "prompt"}
KEPT |= {"config", "path", "reloads"}
"""These keys are never removed. Without one, a step would be a different action or a malformed one."""
_WHOLE = {
    "config",
    "reply",
    "listing",
    "recipes",
    "providers",
    "usage",
    "parameters",
    "schema",
    "input_schema",
    "error",
    "path",
    "value",
}
"""The values of these keys are kept or removed whole, and never shrunk inside."""


def shrink(steps: list[Step], still_shows: Callable[[list[Step]], bool]) -> list[Step]:
    """Return smaller steps that still show the finding, which is in the last of them."""
    size = len(steps) - 1
    while size:
        for end in range(len(steps) - 1, 0, -size):
            fewer = [*steps[: max(end - size, 0)], *steps[end:]]
            if end < len(steps) and still_shows(fewer):
                steps = fewer
        size = min(size // 2, len(steps) - 1)
    for number in reversed(range(len(steps))):
        steps = _shrink_one(steps, number, still_shows)
    return steps


def _shrink_one(steps: list[Step], number: int, still_shows: Callable[[list[Step]], bool]) -> list[Step]:
    """Remove as many parts of one step as possible.

    After a removal it goes on from the same position. A part that was needed before is usually still needed.
    """
    place = 0
    while place < len(options := list(_simpler(as_builtins(steps[number])))):
        step = _as_step(options[place], steps[number])
        if step and still_shows(candidate := [*steps[:number], step, *steps[number + 1 :]]):
            steps = candidate
        else:
            place += 1
    return steps


def _simpler(step: Any) -> Iterator[Any]:
    if step["do"] == "overlap":
        yield from (step[key] for key in ("first", "second") if key in step)
        yield from step.get("beside", [])
    yield from _smaller(step)


def _smaller(value: Any) -> Iterator[Any]:
    """Yield each way to take one part away, the largest parts first."""
    if isinstance(value, dict):
        yield from (without(value, key) for key in value if key not in KEPT)
        for key in [key for key in value if key not in _WHOLE]:
            yield from (value | {key: less} for less in _smaller(value[key]))
    elif isinstance(value, list):
        if len(value) > 2:
            yield from (value[-1:], value[len(value) // 2 :])
        for number in range(len(value) if len(value) > 1 else 0):
            yield [*value[:number], *value[number + 1 :]]
        for number, item in enumerate(value):
            yield from ([*value[:number], less, *value[number + 1 :]] for less in _smaller(item))


def _as_step(content: Any, larger: Step) -> Step | None:
    """Return the step, unless it is malformed where the larger one was not."""
    try:
        step: Step = msgspec.convert(content, Step)
    except msgspec.ValidationError:
        return None
    return step if _is_valid(step) or not _is_valid(larger) else None


def _is_valid(step: Any) -> bool:
    if isinstance(step, Overlap):
        return all(map(_is_valid, step.actions))
    return not isinstance(step, Ask) or is_valid(step.dialect, step.body)


def smaller_worlds(world: World, steps: list[Step]) -> Iterator[World]:
    """Yield smaller configs that may be enough for these steps, the smallest first.

    There are at most three, because each try starts both routers.
    """
    whole = as_builtins(world)
    tables = {field: entries for field, entries in whole.items() if isinstance(entries, dict)}
    named = _named_in(as_json(steps), tables)
    # A step names its recipe, but not the store, the variables or the servers that it lists.
    unnamed = {field: whole[field] for field in ("env", "servers") if field in whole}
    tried = [whole]
    for content in named, whole | named, whole | named | unnamed:
        with suppress(msgspec.ValidationError):
            smaller = msgspec.convert(content, World)
            if as_builtins(smaller) not in tried:
                tried.append(as_builtins(smaller))
                yield smaller


def _named_in(text: str, tables: Json) -> Json:
    """Keep of each table the entries that the text names, those that these entries name, and so on."""
    kept: Json = {field: {} for field in tables}
    while more := [
        (field, name)
        for field, entries in tables.items()
        for name in entries
        if name not in kept[field] and re.search(rf"(?<!\w){re.escape(name)}(?![\w-])", text)
    ]:
        for field, name in more:
            kept[field][name] = tables[field][name]
            text += as_json(tables[field][name])
    return kept
