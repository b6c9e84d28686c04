"""The limit on how deep JSON and TOML may nest."""

import gc

MAX_DEPTH = 128
"""This is well below the depth at which Python, or the parser of an MCP SDK, gives up."""


def is_deeper(value: object, levels: int = MAX_DEPTH) -> bool:
    """Tell whether lists and dictionaries are nested more than `levels` deep, without recursion."""
    level = [value]
    for _ in range(levels):
        if not (level := gc.get_referents(*level)):  # The members of every list and dict, at C's speed.
            return False
    return any(isinstance(member, list | dict) for member in level)
