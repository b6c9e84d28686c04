"""Records that the running case passes because the router refused a field by name.

Where a clause lets a router either honour a field or refuse it, both pass. Readers still need to know which
of the two happened. A process runs one case at a time, so one list serves all cases.
"""

_refused: list[str] = []


def refused_by_name(field: str) -> None:
    """Call this where a case accepts a refusal of `field` in place of the work that it asked for."""
    _refused.append(field)


def take_refusals() -> list[str]:
    """Return the fields that were refused since the last call."""
    fields = sorted(set(_refused))
    _refused.clear()
    return fields
