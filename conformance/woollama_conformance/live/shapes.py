"""Reduces JSON to its shape, so that a fake's reply can be compared with a real one."""

from collections.abc import Collection, Iterator


def shape(value: object, ignoring: Collection[str] = (), path: str = "") -> Iterator[str]:
    """Yield the path and the type of each leaf. All the items of a list share one path."""
    if isinstance(value, dict):
        for key in value.keys() - set(ignoring):
            yield from shape(value[key], ignoring, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from shape(item, ignoring, f"{path}[]")
    else:
        yield f"{path}: {type(value).__name__}"
