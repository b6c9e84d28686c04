"""Making a scenario smaller, and naming what is left of it.

Each try costs two routers a play, so whole parts are dropped by name, which takes few tries.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from .scenario import Data, Steps


def smaller(value: Any) -> Iterator[Any]:
    """Each way to take one part away, the largest parts first."""
    if isinstance(value, Data):
        parts, defaults = value.parts, value.defaults()
        yield from (replace(value, **{name: defaults[name]}) for name in parts if name in defaults)
        for name, part in parts.items():
            yield from (replace(value, **{name: less}) for less in smaller(part))
    elif isinstance(value, list):
        for n in range(len(value) if len(value) > 1 else 0):
            yield [*value[:n], *value[n + 1 :]]
        for n, item in enumerate(value):
            yield from ([*value[:n], less, *value[n + 1 :]] for less in smaller(item))
    elif isinstance(value, dict) and len(value) > 1:
        yield from ({key: value[key] for key in value if key != dropped} for dropped in value)


def shrink(steps: Steps, still_shows: Callable[[Steps], bool]) -> Steps:
    """After a success it goes on from the same place, since what was needed before seldom stops being so."""
    place = failures = 0
    while failures < len(options := list(smaller(steps))):
        place %= len(options)
        if still_shows(options[place]):
            steps, failures = options[place], 0
        else:
            place, failures = place + 1, failures + 1
    return steps


def features(value: Any, name: str = "") -> set[str]:
    """All that is not a default, wherever in the scenario it stands."""
    match value:
        case Data():
            own = {name} if name == "calls" else set()
            return own.union(*(features(part, key) for key, part in value.parts.items()))
        case list():
            return set().union(*(features(item, name) for item in value))
        case dict():
            return {f"{key}={json.dumps(member)}" for key, member in value.items()}
        case True:
            return {name}
    return {f"{name}={json.dumps(value, ensure_ascii=False)}"}
