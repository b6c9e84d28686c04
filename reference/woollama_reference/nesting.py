"""The limit on how deep JSON and TOML may nest."""

import gc

MAX_DEPTH = 128
"""Well below where any later step gives up: the MCP SDK at 200, and Python at about 1,000."""


def is_deeper(value: object, levels: int = MAX_DEPTH) -> bool:
    level = [value]
    for _ in range(levels):
        if not (level := gc.get_referents(*level)):  # The members of every list and dict, at C's speed.
            return False
    return any(isinstance(member, list | dict) for member in level)
